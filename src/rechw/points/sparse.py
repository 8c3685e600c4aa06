"""Rows in a CSR matrix."""

import numpy as np

from rechw.kernels.engines.dotted import CANCELLATION, Csr, Sparse
from rechw.lengths import row_squares
from rechw.objective import SSE, Objective
from rechw.points.base import Layout, Points
from rechw.result import Array
from rechw.validation import Matrix, read_only


def csr_arrays(rows: Matrix, dtype: type = np.float64) -> Csr:
    """The matrix with the types that the kernels are compiled for."""
    columns = rows.indices.astype(np.int32, copy=False).view(np.uint32)
    arrays = rows.indptr.astype(np.int64), columns, rows.data.astype(dtype, copy=False)
    return Csr(*(read_only(np.ascontiguousarray(array)) for array in arrays))


def with_columns(rows: Matrix, is_kept: Array) -> Matrix:
    """Only the columns that a mask marks."""
    stays = is_kept[rows.indices]
    starts = np.concatenate([[0], np.cumsum(stays)])[rows.indptr]
    columns = (np.cumsum(is_kept, dtype=np.int32) - 1)[rows.indices[stays]]
    return type(rows)((rows.data[stays], columns, starts), (rows.shape[0], int(is_kept.sum())))


def sparse_distance_work(stored_per_row: float, itemsize: int) -> float:
    return 0.4 + itemsize / 4 * 0.1 * stored_per_row


class SparsePoints(Points):
    """In float64, close distances are taken exactly. float32 is quicker, and only for searching."""

    def __init__(
        self, rows: Matrix, weights: Array, objective: Objective = SSE, dtype: type = np.float64
    ) -> None:
        super().__init__(rows, weights, objective)
        self.precision = np.dtype(dtype)
        is_single = dtype == np.float32
        self.epsilon, self._cancellation = (3e-6, 0.0) if is_single else (1e-13, CANCELLATION)
        self.kernel_rows = csr_arrays(rows, dtype)
        self._row_squares = row_squares(rows)
        stored = rows.nnz / self.n_rows
        self.distance_work = sparse_distance_work(stored, self.precision.itemsize)
        self.move_work = 30 + 6 * stored

    def take(self, indices: Array, weights: Array | None = None) -> "SparsePoints":
        weights = self.weights[indices] if weights is None else weights
        return SparsePoints(self.rows[indices], weights, self.objective, self.precision.type)

    def dense_rows(self, indices: Array) -> Array:
        return self.rows[indices].toarray().astype(np.float64)

    def _layout(self, capacity: int) -> Layout:
        return {
            # One column would count as row-major, and every kernel would be compiled again.
            "sums": ((max(2, self.n_columns), capacity), self.precision),
            "center_squares": ((capacity,), self.precision),
        }

    def _engine(self, state: dict[str, Array]) -> Sparse:
        state["sums"] = state["sums"].T
        return Sparse(
            self.kernel_rows, self._row_squares, state.pop("center_squares"), self._cancellation
        )
