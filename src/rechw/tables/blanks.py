"""Cells without a number: an error, a row left out, or a value filled in."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from rechw.blas import single_threaded_blas
from rechw.errors import InputError
from rechw.io.notation import NUMBER_LIKE, is_blank
from rechw.io.table import Table, counted
from rechw.result import Array
from rechw.tables.encoder import Readout
from rechw.tables.numbers import is_text
from rechw.tables.roles import text_reason
from rechw.validation import Matrix, is_sparse
from rechw.workers import row_blocks

MISSING = ("auto", "error", "drop", "mean")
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
    """

    X: Matrix
    kept: Array
    weights: Array | None
    n_gaps: int
    notices: list[str]
    indicators: list[Any]

    def filled(self, fills: Array, may_be_sparse: bool = True) -> Matrix:
        """(N, D) all features. They are sparse where indicators would make a large table."""
        X = self.X
        if self.n_gaps:
            X = np.where(np.isfinite(X), X, fills.astype(X.dtype))
        if not self.indicators:
            return X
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
            for block in row_blocks(len(self.X), 2**16 // max(1, self.X.shape[1])):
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
    rows, is_gap = _gaps(readout, kept)
    if len(rows) and missing in ("mean", "auto"):
        if not table.is_matrix:
            _check_fillable(readout, kept, missing)
        if (is_void := _are_void(is_gap, X.shape[1], missing)).any():
            kept[rows[is_void]] = False
            lack = "mostly blank" if missing == "auto" and X.shape[1] else "with nothing to go by"
            notices.append(f"Left out {table.listed_rows(rows[is_void])}, {lack}.")
        is_gap = is_gap[:, : X.shape[1]]  # A blank is a category of its own.
        to_fill = ~is_void & is_gap.any(axis=1)
        rows, is_gap = rows[to_fill], is_gap[to_fill]
    if len(rows):
        first = _describe(table, rows[0], readout.owners[np.argmax(is_gap[0])])
        cells = counted(int(is_gap.sum()), "cell")
        if missing == "error":
            raise InputError(
                f"{first}; in all, {cells} without a value. Leave such rows out with "
                'missing="drop", or fill the blanks in with missing="auto"'
            )
        if missing == "drop":
            kept[rows] = False
            notices.append(f"Left out {table.listed_rows(rows)}. First: {first}.")
        else:
            n_gaps, value = int(is_gap.sum()), "median" if missing == "auto" else "mean"
            notices.append(f"Filled in {cells} with the column's {value}. First: {first}.")
    weights = None if weights is None else weights[kept]
    indicators = [block if kept.all() else block[kept] for block, _ in readout.indicators]
    return Rows(X if kept.all() else X[kept], kept, weights, n_gaps, notices, indicators)


def _gaps(readout: Readout, kept: Array) -> tuple[Array, Array]:
    """The kept rows that lack a value, and for each which of `readout.owners` it lacks."""
    if is_sparse(X := readout.X):
        return np.arange(0), np.zeros((0, 1), bool)
    blanks = np.array([blank for _, blank in readout.indicators], bool).reshape(-1, len(X)).T
    with np.errstate(all="ignore"):  # Sums find the rows without a mask as large as X.
        rows = np.flatnonzero(kept & (~np.isfinite(X.sum(axis=1)) | blanks.any(axis=1)))
    is_gap = np.hstack([~np.isfinite(X[rows]), blanks[rows]])
    return rows[is_gap.any(axis=1)], is_gap[is_gap.any(axis=1)]


def _are_void(is_gap: Array, n_measures: int, missing: str) -> Array:
    """The rows that lack so much that filling them in would invent a point."""
    if missing == "mean":
        return np.logical_and(is_gap.all(axis=1), is_gap.shape[1] > 1 or not n_measures)
    # A blank category is an answer too, so such blanks alone must fill the whole row.
    lacks_most = 2 * is_gap[:, :n_measures].sum(axis=1) > n_measures
    return (lacks_most & (is_gap.mean(axis=1) > 0.5)) | is_gap.all(axis=1)


def _check_fillable(readout: Readout, kept: Array, missing: str) -> None:
    """A mean in place of 10.2 p, or of a column of text, would hide that it was never read."""
    table, is_gap = readout.table, np.isnan(readout.X) & kept[:, None]
    n_words = np.zeros(len(table), int)
    for d in np.flatnonzero(is_gap.any(axis=0)):
        name, gaps = readout.owners[d], np.flatnonzero(is_gap[:, d])
        if not is_text(table.column(name)):
            continue
        cells, numbers = table.column(name).gather(gaps).cast(str), readout.numbers[name]
        if not len(odd := (~is_blank(cells)).arg_true()):
            continue
        n_words[gaps[odd.to_numpy()]] += 1
        is_mostly_odd = len(odd) > kept.sum() - len(gaps)
        if is_mostly_odd and not cells.str.contains(NUMBER_LIKE).any():
            held = text_reason(table, name, numbers, n_headings=int(kept.argmax()))
            raise InputError(
                f"{table.source}, column {name!r} holds {held}; blanks are filled in, but not a "
                "column of text"
            )
        for row in gaps[odd.filter(cells.gather(odd).str.contains(r"\d")).to_numpy()][:1]:
            raise InputError(
                f"{_describe(table, row, name)}, and no blank to fill in. Mend it, leave such rows "
                'out with missing="drop", or the column with exclude=...'
            )
    # A row of words, such as a second header or an error message, is a sign of a damaged file.
    if missing == "auto" and 2 * n_words.max() > max(2, is_gap.shape[1]):
        row = int(n_words.argmax())
        name = readout.owners[is_gap[row].argmax()]
        raise InputError(f'{_describe(table, row, name)}; missing="drop" leaves such rows out')


def _weights(readout: Readout, name: str, kept: Array, missing: str, notices: list[str]) -> Array:
    """A weight for every row of the table. A mean would be no one's weight, so blanks drop."""
    table, values = readout.table, readout.numbers[name].values.astype(np.float64)
    if len(negative := np.flatnonzero((values < 0) & kept)):
        raise InputError(f"{table.place(negative[0], name)}: a weight cannot be negative")
    if len(blank := np.flatnonzero(~np.isfinite(values) & kept)):
        if missing not in ("drop", "auto"):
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
