"""Reads columns as numbers. Text is parsed in batches, so that a wide table is not slow."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np
import polars as pl

from rechw.io.notation import NUMBER_LIKE, UNITS, is_blank, parse_numbers, plain_numbers
from rechw.io.table import Table
from rechw.result import Array
from rechw.tables.marks import find_mark
from rechw.workers import row_blocks

BATCH_CELLS = 2**18


@dataclass(frozen=True, eq=False)
class Numbers:
    """A column read as numbers.

    Attributes:
        values: NaN where a cell is blank or not a number.
        is_filled: Whether each cell is not blank.
        word_rows: The cells that are neither blank nor like a number.
        has_comma: Whether a cell that is like a number has a comma.
        unit: The currency or percent sign that was taken off.
    """

    values: Array
    is_filled: Array
    word_rows: Array = field(default_factory=lambda: np.arange(0))
    has_comma: bool = False
    unit: str = ""

    @cached_property
    def bounds(self) -> tuple[float, float]:
        """The least and the greatest number, or NaN if there is none."""
        return float(np.fmin.reduce(self.values)), float(np.fmax.reduce(self.values))

    @cached_property
    def are_whole(self) -> bool:
        # Most columns of measurements show a fraction without another pass over their cells.
        has_fraction = any(bound % 1 > 0 for bound in self.bounds)
        return not (has_fraction or (self.values > np.floor(self.values)).any())


def read_numbers(
    table: Table, names: Sequence[str], mark: str | None, units: Mapping[str, str | None]
) -> tuple[dict[str, Numbers], str]:
    """The columns by name, and their decimal mark, which they must prove unless `mark` is given.

    `units` has the fitted sign of a column, where there is one. No other is taken off.
    """
    texts = [name for name in names if is_text(table.column(name))]
    found = {name: _stored(table.column(name)) for name in {*names} - {*texts}}
    parse = partial(_parse_batch, table, mark or ".", units)
    with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
        for parsed in pool.map(parse, _batches(table, texts)):
            found |= parsed
    if mark is None and (table.separator == ";" or any(found[name].has_comma for name in texts)):
        numeric = [n for n in texts if 2 * len(found[n].word_rows) <= table.column(n).count()]
        if find_mark(table, numeric) == ",":
            return read_numbers(table, names, ",", units)
    return found, mark or "."


def shows_mark(table: Table, names: Sequence[str]) -> bool:
    """Whether any cell of these columns is written with a point or a comma."""
    texts = [] if table.is_matrix else [name for name in names if is_text(table.column(name))]
    return any(table.texts(batch).str.contains("[.,]").any() for batch in _batches(table, texts))


def is_text(cells: pl.Series) -> bool:
    return isinstance(cells.dtype, pl.String | pl.Categorical | pl.Enum)


def _batches(table: Table, names: list[str]) -> list[list[str]]:
    return [names[block] for block in row_blocks(len(names), BATCH_CELLS // len(table))]


def _parse_batch(
    table: Table, mark: str, units: Mapping[str, str | None], names: Sequence[str]
) -> dict[str, Numbers]:
    """All the cells are read at once as plain numbers, and only the rest are looked at closely."""
    cells, n_rows = table.texts(names), len(table)
    values = plain_numbers(cells, mark).fill_null(np.nan).to_numpy(writable=True)
    is_odd = np.isnan(values)
    odd, is_filled = np.flatnonzero(is_odd), ~is_odd
    is_filled[odd] = ~is_blank(cells.filter(is_odd)).to_numpy()
    odd = words = commas = signed = odd[is_filled[odd]]
    if len(odd):
        is_like = cells.gather(odd).str.contains(NUMBER_LIKE).to_numpy()
        words, like = odd[~is_like], odd[is_like]
        values[like] = parse_numbers(written := cells.gather(like), mark).to_numpy()
        commas, signed = (like[written.str.contains(sign).to_numpy()] for sign in (",", UNITS))
    starts, found = n_rows * np.arange(1, len(names)), {}
    parts = [np.split(at % n_rows, at.searchsorted(starts)) for at in (words, commas, signed)]
    columns = values.reshape(-1, n_rows), is_filled.reshape(-1, n_rows)
    for name, column, filled, word_rows, comma_rows, rows in zip(
        names, *columns, *parts, strict=True
    ):
        unit = ""
        if len(rows):
            amounts = table.texts([name]).gather(rows)
            if unit := _unit(amounts, np.isnan(column).all(), units.get(name)):
                bare = amounts.str.replace(unit, "", literal=True)
                column[rows] = parse_numbers(bare, mark).to_numpy()
        if (stored := table.stored_numbers(name)) is not None:
            column, filled = np.fmax(column, stored), filled | ~np.isnan(stored)
        found[name] = Numbers(column, filled, word_rows, len(comma_rows) > 0, unit)
    return found


def _unit(signed: pl.Series, is_whole_column: bool, fitted: str | None) -> str:
    """The sign to take off. Dollars beside euros, or 12% beside 0.5, are not on one scale."""
    signs = signed.str.extract(UNITS, 0).unique().to_list()
    if fitted or len(signs) > 1:
        return fitted or ""
    return signs[0] if signs != ["%"] or (is_whole_column and fitted is None) else ""


def _stored(cells: pl.Series) -> Numbers:
    """A column that is not text has numbers only if its type says so."""
    values = np.full(len(cells), np.nan)
    if cells.dtype.is_numeric() or cells.dtype == pl.Boolean:
        values = (cells if cells.dtype == pl.Float32 else cells.cast(pl.Float64)).to_numpy()
    return Numbers(values, ~np.isnan(values))
