"""Rows in a CSR matrix."""

import numpy as np

from rechw.kernels.dotted import Csr, Sparse
from rechw.points.base import Layout, Points
from rechw.result import Array
from rechw.validation import Matrix, read_only


def csr_arrays(rows: Matrix) -> Csr:
    """The matrix with the one set of types that the kernels are compiled for."""
    columns = rows.indices.astype(np.int32, copy=False).view(np.uint32)
    arrays = rows.indptr.astype(np.int64), columns, rows.data.astype(np.float64, copy=False)
    return Csr(*(read_only(np.ascontiguousarray(array)) for array in arrays))


def row_squares(rows: Matrix) -> Array:
    """(N,) float64 squared lengths."""
    return np.asarray(rows.astype(np.float64, copy=False).power(2).sum(axis=1))


class SparsePoints(Points):
    precision = np.dtype(np.float64)
    epsilon = 1e-13

    def __init__(self, rows: Matrix, weights: Array, origin: Array | float = 0.0) -> None:
        super().__init__(rows, weights, origin)
        self._arrays = csr_arrays(rows)
        self._row_squares = row_squares(rows)
        stored = rows.nnz / self.n_rows
        self.distance_work = 0.4 + 0.2 * stored
        self.move_work = 30 + 6 * stored

    def dense_rows(self, indices: Array) -> Array:
        return self.rows[indices].toarray().astype(np.float64)

    def _layout(self, capacity: int) -> Layout:
        return {
            # One column would count as row-major, and every kernel would be compiled again.
            "sums": ((max(2, self.n_columns), capacity), np.float64),
            "center_squares": ((capacity,), np.float64),
        }

    def _engine(self, state: dict[str, Array]) -> Sparse:
        state["sums"] = state["sums"].T
        return Sparse(self._arrays, self._row_squares, state.pop("center_squares"))
