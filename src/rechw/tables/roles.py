"""Decides what kind each of a table's columns is, or why it is not a feature.

A column of numbers is left out only for its name or for the file's metadata. The look of its
values earns a notice at most.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from rechw.errors import InputError
from rechw.io.notation import is_blank
from rechw.io.table import Table, listed
from rechw.result import Array
from rechw.tables.categories import CategoryColumn, levels_of
from rechw.tables.dates import ORDERS, DateColumn, fitting_orders
from rechw.tables.kinds import Column, NumberColumn, VectorColumn, vector_lengths
from rechw.tables.numbers import Numbers, is_text
from rechw.tables.words import TextColumn

_THINGS = (
    "account|customer|cust|client|user|member|patient|subject|employee|student|participant"
    "|respondent|order|invoice|ticket|transaction|product|item|store|sample|specimen|record|case"
    "|serial|row|batch|card|policy"
)
# How the name of a column of whole numbers ends. The second kind counts only if all of them differ.
_IDENTIFYING = re.compile(
    rf"^id |^(un)?named?$|(^| )(({_THINGS}|u)?id|key|code|sku|ean|isbn|phone|zip|zipcode|postcode"
    rf"|plz|index level|dask index|({_THINGS}) ?(no|nr|num|number))$"
)
_NUMBERING = re.compile(rf"nummer$|^(no|nr|num|number|index|idx|rownames|ref|{_THINGS})$")
_DATING = re.compile(r"(?<!to )\bdate\b|(^| )(joined|created|updated|since|datum|at|on)$")
# Day numbers since 1927, yyyymmdd and timestamps are all above this; orders_to_date is not.
_LEAST_DATE = 10_000


PREPARATIONS = ("number", "log", "raw", "category", "date", "day-first", "month-first")
# More levels than this make a category only if each has five rows on average.
_FEW_LEVELS = 30
_LABELS = ("label", "class", "target")
_DATES_BY_NAME = "dates, by its name"


@dataclass(frozen=True)
class Rules:
    """What a fit's options say of its columns.

    Attributes:
        is_auto: Whether categories and dates count too.
        is_chosen: Whether the user named the columns, so that none may be skipped.
        skips_sparse: Whether a column of numbers that is mostly blank is skipped.
        how: By column, one of `PREPARATIONS` or "text".
        most_levels: Of a category.
        takes_labels: Whether a column with a name such as `class` gets a kind, as a category.
    """

    is_auto: bool = False
    is_chosen: bool = False
    skips_sparse: bool = False
    how: Mapping[str, str] = field(default_factory=dict)
    most_levels: int | None = None
    takes_labels: bool = False


def role(table: Table, name: str, numbers: Numbers, n_headings: int, rules: Rules) -> Column | str:
    """A column's kind, or why it is not a feature. One that the user named always has a kind."""
    cells, how = table.column(name), rules.how.get(name)
    is_chosen = rules.is_chosen or how is not None
    if (lengths := vector_lengths(cells)) is not None and lengths.max() and not how:
        if is_chosen or lengths.drop_nulls().n_unique() == 1:
            return VectorColumn(name, lengths.filter(lengths > 0)[0])
        return "lists of unequal length"
    if cells.dtype.is_nested() or isinstance(cells.dtype, pl.Object | pl.Binary | pl.Duration):
        if is_chosen:
            raise InputError(f"column {name!r} holds {cells.dtype} values, which cannot be used")
        return (
            "dates or times" if cells.dtype.is_temporal() else f"{cells.dtype.base_type()} values"
        )
    cells = cells[n_headings:] if n_headings else cells
    if how == "text":
        return TextColumn.fit(cells)
    if how == "category" or (rules.takes_labels and name.lower() in _LABELS):
        return CategoryColumn.fit(cells, rules.most_levels)
    if how in ORDERS:
        return DateColumn(name, str(how))
    found: Column | str | None = _no_number(table, name, numbers, n_headings)
    if how == "date" or (rules.is_auto and not how and (found or len(numbers.word_rows))):
        found = _date_or_category(cells, numbers, found, is_chosen, rules) or found
    if isinstance(found, DateColumn | CategoryColumn) or (found and not is_chosen):
        return found
    if how == "date" or (isinstance(found, str) and "day-first" in found):
        raise InputError(f"column {name!r} holds {found or 'no dates'}")
    values = numbers.values
    if not is_chosen and len(table.names) > 1:
        n_blank = np.isnan(values).sum() if rules.skips_sparse else 0
        if 2 * n_blank > len(values):
            return f"{n_blank / len(values):.0%} blank"
    is_flag = all(((v == 0) | (v == 1) | np.isnan(v)).all() for v in (values[:4], values))
    return NumberColumn(name, numbers.unit, is_flag)


def _date_or_category(
    cells: pl.Series, numbers: Numbers, reason: object, is_chosen: bool, rules: Rules
) -> Column | str | None:
    """For a column that is not simply numbers. None leaves it to the `reason`, if there is one."""
    name, how = cells.name, rules.how.get(cells.name)
    is_typed = cells.dtype in (pl.Date, pl.Datetime)
    if cells.dtype.is_temporal() and not is_typed:
        return None
    if not is_chosen and name.lower() in _LABELS:
        return "labels, by its name"
    if not is_chosen and re.fullmatch(r"(?i)cluster(_name)?(_\d+)?", name):
        return "an earlier result"
    is_written = is_text(cells) and len(numbers.word_rows) > 0
    may_be_dates = is_written or reason == _DATES_BY_NAME or how == "date"
    orders = ["year-first"] if is_typed else fitting_orders(cells) if may_be_dates else []
    if len(orders) > 1:
        return f'dates that need prepare="{name}=day-first" or prepare="{name}=month-first"'
    is_category = is_written or cells.dtype in (pl.Boolean, pl.Categorical, pl.Enum)
    is_category |= is_text(cells) and "text" in str(reason)
    if not orders and (how or not is_category):
        return None
    counts = cells.cast(pl.String).alias("cell").value_counts()
    levels = levels_of(counts["cell"])
    n_filled = counts["count"].filter(levels != "").sum()
    filled = levels.filter(levels != "").unique()
    # A box that is ticked or left empty is a yes/no column, however few ticked it.
    if 2 * n_filled < len(cells) and len(filled) > 1 and not is_chosen:
        return f"{1 - n_filled / len(cells):.0%} blank"
    if orders:
        return DateColumn(name, orders[0])
    if not reason:  # Mostly numbers: a category only with few values such as 2, 3 and "5 or more".
        n_words = np.isnan(numbers.values).sum() - (len(numbers.values) - n_filled)
        if len(filled) > min(_FEW_LEVELS, n_filled) / 2 or 20 * n_words < n_filled:
            return None
    elif not is_chosen:
        is_repeated = len(filled) <= n_filled / (2 if len(filled) <= _FEW_LEVELS else 5)
        if not is_repeated or _are_sentences(filled):
            return None
    return CategoryColumn.fit(cells, rules.most_levels) if len(filled) else None


def _are_sentences(texts: pl.Series) -> bool:
    """The answers on a scale may be as long, but there are seven of them at most."""
    return len(texts) > 7 and texts.str.count_matches(" ").sum() > 3 * len(texts)


def text_reason(table: Table, name: str, numbers: Numbers, n_headings: int) -> str | None:
    """What the column holds, if it has no number or most of its filled cells are words."""
    rows, has_numbers = numbers.word_rows, not np.isnan(numbers.values).all()
    if has_numbers and not len(rows := rows[rows >= n_headings]):
        return None
    cells = table.column(name)[n_headings:].cast(pl.String)
    filled = cells.filter(~is_blank(cells))
    if not len(filled) or (has_numbers and 2 * len(rows) <= len(filled)):
        return None
    example = cells[int(rows[0]) - n_headings] if has_numbers else filled[0]
    shown = example if len(example) <= 30 else f"{example[:27]}..."
    return f"{'mostly ' if has_numbers else ''}text, such as {shown!r}"


def require_features(table: Table, names: list[str], skipped: dict[str, str]) -> None:
    if not names:
        raise InputError(
            f"{table.source} has no column to cluster. Skipped: {_reasons(table, skipped)}. "
            "Name the features with columns=..., or check separator=... and decimal=..."
        )


def column_notices(table: Table, names: list[str], skipped: dict[str, str]) -> list[str]:
    """Notices of the columns used and skipped."""
    unnamed = " (the file names none)" if table.header is None and not table.is_matrix else ""
    used = f"Columns used: {listed(names, 100 if table.header else 8)}{unnamed}"
    return (
        [used, f"Columns skipped: {reasons}"] if (reasons := _reasons(table, skipped)) else [used]
    )


def _reasons(table: Table, skipped: dict[str, str]) -> str:
    return listed([f"{name} ({skipped[name]})" for name in table.names if name in skipped], 100)


def identifier_notices(numbers: dict[str, Numbers]) -> list[str]:
    """A notice of the features whose values look like identifiers: whole, and all different."""
    values = {name: each.values for name, each in numbers.items() if len(each.values) >= 20}
    names = [name for name, each in values.items() if _are_whole(each) and _all_differ(each)]
    notice = f"The numbers in {listed(names)} could be identifiers; if so, use exclude=..."
    return [notice] if names and len(numbers) > 1 else []


def _no_number(table: Table, name: str, numbers: Numbers, n_headings: int) -> str | None:
    """Why a column is not a measurement, if it is not."""
    dtype, position, values = table.column(name).dtype, table.positions[name], numbers.values
    if not (isinstance(dtype, pl.String | pl.Null) or dtype.is_numeric()):
        return "dates or times" if dtype.is_temporal() else "categories"
    if reason := text_reason(table, name, numbers, n_headings):
        return reason
    if not np.isfinite(values).any():
        return "empty"
    if len(table.names) == 1:
        return None
    pair = " ".join(table.names[max(0, position - 1) : position + 1]).lower()
    if re.fullmatch(r"(?i)cluster(_\d+)?", name) or re.fullmatch(
        r"cluster\S* distance(_\d+)?", pair
    ):
        return "an earlier result"
    if not _are_whole(values):
        return None
    words = " ".join(re.findall(r"[A-Z]?[^\W\dA-Z_]+|[A-Z]+", name)).lower()
    is_unnamed = position == 0 and table.header and table.header[0].strip() in ("", "#")
    is_numbering = _NUMBERING.search(words) and not re.search(r"\d", name) and _all_differ(values)
    if _IDENTIFYING.search(words) or is_unnamed or is_numbering:
        return "an identifier, by its name"
    if words in _LABELS:
        return "labels, by its name"
    is_dated = _DATING.search(words) and np.nanmin(values) > _LEAST_DATE
    return _DATES_BY_NAME if is_dated else None


def _are_whole(values: Array) -> bool:
    return not any((part > np.floor(part)).any() for part in (values[:100], values))


def _all_differ(values: Array) -> bool:
    parts = (values[:5000], values)
    return all(len(np.unique(part, equal_nan=False)) == len(part) for part in parts)
