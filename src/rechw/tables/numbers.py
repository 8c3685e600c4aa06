"""Reads columns as numbers. Text is parsed in batches, so that a wide table is not slow."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from rechw.io.cells import UNITS, is_blank, parse_numbers
from rechw.io.table import Table
from rechw.result import Array
from rechw.workers import row_blocks

BATCH_CELLS = 2**18
_NO_ROWS = np.arange(0)
# A number with a short note, as in 10.2 p, 7* or 12 kg.
NOTED = r"^\s*[<>~]?\s*-?\d[\d.,]*\s*[^\d\s]{0,3}\s*$"


class Numbers(NamedTuple):
    """A column read as numbers.

    Attributes:
        values: NaN where a cell is blank or not a number.
        text_rows: The cells that are neither blank nor a number.
        digit_rows: Those of them with a digit, which no mean may replace.
        n_noted: How many of those are a number with a short note.
        unit: The currency or percent sign that was taken off.
    """

    values: Array
    text_rows: Array = _NO_ROWS
    digit_rows: Array = _NO_ROWS
    n_noted: int = 0
    unit: str = ""


def is_text(cells: pl.Series) -> bool:
    return cells.dtype in (pl.String, pl.Categorical, pl.Enum)


def text_batches(
    table: Table, names: Sequence[str], rows: Array | None = None
) -> Iterator[tuple[Sequence[str], pl.Series]]:
    """Some names at a time, with their text cells end to end. A sheet's own numbers are null."""

    def texts(name: str) -> pl.Series:
        cells = table.column(name)
        cells = cells if cells.dtype == pl.String else cells.cast(pl.String)
        if (stored := _stored_numbers(table, name)) is not None:
            cells = cells.scatter(np.flatnonzero(~np.isnan(stored)), None)
        return cells if rows is None or len(rows) == len(table) else cells.gather(rows)

    for block in row_blocks(len(names), BATCH_CELLS // (len(table) if rows is None else len(rows))):
        yield names[block], pl.concat(map(texts, names[block]), rechunk=len(names[block]) > 1)


def by_column(flags: pl.Series, names: Sequence[str]) -> Array:
    """(columns, rows), from one flag for each cell of a batch."""
    return flags.fill_null(False).to_numpy().reshape(len(names), -1)


def read_numbers(
    table: Table, names: Sequence[str], mark: str, units: Mapping[str, str | None]
) -> dict[str, Numbers]:
    """`units` has the fitted sign of a column, where there is one. No other is taken off."""
    texts = dict.fromkeys(name for name in names if is_text(table.column(name)))
    found = {name: Numbers(_typed(table.column(name))) for name in names if name not in texts}
    for batch, cells in text_batches(table, list(texts)):
        values = parse_numbers(cells, mark).to_numpy(writable=True).reshape(len(batch), -1)
        flags = np.zeros((4, values.size), bool)
        if len(gaps := np.flatnonzero(np.isnan(values))) > cells.null_count():
            gaps = gaps[~is_blank(cells.gather(gaps)).to_numpy()]
            odd = cells.gather(gaps)
            flags[0, gaps] = True
            flags[1:, gaps] = [odd.str.contains(p).to_numpy() for p in (r"\d", NOTED, UNITS)]
        for i, name in enumerate(batch):
            is_odd, has_digit, is_noted, has_unit = flags.reshape(4, len(batch), -1)[:, i]
            unit = ""
            if len(rows := np.flatnonzero(has_unit & has_digit)):
                signed = cells.gather(rows + i * len(table))
                if unit := _unit(signed, np.isnan(values[i]).all(), units.get(name)):
                    bare = signed.str.replace(unit, "", literal=True)
                    values[i, rows] = parse_numbers(bare, mark).to_numpy()
                    is_odd = is_odd & np.isnan(values[i])
            if (stored := _stored_numbers(table, name)) is not None:
                values[i] = np.where(np.isnan(stored), values[i], stored)
            odd_rows = np.flatnonzero(is_odd)
            n_noted = int(is_noted[odd_rows].sum())
            found[name] = Numbers(values[i], odd_rows, odd_rows[has_digit[odd_rows]], n_noted, unit)
    return found


def _unit(signed: pl.Series, is_whole_column: bool, fitted: str | None) -> str:
    """The sign to take off. Dollars beside euros, or 12% beside 0.5, are not on one scale."""
    signs = signed.str.extract(UNITS, 0).unique().to_list()
    if fitted or len(signs) > 1:
        return fitted or ""
    return signs[0] if signs != ["%"] or (is_whole_column and fitted is None) else ""


def _typed(cells: pl.Series) -> Array:
    if cells.dtype in (pl.Float32, pl.Float64):
        return cells.to_numpy()
    if cells.dtype.is_numeric() or cells.dtype == pl.Boolean:
        return cells.cast(pl.Float64).to_numpy()
    return np.full(len(cells), np.nan)


def _stored_numbers(table: Table, name: str) -> Array | None:
    """The cells that a sheet holds as numbers, in a column that has text too."""
    if not table.mixed or (cells := table.mixed.get(table.positions[name])) is None:
        return None
    return np.array([cell if type(cell) in (int, float) else np.nan for cell in cells], float)
