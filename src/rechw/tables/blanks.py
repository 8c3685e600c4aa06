"""Cells without a number: an error, a row left out, or the column's mean."""

import re
from dataclasses import dataclass

import numpy as np

from rechw.blas import single_threaded_blas
from rechw.errors import InputError
from rechw.io.cells import is_blank
from rechw.io.table import Table, counted
from rechw.result import Array
from rechw.tables.encoder import Readout
from rechw.tables.numbers import is_text
from rechw.tables.roles import text_reason
from rechw.validation import Matrix, is_sparse
from rechw.workers import row_blocks

MISSING = ("error", "drop", "mean")


@dataclass(frozen=True, eq=False)
class Rows:
    """The rows of a table that can be used.

    Attributes:
        X: (N, D) their features, in which the `n_gaps` blank cells are not yet filled in.
        kept: For each row of the table, whether it is among the N.
        weights: (N,) or None.
        notices: What was left out, and what is to be filled in.
    """

    X: Matrix
    kept: Array
    weights: Array | None
    n_gaps: int
    notices: list[str]

    def filled(self, means: Array) -> Matrix:
        if not self.n_gaps:
            return self.X
        return np.where(np.isfinite(self.X), self.X, means.astype(self.X.dtype))

    def known_sums(self) -> Array:
        """(2, D) the weighted sum and the weight of each column's numbers, over 2^64."""
        # Dividing by a power of two changes no digit, and keeps the sums from overflowing.
        weights = np.ones(self.X.shape[0]) if self.weights is None else self.weights
        if is_sparse(self.X):
            return np.array([weights @ self.X, np.full(self.X.shape[1], weights.sum())]) / 2**64
        sums = np.zeros((2, self.X.shape[1]))
        with single_threaded_blas():  # The number of threads must change no bit.
            for block in row_blocks(len(self.X), 2**16 // self.X.shape[1]):
                X, shares = self.X[block], weights[block] / 2**64
                if self.n_gaps:
                    sums += [shares @ np.where(np.isfinite(X), X, 0), shares @ np.isfinite(X)]
                else:
                    sums[0] += shares @ X
                    sums[1] += shares.sum()
        return sums


def in_place(kept: Array, values: Array, filler: float) -> Array:
    """One value for each row of the table, from one for each kept row."""
    if len(values) == len(kept):
        return values
    spread = np.full((len(kept), *values.shape[1:]), filler, values.dtype)
    spread[kept] = values
    return spread


def usable_rows(readout: Readout, missing: str, kept: Array | None = None) -> Rows:
    """The rows that `missing` leaves, of those `kept` so far."""
    table, X, notices, n_gaps = readout.table, readout.X, list[str](), 0
    kept = np.ones(len(table), bool) if kept is None else kept.copy()
    name = readout.weights
    weights = None if name is None else _weights(readout, name, kept, missing, notices)
    rows = np.arange(0) if is_sparse(X) else np.flatnonzero(kept & ~np.isfinite(X).all(axis=1))
    is_gap = ~np.isfinite(X[rows]) if len(rows) else np.zeros((0, 1), bool)
    if len(rows) and missing == "mean":
        _check_fillable(readout, kept)
        # Means for all of several features would invent a point.
        if (is_void := is_gap.all(axis=1) & (X.shape[1] > 1)).any():
            kept[rows[is_void]] = False
            notices.append(f"Left out {table.listed_rows(rows[is_void])}, with no number at all.")
        rows, is_gap = rows[~is_void], is_gap[~is_void]
    if len(rows):
        first = _describe(table, rows[0], readout.owners[np.argmax(is_gap[0])])
        cells = counted(int(is_gap.sum()), "cell")
        if missing == "error":
            raise InputError(
                f"{first}; in all, {cells} without a number. Leave such rows out with "
                'missing="drop", or fill the blanks in with missing="mean"'
            )
        if missing == "drop":
            kept[rows] = False
            notices.append(f"Left out {table.listed_rows(rows)}. First: {first}.")
        else:
            n_gaps = int(is_gap.sum())
            notices.append(f"Filled in {cells} with the column's mean. First: {first}.")
    weights = None if weights is None else weights[kept]
    return Rows(X if kept.all() else X[kept], kept, weights, n_gaps, notices)


def _check_fillable(readout: Readout, kept: Array) -> None:
    """A mean in place of 10.2 p, or of a column of text, would hide that it was never read."""
    table = readout.table
    for name in () if table.is_matrix else readout.sources:
        numbers = readout.numbers[name]
        gaps = np.flatnonzero(np.isnan(numbers.values) & kept)
        if not (len(gaps) and is_text(table.column(name))):
            continue
        if held := text_reason(table, name, numbers, n_headings=int(kept.argmax())):
            raise InputError(
                f'{table.source}, column {name!r} holds {held}; missing="mean" fills in blanks, '
                "not a column of text"
            )
        cells = table.texts([name]).gather(gaps)
        has_digit = cells.str.contains(r"\d") & ~is_blank(cells)
        for row in gaps[has_digit.fill_null(False).to_numpy()][:1]:
            raise InputError(
                f"{_describe(table, row, name)}, and no blank to fill in. Mend it, leave such rows "
                'out with missing="drop", or the column with exclude=...'
            )


def _weights(readout: Readout, name: str, kept: Array, missing: str, notices: list[str]) -> Array:
    """A weight for every row of the table. A mean would be no one's weight, so blanks drop."""
    table, values = readout.table, readout.numbers[name].values.astype(np.float64)
    if len(negative := np.flatnonzero((values < 0) & kept)):
        raise InputError(f"{table.place(negative[0], name)}: a weight cannot be negative")
    if len(blank := np.flatnonzero(~np.isfinite(values) & kept)):
        if missing != "drop":
            raise InputError(
                f'{_describe(table, blank[0], name)}; missing="drop" leaves out rows with no weight'
            )
        kept[blank] = False
        notices.append(f"Left out {table.listed_rows(blank)} with no weight.")
    return values


def _describe(table: Table, row: int, name: str) -> str:
    cell = table.column(name).slice(row, 1)
    if cell.dtype.is_nested():
        return f"{table.place(row, name)} is blank or has a blank"
    text = "" if cell[0] is None else str(cell[0]).strip()[:40]
    if is_blank(cell)[0]:
        return f"{table.place(row, name)} is blank" + (f" ({text})" if text else "")
    hint = " (check decimal=...)" if re.fullmatch(r"-?[\d.,]+", text) else ""
    return f"{table.place(row, name)} holds {text!r}, which is not a finite number{hint}"
