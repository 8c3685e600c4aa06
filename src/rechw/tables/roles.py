"""Tells a table's measurements from its other columns.

A column of numbers is left out only for its name or for the file's metadata. The look of its
values earns a notice at most.
"""

import re

import numpy as np
import polars as pl

from rechw.errors import InputError
from rechw.io.cells import is_blank
from rechw.io.table import Table, listed
from rechw.result import Array
from rechw.tables.columns import Column, NumberColumn, VectorColumn, vector_lengths
from rechw.tables.numbers import Numbers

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


def role(
    table: Table, name: str, numbers: Numbers, n_headings: int, is_chosen: bool
) -> Column | str:
    """A column's kind, or why it is not a feature. One that the user chose always has a kind."""
    cells = table.column(name)
    if (lengths := vector_lengths(cells)) is not None and lengths.max():
        if is_chosen or lengths.drop_nulls().n_unique() == 1:
            return VectorColumn(name, lengths.filter(lengths > 0)[0])
        return "lists of unequal length"
    reason = None if is_chosen else _no_number(table, name, numbers, n_headings)
    return reason or NumberColumn(name, numbers.unit)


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


def describe(table: Table, names: list[str], skipped: dict[str, str]) -> list[str]:
    """Notices of the columns used and skipped."""
    unnamed = " (the file names none)" if table.header is None and not table.is_matrix else ""
    used = f"Columns used: {listed(names, 100 if table.header else 8)}{unnamed}"
    return (
        [used, f"Columns skipped: {reasons}"] if (reasons := _reasons(table, skipped)) else [used]
    )


def _reasons(table: Table, skipped: dict[str, str]) -> str:
    return listed([f"{name} ({skipped[name]})" for name in table.names if name in skipped], 100)


def doubts(numbers: dict[str, Numbers]) -> list[str]:
    """A notice of the features whose values look like identifiers: whole, and all different."""
    values = {name: each.values for name, each in numbers.items() if len(each.values) >= 20}
    names = [name for name, each in values.items() if _are_whole(each) and _all_differ(each)]
    notice = f"The numbers in {listed(names)} could be identifiers; if so, use exclude=..."
    return [notice] if names and len(numbers) > 1 else []


def _no_number(table: Table, name: str, numbers: Numbers, n_headings: int) -> str | None:
    """Why a column is not a measurement, if it is not."""
    dtype, position, values = table.column(name).dtype, table.positions[name], numbers.values
    if not (isinstance(dtype, pl.String | pl.Null) or dtype.is_numeric()):
        if dtype.is_temporal():
            return "dates or times"
        is_category = dtype in (pl.Boolean, pl.Categorical, pl.Enum)
        return "categories" if is_category else f"{dtype.base_type()} values"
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
    if words in ("label", "class", "target"):
        return "labels, by its name"
    is_dated = _DATING.search(words) and np.nanmin(values) > _LEAST_DATE
    return "dates, by its name" if is_dated else None


def _are_whole(values: Array) -> bool:
    return not any((part > np.floor(part)).any() for part in (values[:100], values))


def _all_differ(values: Array) -> bool:
    parts = (values[:5000], values)
    return all(len(np.unique(part, equal_nan=False)) == len(part) for part in parts)
