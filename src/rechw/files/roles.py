"""Tells a table's measurements from its other columns: text, dates and identifiers."""

import re

import numpy as np
import polars as pl

from rechw.errors import InputError
from rechw.files.numbers import OTHER_MARK, is_blank, sampled, to_numbers
from rechw.files.table import Table, listed
from rechw.result import Array

_THINGS = "account|customer|client|user|member|patient|subject|employee|order|invoice|product|store"
# How the name of a column of whole numbers ends. The second kind counts only if all of them differ.
_IDENTIFYING = re.compile(
    r"^id |(^| )((user|customer|cust|client|order|item|u)?id|key|code|sku|phone|zip|zipcode"
    rf"|postcode|plz|({_THINGS}) (no|nr|num|number))$"
)
_NUMBERING = re.compile(
    rf"^unnamed|^index level|(nummer|(^| )(no|nr|num|number|index|idx|row|serial|ref|{_THINGS}))$"
)
_TIMING = re.compile(r"(^| )(joined|created|updated|since|day|datum|at|on)$")
_LABELLING = ("label", "class", "target")
# Fewer rows than this count up, or all differ, too easily by chance.
_TELLING_ROWS = 10
# The years 2000 to 2039, in the days that spreadsheets count.
_SERIAL_DATES = (36526, 51135)
# Day numbers since 1927, yyyymmdd and timestamps are all above this; orders_to_date is not.
_LEAST_DATE = 10_000


def choose_features(
    table: Table, chosen: list[str] | None, skipped: dict[str, str], notices: list[str]
) -> tuple[list[str], list[pl.Series]]:
    """The features' names and, unless the table is a bare matrix, their numbers.

    Adds to `skipped` why each other column is left out, and to `notices` what was decided.
    """
    names = [name for name in (table.names if chosen is None else chosen) if name not in skipped]
    if others := [name for name in names if name not in table.positions]:
        raise InputError(f"{others[0]} is another array of {table.source}; read it with --sheet")
    values: dict[str, pl.Series] = {}
    if not table.is_matrix:
        for name in names:
            found = _feature(table, name) if chosen is None else table.numbers(name)
            if isinstance(found, str):
                skipped[name] = found
            else:
                values[name] = found
        names = list(values)
    reasons = [f"{name} ({skipped[name]})" for name in table.names if name in skipped]
    if not names:
        raise InputError(
            f"{table.source} has no column to cluster. Skipped: {listed(reasons)}. "
            "Name the features with --columns, or check --separator and --decimal"
        )
    unnamed = " (the file names none)" if table.header is None and not table.is_matrix else ""
    notices.append(f"Columns used: {listed(names, 100 if table.header else 8)}{unnamed}")
    if reasons:
        notices.append(f"Columns skipped: {listed(reasons, 100)}")
    if chosen is None and len(values) > 1:
        doubts = {name: _doubt(values[name], table.positions[name] == 0) for name in names}
        for kind in sorted(set(filter(None, doubts.values()))):
            doubtful = listed([name for name in doubts if doubts[name] == kind])
            notices.append(f"The numbers in {doubtful} could be {kind}; if so, use --exclude.")
    return names, list(values.values())


def _feature(table: Table, name: str) -> pl.Series | str:
    """A column's numbers, or why it is not a feature."""
    found = measure(table, name)
    if isinstance(found, str):
        _check_decimal_mark(table, name)
        return found
    return (len(table.names) > 1 and _other_role(table, name, found)) or found


def _check_decimal_mark(table: Table, name: str) -> None:
    """A column that is numbers only under the other mark puts the table's mark in doubt."""
    if table.decimal or table.separator in (None, ","):
        return
    values, text = _split(sampled(table.column(name)), OTHER_MARK[table.decimal_mark])
    if values.count() > len(text):
        raise InputError(
            f"{table.source} has both decimal points and decimal commas, and column {name!r} "
            "differs from the others; say which the features use with --decimal point or "
            "--decimal comma"
        )


def measure(table: Table, name: str) -> pl.Series | str:
    """A column's numbers or, if most of its values are not numbers, what it holds."""
    if name in table.plain_numbers:
        return table.plain_numbers[name]
    cells = table.column(name)
    if cells.dtype.is_temporal():
        return "dates or times"
    if cells.dtype in (pl.Boolean, pl.Categorical, pl.Enum):
        return "categories"
    if cells.dtype.is_numeric() or cells.dtype == pl.Null:
        values = table.numbers(name)
        return values if values.count() else "empty"
    if cells.dtype != pl.String:
        return f"{cells.dtype} values"
    values, text = _split(sampled(cells), table.decimal_mark)
    if values.count() or len(text) < 100:  # A sample that is all text saves reading the rest.
        values, text = _split(cells, table.decimal_mark)
    if len(text) > values.count():
        example = text[0] if len(text[0]) <= 30 else f"{text[0][:27]}..."
        return f"{'mostly ' if values.count() else ''}text, such as {example!r}"
    return values if values.count() else "empty"


def _split(cells: pl.Series, mark: str) -> tuple[pl.Series, pl.Series]:
    """The numbers, and the cells that are neither numbers nor blank."""
    values = to_numbers(cells, mark)
    others = cells.filter(values.is_null())
    return values, others.filter(~is_blank(others))


def _other_role(table: Table, name: str, values: pl.Series) -> str | None:
    """Why a column of numbers is not a feature, if it is not."""
    position = table.positions[name]
    if _is_result(table, position, "cluster") or (
        _is_result(table, position, "distance") and _is_result(table, position - 1, "cluster")
    ):
        return "an earlier result"
    numbers = _whole_numbers(values)
    if numbers is None:
        return None
    words = " ".join(re.findall(r"[A-Z]?[^\W\dA-Z_]+|[A-Z]+", name)).lower()
    has_no_name = position == 0 and table.header and table.header[0].strip() in ("", "#")
    if _IDENTIFYING.search(words) or (
        (has_no_name or _NUMBERING.search(words)) and _all_differ(numbers)
    ):
        return "an identifier, by its name"
    if words in _LABELLING:
        return "labels, by its name"
    is_dated = re.search(r"(?<!to )\bdate\b", words) and np.median(numbers) > _LEAST_DATE
    if is_dated or (_TIMING.search(words) and _may_be_dates(numbers)):
        return "dates, by its name"
    if name in table.zero_padded:
        return "a code with leading zeros"
    if len(numbers) < _TELLING_ROWS or not _all_differ(numbers):
        return None
    if np.ptp(numbers) + 1 == len(numbers):
        return "a row number"
    digits = _common_length(numbers)
    if digits >= 9 or (digits >= 4 and position == 0 and _ascends(numbers)):
        return "an identifier, by its values" if table.header is not None else None
    return None


def _doubt(values: pl.Series, is_first: bool) -> str | None:
    """What a feature may be instead, where its values alone cannot settle that."""
    numbers = _whole_numbers(values)
    if numbers is None or len(numbers) < 5:
        return None
    if _may_be_dates(numbers):
        return "a spreadsheet's dates"
    is_regular = _ascends(numbers) or _common_length(numbers) > 4
    # Identifiers tend to come first, so there fewer rows are evidence enough.
    if (is_regular or len(numbers) >= (1 if is_first else 10) * _TELLING_ROWS) and _all_differ(
        numbers
    ):
        return "identifiers"
    return None


def _is_result(table: Table, position: int, word: str) -> bool:
    return position >= 0 and bool(re.fullmatch(rf"(?i){word}(_\d+)?", table.names[position]))


def _whole_numbers(values: pl.Series) -> Array | None:
    numbers = values.to_numpy()
    if any((part > np.floor(part)).any() for part in (numbers[:100], numbers)):
        return None
    numbers = numbers[np.isfinite(numbers)]
    return numbers if len(numbers) else None


def _may_be_dates(numbers: Array) -> bool:
    return _SERIAL_DATES[0] <= numbers.min() < numbers.max() <= _SERIAL_DATES[1]


def _all_differ(numbers: Array) -> bool:
    parts = (numbers[:5000], numbers)
    return _ascends(numbers) or all(pl.Series(part).n_unique() == len(part) for part in parts)


def _ascends(numbers: Array) -> bool:
    return bool((numbers[1:] > numbers[:-1]).all())


def _common_length(numbers: Array) -> int:
    """The digits that every number has, or 0."""
    shortest, longest = len(f"{numbers.min():.0f}"), len(f"{numbers.max():.0f}")
    return shortest if shortest == longest and numbers.min() >= 0 else 0
