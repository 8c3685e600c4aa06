"""The lengths of dense or sparse rows, and rows scaled to length 1."""

import numpy as np

from rechw.limits import require_memory
from rechw.result import Array
from rechw.validation import Matrix, as_floats, is_compact, is_sparse, read_only
from rechw.workers import Workers, row_blocks

# A row whose squared length is within this many rounding units of 1 is left as it is.
_UNIT_TOLERANCE = 8


def row_squares(rows: Matrix, dtype: type = np.float64) -> Array:
    """(N,) the squared lengths, summed in this precision."""
    if not is_sparse(rows):
        return np.einsum("ij,ij->i", rows, rows, dtype=dtype)
    return _by_row(np.add, np.square(rows.data[: rows.nnz], dtype=dtype), rows.indptr)


def _by_row(operation: np.ufunc, values: Array, starts: Array) -> Array:
    """The stored values of each sparse row, reduced to one; 0 where there are none."""
    reduced, is_stored = np.zeros(len(starts) - 1, values.dtype), np.diff(starts) > 0
    reduced[is_stored] = operation.reduceat(values, starts[:-1][is_stored])
    return reduced


def scaled_to_unit(X: Matrix, workers: Workers) -> tuple[Matrix, Array | None]:
    """The rows scaled to length 1, and a mask of the rows of zeros if there are any.

    Each row's result depends on that row alone. If all have length 1 already, X is not copied.
    """
    if is_compact(X):
        require_memory(9 * X.size, "Scaling the rows to length 1")
        X = as_floats(X)
    blocks = [slice(None)] if is_sparse(X) else row_blocks(len(X), 2**17 // X.shape[1])

    def is_unit(block: slice) -> Array:
        with np.errstate(over="ignore"):
            squares = row_squares(X if is_sparse(X) else X[block], X.dtype.type)
        return np.abs(squares - 1) <= _UNIT_TOLERANCE * np.finfo(X.dtype).eps

    is_ready = np.concatenate(workers.map(is_unit, blocks))
    if is_ready.all():
        return X, None
    if is_sparse(X):
        units, is_zero = _unit_sparse(X, is_ready), np.diff(X.indptr) == 0
    else:
        require_memory(2 * X.nbytes, "Scaling the rows to length 1")
        units = np.empty(X.shape, X.dtype)
        found = workers.map(
            lambda block: _unit_dense(X[block], is_ready[block], units[block]), blocks
        )
        units, is_zero = read_only(units), np.concatenate(found)
    return units, is_zero if is_zero.any() else None


# Both divide by the largest value first. Squares then neither overflow nor vanish, and rows that
# are exact multiples of each other become equal.
def _unit_dense(rows: Array, is_ready: Array, out: Array) -> Array:
    largest = np.abs(rows, out=out).max(axis=1)
    is_left = is_ready | (largest == 0)
    np.divide(rows, np.where(is_left, 1, largest)[:, None], out=out)
    out /= np.where(is_left, 1, np.sqrt(row_squares(out, out.dtype.type)))[:, None]
    return largest == 0


def _unit_sparse(rows: Matrix, is_ready: Array) -> Matrix:
    units, counts = rows.copy(), np.diff(rows.indptr)
    largest = _by_row(np.maximum, np.abs(units.data), units.indptr)
    units.data /= np.where(is_ready, 1, largest).repeat(counts)
    units.data /= np.where(is_ready, 1, np.sqrt(row_squares(units, units.dtype.type))).repeat(
        counts
    )
    units.eliminate_zeros()
    return units
