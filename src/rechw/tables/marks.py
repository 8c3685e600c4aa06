"""Finds the decimal mark of the columns in use. No other column has a say."""

from collections.abc import Sequence

from rechw.errors import InputError
from rechw.io.notation import OTHER_MARK
from rechw.io.table import Table

_ASK = 'say which with decimal="point" or decimal="comma"'


def find_mark(table: Table, names: Sequence[str]) -> str:
    """The mark that the numbers prove, or else a point. A cell that could be either is an error."""
    # Files use semicolons because their commas are decimal, so there 1.234 is in doubt.
    usual = "," if table.separator == ";" else "."
    proofs: dict[str, str] = {}
    doubts: dict[str, tuple[int, str]] = {}
    matches = [table.texts(names).str.contains(p) for m in ".," for p in _patterns(m) if names]
    flags = (each.fill_null(False).to_numpy().reshape(len(names), -1) for each in matches)
    for name, point, maybe_point, comma, maybe_comma in zip(names, *flags, strict=True):
        n_points, n_commas = (point & ~maybe_point).sum(), (comma & ~maybe_comma).sum()
        if n_points or n_commas:
            proofs.setdefault("." if n_points >= n_commas else ",", name)
            continue
        for mark, maybe in ((".", maybe_point), (",", maybe_comma)):
            if maybe.any():
                doubts.setdefault(mark, (int(maybe.argmax()), name))
    if len(proofs) > 1:
        raise InputError(
            f"{table.source} has both decimal points, in column {proofs['.']!r}, and decimal "
            f"commas, in column {proofs[',']!r}; the features can use one: {_ASK}"
        )
    proven = next(iter(proofs), None)
    for mark, (row, name) in doubts.items():
        # Another column's word is enough for 1.234 to be a thousand only where that is the custom.
        if not (mark == proven or (proven == usual) or (proven is None and mark == usual == ".")):
            raise InputError(
                f"{table.place(row, name)}: {table.column(name)[row]!r} could have a decimal mark "
                f"or a thousands separator; {_ASK}"
            )
    return proven or "."


def _patterns(mark: str) -> tuple[str, str]:
    """Of the numbers that are written with this decimal mark, and of those that only may be."""
    other, signs = OTHER_MARK[mark], r"[-+−()\s$€£¥₹%]*"
    decimal = rf"[0-9{other}\s'’]*[{mark}][0-9]+([eE][+-]?[0-9]+)?"
    grouped = rf"[1-9][0-9]{{0,2}}([{other}][0-9]{{2,3}})+[{other}][0-9]{{3}}"
    either = rf"[1-9][0-9]{{0,2}}[{mark}][0-9]{{3}}"
    return rf"^{signs}({decimal}|{grouped}){signs}$", rf"^{signs}{either}{signs}$"
