"""Tells measurements from the rest of a table: text, identifiers, units and totals."""

import re

import numpy as np
import polars as pl

from rechw.files.numbers import is_blank, sampled, to_numbers
from rechw.files.table import Table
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
_TOTAL = re.compile(r"(?i)\b(total[es]?|totaal|sum|summe|suma|somme|gesamt)\b")
_AVERAGE = re.compile(r"(?i)^\s*(average|avg|mean|mittelwert|durchschnitt|moyenne)\W*$")
# Fewer rows than this count up, or all differ, too easily by chance.
_TELLING_ROWS = 10
# The years 2000 to 2039, in the days that spreadsheets count.
_SERIAL_DATES = (36526, 51135)
# Day numbers since 1927, yyyymmdd and timestamps are all above this; orders_to_date is not.
_LEAST_DATE = 10_000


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


def other_role(table: Table, name: str, values: pl.Series) -> str | None:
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


def doubt(values: pl.Series, is_first: bool) -> str | None:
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


def extra_rows(table: Table, names: list[str], features: list[pl.Series]) -> dict[int, str]:
    """The rows of a file that are not data: units below the header, and summaries at the end."""
    if table.row_numbers is None or table.header is None or len(table) < 3:
        return {}
    extras = {}
    if len(names) > 1 and all(values[0] is None for values in features):
        cells = pl.Series(
            [table.column(name)[:1].cast(pl.String)[0] for name in names], dtype=pl.String
        )
        if not is_blank(cells).all():
            extras[0] = "units"
    end = len(table)
    while end > 2 and (summary := _summary(table, features, end - 1)):
        end -= 1
        extras[end] = summary
    return dict(sorted(extras.items()))


def _summary(table: Table, features: list[pl.Series], row: int) -> str | None:
    """What `row` says of the data above it, if it is a row of totals or averages."""
    texts = [cell for cell in table.frame.row(row) if isinstance(cell, str)]
    is_average = any(map(_AVERAGE.search, texts))
    is_total = any(map(_TOTAL.search, texts))
    # A labelled row may stand below the other kind of summary, which it does not count.
    for end in (row, row - 1) if is_average or is_total else ():
        if is_average and any(_is_mean(values[row], values[:end]) for values in features):
            return "averages"
        if is_total and any(_is_sum(values[row], values[:end]) for values in features):
            return "totals"
    is_telling = len(features) * len(table) > 2 * _TELLING_ROWS and row == len(table) - 1
    if is_telling and all(_is_sum(values[row], values[:row]) for values in features):
        return "totals"
    return None


def _is_sum(value: float | None, above: pl.Series) -> bool:
    if not value:
        return False
    return abs(value - float(above.sum())) < 1e-4 * abs(value) and (above != 0).sum() > 1


def _is_mean(value: float | None, above: pl.Series) -> bool:
    """Loosely, since averages are written rounded."""
    if not value or above.count() < 2:
        return False
    return abs(value - float(above.sum()) / above.count()) < 0.01 * abs(value)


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
