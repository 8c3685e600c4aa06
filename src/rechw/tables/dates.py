"""Columns of dates, as days since 1970."""

import re
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import polars as pl

from rechw.io.notation import is_blank
from rechw.io.table import Table
from rechw.profiles import Feature
from rechw.result import Array
from rechw.tables.numbers import Numbers
from rechw.validation import as_choice

# How a date that ends in its year is put in order. One that starts with it needs no rule.
ORDERS = {"year-first": None, "day-first": "$3-$2-$1", "month-first": "$3-$1-$2"}
_YEAR_LAST = r"^(\d\d?)[-/.](\d\d?)[-/.](\d{4})\b"
# A month's name leaves no doubt about the order: 16 Mar 2023, 16-MAR-2023 and March 16, 2023.
_NAMED_MONTHS = {
    r"^(\d\d?)[-. ]+([A-Za-z]{3})[a-z]*[-., ]+(\d{4})\b": "$3-$2-$1",
    r"^([A-Za-z]{3})[a-z]*[-. ]+(\d\d?)[-., ]+(\d{4})\b": "$3-$1-$2",
}
_MOMENT = (
    r"^(\d{4})(?:[-/.](\d\d?|[A-Za-z]{3})[-/.](\d\d?)|(\d\d)(\d\d))"
    r"(?:[ T](\d\d?):(\d\d)(?::(\d\d(?:\.\d+)?))?\s*(?:([AaPp])[Mm]|Z|UTC|([+-]\d\d):?(\d\d)?)?)?$"
)


@dataclass(frozen=True, slots=True)
class DateColumn:
    """`order`, one of `ORDERS`, says how 04/09/2012 is read."""

    kind: ClassVar[str] = "date"
    name: str
    order: str = "year-first"

    def __post_init__(self) -> None:
        as_choice(self.order, "order of a date", ORDERS)

    @property
    def features(self) -> list[Feature]:
        return [Feature(self.name, "date")]

    def encode(self, table: Table, source: str, numbers: Numbers) -> Array:
        return days(table.column(source), self.order)[:, None]


def days(cells: pl.Series, order: str) -> Array:
    """Days since 1970, with NaN for a cell that is no date. Times with a zone count in UTC."""
    if cells.dtype in (pl.Date, pl.Datetime):
        return cells.dt.epoch("ms").to_numpy() / 864e5
    written = cells.cast(pl.String).fill_null("")
    text = (distinct := written.unique()).str.strip_chars()
    if reordered := ORDERS[order]:
        text = text.str.replace(_YEAR_LAST, reordered)
    for pattern, reordered in _NAMED_MONTHS.items():
        text = text.str.replace(pattern, reordered)
    parts = text.str.extract_groups(_MOMENT).struct.unnest()
    date = pl.format("{}-{}-{}", "1", pl.coalesce("2", "4"), pl.coalesce("3", "5"))
    hour, minute, second, ahead, more = (
        pl.col(group).cast(pl.Float64, strict=False).fill_null(0)
        for group in ("6", "7", "8", "10", "11")
    )
    half = pl.col("9").str.to_lowercase().replace_strict({"a": 0, "p": 12}, default=None)
    hours = pl.coalesce(hour % 12 + half, hour) + minute / 60 + second / 3600
    hours -= ahead + ahead.sign() * more / 60
    day = pl.coalesce(date.str.to_date(form, strict=False) for form in ("%Y-%m-%d", "%Y-%b-%d"))
    found = parts.select(day.dt.epoch("d") + hours / 24)
    return found.to_series().to_numpy()[written.cast(pl.Enum(distinct)).to_physical().to_numpy()]


def fitting_orders(cells: pl.Series) -> list[str]:
    """The orders in which the cells are dates. Of those that agree, only the first.

    As among numbers, a minority of the cells may be words, such as Total or TBD.
    """
    filled = cells.filter(~is_blank(cells)).cast(pl.String)
    with_digits = filled.filter(filled.str.contains(r"\d"))
    if 2 * len(with_digits) <= len(filled) or not re.search(r"\d{4}", with_digits[0]):
        return []
    filled = with_digits.unique(maintain_order=True)
    readings: dict[bytes, str] = {}
    for order in ORDERS:
        if not np.isnan(days(filled[:20], order)).any():
            found = days(filled, order)
            if not np.isnan(found).any():
                readings.setdefault(found.tobytes(), order)
    return list(readings.values())
