"""Decides what kind each of a table's columns is, or why it is not a feature.

A column of numbers is left out only for its name or for the file's metadata. The look of its
values earns a notice at most.
"""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from rechw.errors import InputError
from rechw.io.table import Table, listed, quoted
from rechw.result import Array
from rechw.tables.categories import CategoryColumn, level_counts
from rechw.tables.dates import ORDERS, DateColumn, fitting_orders
from rechw.tables.extra_rows import count_headings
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
# What `-o` adds.
_CLUSTER = re.compile(r"(?i)cluster(_name)?(_\d+)?")
CLUSTER_AND_DISTANCE = re.compile(r"(?i)cluster\S* distance(_\d+)?")
_COMPOUND = pl.List, pl.Array, pl.Struct, pl.Object, pl.Binary, pl.Duration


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


def find_roles(
    table: Table, names: list[str], numbers: Mapping[str, Numbers], rules: Rules
) -> dict[str, Column | str]:
    """By name, each column's kind or why it is not a feature."""
    if table.is_matrix:
        return {name: NumberColumn(name) for name in names}
    n_headings = count_headings(table)
    found = {name: role(table, name, numbers, n_headings, rules) for name in names}
    if rules.is_auto and not (rules.is_chosen or table.header is None):
        constant = [n for n in names if n not in rules.how and _is_constant(found[n], numbers)]
        if len(constant) < sum(not isinstance(each, str) for each in found.values()):
            found |= dict.fromkeys(constant, "the same in every row")
    return found


def role(
    table: Table, name: str, read: Mapping[str, Numbers], n_headings: int, rules: Rules
) -> Column | str:
    """A column's kind, or why it is not a feature. One that the user named always has a kind."""
    cells, how = table.column(name), rules.how.get(name)
    is_chosen = rules.is_chosen or how is not None
    if isinstance(cells.dtype, _COMPOUND):
        return _compound_role(cells, is_chosen, how)
    cells = cells[n_headings:] if n_headings else cells
    if how == "text":
        return TextColumn.fit(cells)
    if how == "category" or (rules.takes_labels and name.lower() in _LABELS):
        return CategoryColumn.fit(cells, rules.most_levels)
    if how in ORDERS:
        return DateColumn(name, str(how))

    numbers = read[name]
    content = other_content(table, name, numbers, n_headings)
    may_skip = not is_chosen and len(table.names) > 1
    if may_skip and (reason := _reason_in_name(table, name, None if content else numbers)):
        return reason
    is_dated = not content and len(table.names) > 1 and _is_named_as_date(name, numbers)
    if how == "date" or (rules.is_auto and not how):
        may_be_dates = is_dated or how == "date"
        if found := _date_or_category(cells, numbers, content, may_be_dates, is_chosen, rules):
            return found
    if how == "date":
        raise InputError(f"column {name!r} holds {content or 'no dates'}")
    if content and not is_chosen:
        return content
    # A spreadsheet's day numbers and timestamps measure time as they are.
    if may_skip and is_dated and not rules.is_auto:
        return "dates, by its name"
    n_numbers = int(np.count_nonzero(~np.isnan(numbers.values)))
    if may_skip and rules.skips_sparse and (reason := _mostly_blank(n_numbers, len(table))):
        return reason
    least, most = numbers.bounds
    return NumberColumn(name, numbers.unit, not (least < 0 or most > 1) and numbers.are_whole)


def other_content(table: Table, name: str, numbers: Numbers, n_headings: int) -> str | None:
    """What a column holds instead of numbers: another type, nothing, or mostly words."""
    dtype = table.column(name).dtype
    if not (isinstance(dtype, pl.String | pl.Null) or dtype.is_numeric()):
        return "dates or times" if dtype.is_temporal() else "categories"
    has_numbers = any(map(math.isfinite, numbers.bounds)) or np.isfinite(numbers.values).any()
    if has_numbers and not len(numbers.word_rows):
        return None
    filled = n_headings + np.flatnonzero(numbers.is_filled[n_headings:])
    rows = numbers.word_rows[numbers.word_rows >= n_headings] if has_numbers else filled
    if 2 * len(rows) <= len(filled):
        return None if has_numbers else "empty"
    example = quoted(str(table.column(name)[int(rows[0])]), 30)
    return f"{'mostly ' if has_numbers else ''}text, such as {example}"


def identifier_notices(numbers: dict[str, Numbers]) -> list[str]:
    """A notice of the features whose values look like identifiers: whole, and all different."""
    names = [
        name
        for name, each in numbers.items()
        if len(each.values) >= 20 and each.are_whole and _all_differ(each.values)
    ]
    notice = f"The numbers in {listed(names)} could be identifiers; if so, use exclude=..."
    return [notice] if names and len(numbers) > 1 else []


def _compound_role(cells: pl.Series, is_chosen: bool, how: str | None) -> Column | str:
    """Of lists, records, bytes and durations, only lists of numbers can be features."""
    if (lengths := vector_lengths(cells)) is not None and lengths.max() and not how:
        if is_chosen or lengths.drop_nulls().n_unique() == 1:
            return VectorColumn(cells.name, lengths.filter(lengths > 0)[0])
        return "lists of unequal length"
    if is_chosen:
        raise InputError(f"column {cells.name!r} holds {cells.dtype} values, which cannot be used")
    return "dates or times" if cells.dtype.is_temporal() else f"{cells.dtype.base_type()} values"


def _reason_in_name(table: Table, name: str, numbers: Numbers | None) -> str | None:
    """What a column's name rules it out as. `numbers` is None for a column of something else."""
    position = table.positions[name]
    with_previous = " ".join(table.names[max(0, position - 1) : position + 1])
    if _CLUSTER.fullmatch(name) or CLUSTER_AND_DISTANCE.fullmatch(with_previous):
        return "an earlier result"
    if numbers and not numbers.are_whole:
        return None
    if (words := _words(name)) in _LABELS:
        return "labels, by its name"
    if not numbers:
        return None
    is_unnamed = position == 0 and table.header and table.header[0].strip() in ("", "#")
    is_numbering = _NUMBERING.search(words) and not re.search(r"\d", name)
    if _IDENTIFYING.search(words) or is_unnamed or (is_numbering and _all_differ(numbers.values)):
        return "an identifier, by its name"
    return None


def _is_named_as_date(name: str, numbers: Numbers) -> bool:
    is_large = numbers.bounds[0] > _LEAST_DATE
    return is_large and numbers.are_whole and _DATING.search(_words(name)) is not None


def _date_or_category(
    cells: pl.Series,
    numbers: Numbers,
    content: str | None,
    may_be_dates: bool,
    is_chosen: bool,
    rules: Rules,
) -> Column | str | None:
    """A column as dates or as a category, or why it cannot be used as such; or None if neither."""
    name, dtype = cells.name, cells.dtype
    has_text = is_text(cells) and (len(numbers.word_rows) > 0 or math.isnan(numbers.bounds[0]))
    orders = ["year-first"] if isinstance(dtype, pl.Date | pl.Datetime) else []
    if not dtype.is_temporal() and (has_text or may_be_dates):
        orders = fitting_orders(cells)
    if len(orders) > 1:
        reason = f'dates that need prepare="{name}=day-first" or prepare="{name}=month-first"'
        if is_chosen:
            raise InputError(f"column {name!r} holds {reason}")
        return reason
    has_levels = has_text or isinstance(dtype, pl.Boolean | pl.Categorical | pl.Enum)
    if not orders and (name in rules.how or not has_levels):
        return None
    filled = level_counts(cells).filter(pl.col("level") != "")
    levels, n_filled = filled["level"], int(filled["count"].sum())
    # A box that is ticked or left empty is a yes/no column, however few ticked it.
    if len(levels) > 1 and not is_chosen and (blank := _mostly_blank(n_filled, len(cells))):
        return blank
    if orders:
        return DateColumn(name, orders[0])
    if not content:  # Mostly numbers: a category only with few values such as 2, 3 and "5 or more".
        n_words = n_filled - (~np.isnan(numbers.values)).sum()
        is_category = len(levels) <= min(_FEW_LEVELS, n_filled) / 2 and 20 * n_words >= n_filled
    else:
        is_repeated = len(levels) <= n_filled / (2 if len(levels) <= _FEW_LEVELS else 5)
        is_category = is_chosen or (is_repeated and not _are_sentences(levels))
    return CategoryColumn.fit(cells, rules.most_levels) if len(levels) and is_category else None


def _mostly_blank(n_filled: int, n_rows: int) -> str | None:
    return f"{1 - n_filled / n_rows:.0%} blank" if 2 * n_filled < n_rows else None


def _are_sentences(texts: pl.Series) -> bool:
    """The answers on a scale may be as long, but there are seven of them at most."""
    return len(texts) > 7 and texts.str.count_matches(" ").sum() > 3 * len(texts)


def _is_constant(column: Column | str, numbers: Mapping[str, Numbers]) -> bool:
    if isinstance(column, NumberColumn):
        least, most = numbers[column.name].bounds
        return not least < most
    return isinstance(column, CategoryColumn) and len(column.levels) == 1


def _words(name: str) -> str:
    """CustomerID and customer_id both give "customer id"."""
    return " ".join(re.findall(r"[A-Z]?[^\W\dA-Z_]+|[A-Z]+", name)).lower()


def _all_differ(values: Array) -> bool:
    parts = (values[:5000], values)
    return all(len(np.unique(part, equal_nan=False)) == len(part) for part in parts)
