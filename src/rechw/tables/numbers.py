"""Reads columns as numbers. Text is parsed in batches, so that a wide table is not slow."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import polars as pl

from rechw.io.notation import NUMBER_LIKE, UNITS, is_blank, parse_numbers, plain_numbers
from rechw.io.table import Table
from rechw.result import Array
from rechw.tables.marks import find_mark
from rechw.workers import row_blocks

BATCH_CELLS = 2**18
_NO_ROWS = np.arange(0)


class Numbers(NamedTuple):
    """A column read as numbers.

    Attributes:
        values: NaN where a cell is blank or not a number.
        word_rows: The cells that are neither blank nor like a number.
        has_comma: Whether a cell that is like a number has a comma.
        unit: The currency or percent sign that was taken off.
    """

    values: Array
    word_rows: Array = _NO_ROWS
    has_comma: bool = False
    unit: str = ""


def read_numbers(
    table: Table, names: Sequence[str], mark: str | None, units: Mapping[str, str | None]
) -> tuple[dict[str, Numbers], str]:
    """The columns by name, and their decimal mark, which they must prove unless `mark` is given.

    `units` has the fitted sign of a column, where there is one. No other is taken off.
    """
    texts = [name for name in names if is_text(table.column(name))]
    found = {name: Numbers(_typed(table.column(name))) for name in {*names} - {*texts}}
    batches = [texts[block] for block in row_blocks(len(texts), BATCH_CELLS // len(table))]
    with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
        for parsed in pool.map(lambda batch: _parse(table, batch, mark or ".", units), batches):
            found |= parsed
    if mark is None and (table.separator == ";" or any(found[name].has_comma for name in texts)):
        numeric = [n for n in texts if 2 * len(found[n].word_rows) <= table.column(n).count()]
        if find_mark(table, numeric) == ",":
            return read_numbers(table, names, ",", units)
    return found, mark or "."


def is_text(cells: pl.Series) -> bool:
    return isinstance(cells.dtype, pl.String | pl.Categorical | pl.Enum)


def _parse(
    table: Table, names: Sequence[str], mark: str, units: Mapping[str, str | None]
) -> dict[str, Numbers]:
    """All the cells are read at once as plain numbers, and only the rest are looked at closely."""
    cells, n_rows = table.texts(names), len(table)
    values = plain_numbers(cells, mark).to_numpy(writable=True)
    odd = np.flatnonzero(np.isnan(values))
    odd = odd[~is_blank(cells.gather(odd)).to_numpy()]
    is_like = cells.gather(odd).str.contains(NUMBER_LIKE).to_numpy()
    words, like = odd[~is_like], odd[is_like]
    values[like] = parse_numbers(written := cells.gather(like), mark).to_numpy()
    commas, signed = (like[written.str.contains(sign).to_numpy()] for sign in (",", UNITS))
    starts, found = n_rows * np.arange(1, len(names)), {}
    parts = (np.split(at % n_rows, at.searchsorted(starts)) for at in (words, commas, signed))
    columns = values.reshape(-1, n_rows)
    for name, column, word_rows, comma_rows, rows in zip(names, columns, *parts, strict=True):
        unit = ""
        if len(rows):
            amounts = table.texts([name]).gather(rows)
            if unit := _unit(amounts, np.isnan(column).all(), units.get(name)):
                bare = amounts.str.replace(unit, "", literal=True)
                column[rows] = parse_numbers(bare, mark).to_numpy()
        if (stored := table.stored_numbers(name)) is not None:
            column = np.where(np.isnan(stored), column, stored)
        found[name] = Numbers(column, word_rows, len(comma_rows) > 0, unit)
    return found


def _unit(signed: pl.Series, is_whole_column: bool, fitted: str | None) -> str:
    """The sign to take off. Dollars beside euros, or 12% beside 0.5, are not on one scale."""
    signs = signed.str.extract(UNITS, 0).unique().to_list()
    if fitted or len(signs) > 1:
        return fitted or ""
    return signs[0] if signs != ["%"] or (is_whole_column and fitted is None) else ""


def _typed(cells: pl.Series) -> Array:
    if cells.dtype.is_numeric() or cells.dtype == pl.Boolean:
        return (cells if cells.dtype == pl.Float32 else cells.cast(pl.Float64)).to_numpy()
    return np.full(len(cells), np.nan)
