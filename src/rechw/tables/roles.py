"""Tells a table's measurements from its other columns.

A column of numbers is left out only for its name, for the file's metadata, or for being written as
a key, such as 000417. The pattern of its values earns a notice at most.
"""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from rechw.errors import InputError
from rechw.io.cells import is_blank, looks_numeric
from rechw.io.table import Table, listed
from rechw.result import Array
from rechw.tables.columns import Column, NumberColumn, Readout, VectorColumn, vector_lengths
from rechw.tables.numbers import Numbers, by_column, text_batches

SAMPLE_ROWS = 1000
_THINGS = (
    "account|customer|cust|client|user|member|patient|subject|employee|student|participant"
    "|respondent|order|invoice|ticket|transaction|product|item|store|sample|specimen|record|case"
    "|serial|row|batch|card|policy"
)
# How the name of a column of whole numbers ends. The second kind counts only if all of them differ.
_IDENTIFYING = re.compile(
    rf"^id |(^| )(({_THINGS}|u)?id|key|code|sku|ean|isbn|phone|zip|zipcode|postcode|plz"
    rf"|({_THINGS}) ?(no|nr|num|number))$"
)
_NUMBERING = re.compile(rf"nummer$|^(no|nr|num|number|index|idx|rownames|ref|{_THINGS})$")
_INDEX = re.compile(r"Unnamed: 0(\.\d+)?|__index_level_\d+__|__null_dask_index__")
_TIMING = re.compile(r"(^| )(joined|created|updated|since|datum|at|on)$")
# The years 2000 to 2039, in the days that spreadsheets count.
_SERIAL_DATES = (36526, 51135)
# Day numbers since 1927, yyyymmdd and timestamps are all above this; orders_to_date is not.
_LEAST_DATE = 10_000


def screen(table: Table, names: Sequence[str], n_headings: int) -> tuple[dict[str, str], list[str]]:
    """A first look, at the types, the metadata and a sample of the rows.

    Returns why some columns are not features, and the columns of text that seem to be numbers.
    """
    reasons, texts = {table.names[position]: "the index" for position in table.index}, []
    for name in [name for name in names if name not in reasons]:
        dtype = (cells := table.column(name)).dtype
        if dtype == pl.String:
            texts.append(name)
        elif dtype.is_temporal():
            reasons[name] = "dates or times"
        elif dtype in (pl.Boolean, pl.Categorical, pl.Enum):
            reasons[name] = "categories"
        elif not (dtype.is_numeric() or dtype == pl.Null or vector_lengths(cells) is not None):
            reasons[name] = f"{dtype.base_type()} values"
    n_rows = len(table) - n_headings
    chosen = np.random.default_rng(0).choice(n_rows, min(n_rows, SAMPLE_ROWS), replace=False)
    rows, numeric = np.sort(chosen) + n_headings, []
    for batch, cells in text_batches(table, texts, rows):
        n_numbers = by_column(is_number := looks_numeric(cells), batch).sum(axis=1)
        is_word = by_column(~is_number & ~is_blank(cells), batch)
        for i, name in enumerate(batch):
            if (n_words := is_word[i].sum()) <= n_numbers[i]:
                numeric.append(name)
            elif n_words >= SAMPLE_ROWS / 10 and not n_numbers[i] and not table.mixed:
                example = table.column(name)[int(rows[is_word[i].argmax()])]
                reasons[name] = _text_reason(example, has_numbers=False)
    return {name: reasons[name] for name in names if name in reasons}, numeric


def role(readout: Readout, name: str, n_headings: int, is_chosen: bool) -> Column | str:
    """A column's kind, or why it is not a feature. One that the user chose always has a kind."""
    table, numbers = readout.table, readout.numbers[name]
    if (lengths := vector_lengths(table.column(name))) is not None:
        if is_chosen and lengths.max():
            return VectorColumn(name, lengths.filter(lengths > 0)[0])
        is_even = lengths.drop_nulls().n_unique() == 1 and lengths.max()
        return VectorColumn(name, lengths.drop_nulls()[0]) if is_even else "lists of unequal length"
    reason = None if is_chosen else text_reason(table, name, numbers, n_headings)
    if not (is_chosen or reason):
        known = numbers.values[np.isfinite(numbers.values)]
        reason = _other_role(table, name, known) if len(known) else "empty"
    return reason or NumberColumn(name, numbers.unit)


def text_reason(table: Table, name: str, numbers: Numbers, n_headings: int = 0) -> str | None:
    """What the column holds, if more of its cells are text than numbers."""
    if not len(rows := numbers.text_rows[numbers.text_rows >= n_headings]):
        return None
    n_numbers = np.count_nonzero(~np.isnan(numbers.values))
    if n_numbers and len(rows) - numbers.n_noted <= n_numbers + numbers.n_noted:
        return None
    return _text_reason(table.column(name)[int(rows[0])], bool(n_numbers))


def _text_reason(example: str, has_numbers: bool) -> str:
    shown = example if len(example) <= 30 else f"{example[:27]}..."
    return f"{'mostly ' if has_numbers else ''}text, such as {shown!r}"


def describe(table: Table, names: list[str], skipped: dict[str, str]) -> list[str]:
    """Notices of the columns used and skipped. It is an error if none is used."""
    reasons = [f"{name} ({skipped[name]})" for name in skipped if name in table.positions]
    if not names:
        raise InputError(
            f"{table.source} has no column to cluster. Skipped: {listed(reasons)}. "
            "Name the features with columns=..., or check separator=... and decimal=..."
        )
    unnamed = " (the file names none)" if table.header is None and not table.is_matrix else ""
    notices = [f"Columns used: {listed(names, 100 if table.header else 8)}{unnamed}"]
    return notices + ([f"Columns skipped: {listed(reasons, 100)}"] if reasons else [])


def doubts(readout: Readout, names: list[str]) -> list[str]:
    """Notices of the features whose values look like something else."""
    found: dict[str, list[str]] = {}
    for name in names if len(names) > 1 else ():
        values = readout.numbers[name].values
        if not _are_whole(values) or len(values := values[np.isfinite(values)]) < 5:
            continue
        if _may_be_dates(values):
            found.setdefault("a spreadsheet's dates", []).append(name)
        elif _looks_like_codes(readout.table, name, values):
            found.setdefault("identifiers", []).append(name)
    return [
        f"The numbers in {listed(doubtful)} could be {kind}; if so, use exclude=..."
        for kind, doubtful in found.items()
    ]


def _other_role(table: Table, name: str, values: Array) -> str | None:
    """Why a column of numbers is not a feature, if it is not."""
    position = table.positions[name]
    if len(table.names) == 1:
        return None
    if _is_result(table, position, "cluster") or (
        _is_result(table, position, "distance") and _is_result(table, position - 1, "cluster")
    ):
        return "an earlier result"
    if not _are_whole(values):
        return None
    words = " ".join(re.findall(r"[A-Z]?[^\W\dA-Z_]+|[A-Z]+", name)).lower()
    is_unnamed = position == 0 and table.header and table.header[0].strip() in ("", "#")
    if _IDENTIFYING.search(words) or is_unnamed or _INDEX.fullmatch(name):
        return "an identifier, by its name"
    if _NUMBERING.search(words) and not re.search(r"\d", name) and _all_differ(values):
        return "an identifier, by its name"
    if len(values) >= 10 and _is_zero_padded(table, name) and _all_differ(values):
        return "a code: all different, with leading zeros"
    if words in ("label", "class", "target"):
        return "labels, by its name"
    is_dated = re.search(r"(?<!to )\bdate\b", words) and np.median(values) > _LEAST_DATE
    if is_dated or (_TIMING.search(words) and _may_be_dates(values)):
        return "dates, by its name"
    return None


def _is_zero_padded(table: Table, name: str) -> bool:
    cells = table.column(name).head(SAMPLE_ROWS)
    return cells.dtype == pl.String and any(
        cell[0] == "0" and cell[1:].isdigit() for cell in cells.to_list() if cell
    )


def _looks_like_codes(table: Table, name: str, values: Array) -> bool:
    if _is_zero_padded(table, name):
        return True
    is_regular = np.ptp(values) + 1 == len(values) or (np.diff(values) > 0).all()
    # Identifiers tend to come first, so there fewer rows are evidence enough.
    is_long = len(values) >= (10 if table.positions[name] == 0 else 100) or values.min() > 1e5
    return bool(is_regular or is_long) and _all_differ(values)


def _is_result(table: Table, position: int, word: str) -> bool:
    return position >= 0 and bool(re.fullmatch(rf"(?i){word}(_\d+)?", table.names[position]))


def _are_whole(values: Array) -> bool:
    return not any((part > np.floor(part)).any() for part in (values[:100], values))


def _may_be_dates(values: Array) -> bool:
    return _SERIAL_DATES[0] <= values.min() < values.max() <= _SERIAL_DATES[1]


def _all_differ(values: Array) -> bool:
    return all(len(np.unique(part)) == len(part) for part in (values[:5000], values))
