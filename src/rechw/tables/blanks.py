"""Cells without a number: an error, a row left out, or a value filled in."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from rechw.blas import single_threaded_blas
from rechw.errors import InputError
from rechw.forks import delaying_forks
from rechw.io.notation import NUMBER_LIKE, is_blank
from rechw.io.table import Table, counted
from rechw.preprocessing import cached_blocks
from rechw.result import Array
from rechw.tables.encoder import Readout
from rechw.tables.numbers import is_text
from rechw.tables.roles import other_content
from rechw.validation import Matrix, is_sparse

MISSING = ("auto", "error", "drop", "mean")
NO_WEIGHT = "Counted as weighing 0, for a blank or negative weight"
FILLS = {"auto": "median", "mean": "mean"}
# Up to this many indicators are quicker as a dense table.
_MOST_DENSE_COLUMNS, _MOST_DENSE_CELLS = 128, 2**23


@dataclass(frozen=True, eq=False)
class Rows:
    """The rows of a table that can be used.

    Attributes:
        X: (N, M) their measures, in which the `n_gaps` blank cells are not yet filled in.
        kept: For each row of the table, whether it is among the N.
        weights: (N,) or None.
        notices: What was left out, and what is to be filled in.
        indicators: Their other features: a sparse block for each category or text.
        n_unweighed: How many of the N weigh 0 for want of a usable weight.
    """

    X: Matrix
    kept: Array
    weights: Array | None
    n_gaps: int
    notices: list[str]
    indicators: list[Any]
    n_unweighed: int = 0

    def filled(self, fills: Array, may_be_sparse: bool = True) -> Matrix:
        """(N, D) all features. They are sparse where indicators would make a large table."""
        X = self.X
        if self.n_gaps:
            X, gaps = X.copy(), np.flatnonzero(~np.isfinite(X))
            X.put(gaps, fills[gaps % len(fills)])
        if not self.indicators:
            return X
        with delaying_forks():
            from scipy.sparse import csr_array, hstack

        block = hstack(self.indicators, "csr", X.dtype)
        width = X.shape[1] + block.shape[1]
        is_large = (
            block.shape[1] > _MOST_DENSE_COLUMNS or len(X) * block.shape[1] > _MOST_DENSE_CELLS
        )
        if may_be_sparse and is_large and 2 * (X.size + block.nnz) < len(X) * width:
            return hstack([csr_array(X), block], "csr")
        return np.hstack([X, block.toarray()])

    def known_sums(self) -> Array:
        """(2, M) the weighted sum and the weight of each column's numbers, over 2^64."""
        # Dividing by a power of two changes no digit, and keeps the sums from overflowing.
        weights = np.ones(self.X.shape[0]) if self.weights is None else self.weights
        if is_sparse(self.X):
            return np.array([weights @ self.X, np.full(self.X.shape[1], weights.sum())]) / 2**64
        sums = np.zeros((2, self.X.shape[1]))
        with single_threaded_blas():  # The number of threads must change no bit.
            for block in cached_blocks(self.X):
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
    rows, columns = _gaps(readout, kept)
    if len(rows) and missing in ("mean", "auto"):
        if not table.is_matrix:
            _check_fillable(readout, rows, columns, kept, missing)
        if len(void := _void_rows(readout, rows, columns, missing)):
            kept[void] = False
            lack = "mostly blank" if missing == "auto" and X.shape[1] else "with nothing to go by"
            notices.append(f"Left out {table.listed_rows(void)}, {lack}.")
        to_fill = kept[rows] & (columns < X.shape[1])  # A blank is a category of its own.
        rows, columns = rows[to_fill], columns[to_fill]
    if len(rows):
        first = _describe_cell(table, rows.min(), readout.owners[columns[rows.argmin()]])
        cells = counted(len(rows), "cell")
        if missing == "error":
            raise InputError(
                f"{first}; in all, {cells} without a value. Leave such rows out with "
                'missing="drop", or fill the blanks in with missing="auto"'
            )
        if missing == "drop":
            dropped = np.flatnonzero(np.bincount(rows))
            kept[dropped] = False
            notices.append(f"Left out {table.listed_rows(dropped)}. First: {first}.")
        else:
            n_gaps = len(rows)
            notices.append(f"Filled in {cells} with the column's {FILLS[missing]}. First: {first}.")
    weights = None if weights is None else weights[kept]
    n_unweighed = int(without_weight(readout)[kept].sum())
    indicators = [block if kept.all() else block[kept] for block, _ in readout.indicators]
    return Rows(
        X if kept.all() else X[kept], kept, weights, n_gaps, notices, indicators, n_unweighed
    )


def _gaps(readout: Readout, kept: Array) -> tuple[Array, Array]:
    """For each cell of the kept rows that lacks a value, its row and its place in the `owners`."""
    X, found = readout.X, [np.empty((2, 0), int)]
    # Block by block, so that no mask is as large as X.
    for block in [] if is_sparse(X) else cached_blocks(X):
        rows, columns = np.divmod(np.flatnonzero(~np.isfinite(X[block])), X.shape[1])
        found.append(np.array([block.start + rows, columns]))
    for column, (_, is_empty) in enumerate(readout.indicators, X.shape[1]):
        found.append(np.array(np.broadcast_arrays(np.flatnonzero(is_empty), column)))
    rows, columns = np.hstack(found)
    return rows[kept[rows]], columns[kept[rows]]


def _void_rows(readout: Readout, rows: Array, columns: Array, missing: str) -> Array:
    """The rows that have so many of these gaps that filling them in would invent a point."""
    n_gaps, width, n_measures = np.bincount(rows), len(readout.owners), readout.X.shape[1]
    if missing == "mean":
        return np.flatnonzero((n_gaps == width) & (width > 1 or not n_measures))
    # A blank category is an answer too, so such blanks alone must fill the whole row.
    lacks_most = 2 * np.bincount(rows, columns < n_measures) > n_measures
    return np.flatnonzero((lacks_most & (2 * n_gaps > width)) | (n_gaps == width))


def _check_fillable(
    readout: Readout, rows: Array, columns: Array, kept: Array, missing: str
) -> None:
    """A mean in place of 10.2 p, or of a column of text, would hide that it was never read."""
    table, n_measures = readout.table, readout.X.shape[1]
    n_words = np.zeros(len(table), int)
    counts = np.bincount(columns)
    order = columns.astype(np.min_scalar_type(len(counts))).argsort(kind="stable")  # By radix.
    by_column = np.split(rows[order], counts.cumsum())
    for d in np.flatnonzero(counts[:n_measures]):
        if not is_text(table.column(name := readout.owners[d])):
            continue
        numbers, gaps = readout.numbers[name], by_column[d]
        if not len(odd := gaps[numbers.is_filled[gaps]]):
            continue
        n_words[odd] += 1
        cells = table.column(name).gather(odd).cast(str)
        if len(odd) > kept.sum() - len(gaps) and not cells.str.contains(NUMBER_LIKE).any():
            held = other_content(table, name, numbers, n_headings=int(kept.argmax()))
            raise InputError(
                f"{table.source}, column {name!r} holds {held}; blanks are filled in, but not a "
                "column of text"
            )
        for row in odd[cells.str.contains(r"\d").to_numpy()][:1]:
            raise InputError(
                f"{_describe_cell(table, row, name)}, and no blank to fill in. Mend it, leave such "
                'rows out with missing="drop", or the column with exclude=...'
            )
    # A row of words, such as a second header or an error message, is a sign of a damaged file.
    if missing == "auto" and 2 * n_words.max() > max(2, n_measures):
        row = int(n_words.argmax())
        first = _describe_cell(table, row, readout.owners[columns[rows == row][0]])
        raise InputError(f'{first}; missing="drop" leaves such rows out')


def without_weight(readout: Readout) -> Array:
    """Which rows have a weight that is blank, negative or not a number."""
    if readout.weights is None:
        return np.zeros(len(readout.table), bool)
    values = readout.numbers[readout.weights].values
    return ~np.isfinite(values) | (values < 0)


def _weights(readout: Readout, name: str, kept: Array, missing: str, notices: list[str]) -> Array:
    """A weight for every row of the table. A mean would be no one's weight, so blanks drop."""
    table, values = readout.table, readout.numbers[name].values.astype(np.float64)
    if not readout.needs_weights:
        if len(unusable := np.flatnonzero(without_weight(readout))):
            values[unusable] = 0
            notices.append(f"{NO_WEIGHT}: {table.listed_rows(unusable)}.")
        return values
    if len(negative := np.flatnonzero((values < 0) & kept)):
        raise InputError(f"{table.place(negative[0], name)}: a weight cannot be negative")
    if len(blank := np.flatnonzero(~np.isfinite(values) & kept)):
        if missing not in ("drop", "auto"):
            first = _describe_cell(table, blank[0], name)
            raise InputError(f'{first}; missing="drop" leaves out rows with no weight')
        kept[blank] = False
        notices.append(f"Left out {table.listed_rows(blank)} with no weight.")
    return values


def _describe_cell(table: Table, row: int, name: str) -> str:
    cell = table.column(name).slice(row, 1)
    if cell.dtype.is_nested():
        return f"{table.place(row, name)} is blank or has a blank"
    text = "" if cell[0] is None else str(cell[0]).strip()[:40]
    if is_blank(cell)[0]:
        return f"{table.place(row, name)} is blank" + (f" ({text})" if text else "")
    hint = " (check decimal=...)" if re.fullmatch(r"-?[\d.,]+", text) else ""
    return f"{table.place(row, name)} holds {text!r}, which is not a finite number{hint}"
