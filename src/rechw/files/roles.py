"""Tells measurements from the other columns of a table: text, identifiers and earlier results."""

import re

import polars as pl

from rechw.files.numbers import is_blank, sampled, to_numbers
from rechw.files.table import Table

# The last word of a name. The first kind is never a measurement; the second only may not be.
_IDENTIFYING = {
    "id",
    "ids",
    "uid",
    "key",
    "code",
    "zip",
    "zipcode",
    "postcode",
    "plz",
    "sku",
    "phone",
}
_COUNTING = {"no", "nr", "num", "number", "index", "idx", "row", "account", "serial", "ref", "#"}
_LABELLING = {"label", "class", "target"}
# Fewer rows than this count up, or all differ, too easily by chance.
_TELLING_ROWS = 10


def measure(table: Table, name: str) -> pl.Series | str:
    """A column's numbers or, if it is not a column of numbers, what it is."""
    cells = table.column(name)
    if cells.dtype.is_temporal():
        return "dates or times"
    if cells.dtype in (pl.Boolean, pl.Categorical, pl.Enum):
        return "categories"
    if cells.dtype not in (pl.String, pl.Null) and not cells.dtype.is_numeric():
        return f"{cells.dtype} values"
    # A sample that is plainly text saves reading the rest.
    for part, most_numbers in ((sampled(cells), 0.0), (cells, 0.5)):
        values = to_numbers(part, table.decimal_mark)
        if values.has_nulls():
            text = part.filter(values.is_null() & ~is_blank(part))
            is_telling = len(text) > (0 if part is cells else 100)
            if is_telling and values.count() < most_numbers * (values.count() + len(text)) + (
                part is not cells
            ):
                return f"text, such as {text[0][:30]!r}"
    return values if values.count() else "empty"


def other_role(table: Table, name: str, values: pl.Series) -> str | None:
    """Why a column of numbers is not a feature, if it is not."""
    position = table.positions[name]
    if _is_result(table, position, "cluster") or (
        _is_result(table, position, "distance") and _is_result(table, position - 1, "cluster")
    ):
        return "an earlier result"
    if not _is_whole(values):
        return None
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+|#", name) or [""]
    first, last = words[0].lower(), words[-1].lower()
    cells = table.column(name)
    if (
        last in _IDENTIFYING
        or first == "id"
        or re.search(r"(user|customer|client|order|item)id$", last)
    ):
        return "an identifier, by its name"
    if name.lower() in _LABELLING:
        return "labels, by its name"
    if cells.dtype == pl.String and cells.str.contains(r"^\s*0\d+\s*$").any():
        return "a code with leading zeros"
    is_index = name.startswith(("Unnamed: ", "__index_level_")) or (
        table.header is not None and position == 0 and not table.header[0].strip()
    )
    if (is_index or last in _COUNTING) and _all_differ(values):
        return "an identifier, by its name"
    if values.count() >= _TELLING_ROWS and _span(values) == values.count() and _all_differ(values):
        return "a row number"
    return None


def may_identify(values: pl.Series) -> bool:
    """Distinct whole numbers that are sorted or of one length: an identifier, or a measurement."""
    if values.count() < 3 or not _is_whole(values):
        return False
    present = values.drop_nulls()
    lengths = {len(f"{extreme:.0f}") for extreme in (present.min(), present.max())}  # type: ignore[str-bytes-safe]
    is_regular = present.is_sorted() or (len(lengths) == 1 and max(lengths) > 4)
    return (is_regular or len(present) >= 10 * _TELLING_ROWS) and _all_differ(present)


def is_total(table: Table, features: list[pl.Series]) -> bool:
    """Whether the last row of a file sums the rows above it."""
    if table.row_numbers is None or table.header is None or len(table) < 3:
        return False
    sums = [_ends_with_sum(values) for values in features]
    last_row = " ".join(str(cell) for cell in table.frame.row(-1) if isinstance(cell, str))
    if re.search(r"(?i)\b(total[es]?|totaal|sum|summe|suma|somme|gesamt)\b", last_row):
        return any(sums)
    return all(sums) and len(sums) * len(table) > 2 * _TELLING_ROWS


def _ends_with_sum(values: pl.Series) -> bool:
    above = values[:-1]
    total = float(above.sum())
    return (
        bool(values[-1]) and abs(values[-1] - total) <= 1e-4 * abs(total) and (above != 0).sum() > 1
    )


def _is_result(table: Table, position: int, word: str) -> bool:
    return position >= 0 and bool(re.fullmatch(rf"(?i){word}(_\d+)?", table.names[position]))


def _is_whole(values: pl.Series) -> bool:
    return all((part == part.floor()).all() for part in (sampled(values), values))


def _all_differ(values: pl.Series) -> bool:
    present = values.drop_nulls()
    return all(part.n_unique() == len(part) for part in (sampled(present), present))


def _span(values: pl.Series) -> float:
    return values.max() - values.min() + 1  # type: ignore[operator, return-value]
