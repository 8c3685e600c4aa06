"""Tells measurements from the rest of a table: text, identifiers, units and totals."""

import re

import numpy as np
import polars as pl

from rechw.files.numbers import is_blank, sampled, to_numbers
from rechw.files.table import Table
from rechw.result import Array

# How the name of a column of whole numbers ends. The second kind counts only if all of them differ.
_IDENTIFYING = re.compile(
    r"^id |(^| )((user|customer|cust|client|order|item|u)?id|key|code|sku|phone|zip|zipcode"
    r"|postcode|plz)$"
)
_NUMBERING = re.compile(
    r"^unnamed|^index level|(nummer|(^| )(no|nr|num|number|index|idx|row|serial|ref|account"
    r"|customer|client|user|member|patient|subject|employee|order|invoice|product|store))$"
)
_TIMING = re.compile(r"(^| )(joined|created|updated|since|day|datum|at|on)$")
_LABELLING = ("label", "class", "target")
_TOTAL = re.compile(r"(?i)\b(total[es]?|totaal|sum|summe|suma|somme|gesamt)\b")
# Fewer rows than this count up, or all differ, too easily by chance.
_TELLING_ROWS = 10
# The years 2000 to 2039, in the days that spreadsheets count.
_SERIAL_DATES = (36526, 51135)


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
        return f"{'mostly ' if values.count() else ''}text, such as {text[0][:30]!r}"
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
    if "date" in words.split() or (_TIMING.search(words) and _may_be_dates(numbers)):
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


def doubt(values: pl.Series) -> str | None:
    """What a feature may be instead, where its values alone cannot settle that."""
    numbers = _whole_numbers(values)
    if numbers is None or len(numbers) < 5:
        return None
    if _may_be_dates(numbers):
        return "a spreadsheet's dates"
    is_regular = _ascends(numbers) or _common_length(numbers) > 4
    if (is_regular or len(numbers) >= 10 * _TELLING_ROWS) and _all_differ(numbers):
        return "identifiers"
    return None


def extra_rows(table: Table, names: list[str], features: list[pl.Series]) -> dict[int, str]:
    """The rows of a file that are not data: units below the header, and totals at the end."""
    if table.row_numbers is None or table.header is None or len(table) < 3:
        return {}
    extras = {}
    if len(names) > 1 and all(values[0] is None for values in features):
        cells = pl.Series(
            [table.column(name)[:1].cast(pl.String)[0] for name in names], dtype=pl.String
        )
        if not is_blank(cells).all():
            extras[0] = "units"
    sums = map(_ends_with_sum, features)
    if any(isinstance(cell, str) and _TOTAL.search(cell) for cell in table.frame.row(-1)):
        is_total = any(sums)
    else:
        is_total = len(features) * len(table) > 2 * _TELLING_ROWS and all(sums)
    if is_total:
        extras[len(table) - 1] = "totals"
    return extras


def _ends_with_sum(values: pl.Series) -> bool:
    last, above = values[-1], values[:-1]
    is_close = bool(last) and abs(last - float(above.sum())) < 1e-4 * abs(last)
    return is_close and (above != 0).sum() > 1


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
