"""Comparing sparse rows with dense centres."""

import numpy as np

from rechw._numba.simd import padded
from rechw.kernels.assignment import assign_sparse, distances_from_products, spread_by_column
from rechw.lengths import row_squares
from rechw.points.sparse import csr_arrays
from rechw.result import Array
from rechw.validation import Matrix
from rechw.workers import Workers, row_blocks


class SparseCenters:
    """Float64 centres by their stored values, and as one line of values for each column in use."""

    def __init__(self, centers: Array, bias: Array) -> None:
        from scipy.sparse import csr_array

        (k, n_columns), places = centers.shape, np.flatnonzero(centers != 0)
        starts = places.searchsorted(np.arange(k + 1) * n_columns)
        stored = csr_array((centers.ravel()[places], places % n_columns, starts), centers.shape)
        self._stored = csr_arrays(stored)
        self._squares = np.full(padded(k), np.inf)
        self._squares[:k] = row_squares(stored)
        self._bias = bias
        self._factors = np.zeros((n_columns, padded(k)))
        spread_by_column(self._stored, self._factors)

    def assign(self, X: Matrix, labels: Array, distances: Array, workers: Workers) -> None:
        """Fill in each row's nearest centre and its squared distance to it."""
        rows, squares = csr_arrays(X), self._squares.copy()
        squares[: len(self._bias)] += self._bias

        def assign(block: slice) -> None:
            some, line = rows._replace(starts=rows.starts[block.start :]), np.empty(len(squares))
            assign_sparse(
                some,
                self._factors,
                self._stored,
                self._bias,
                squares,
                line,
                labels[block],
                distances[block],
            )

        row_work = len(squares) * (1 + X.nnz // X.shape[0])
        workers.map(assign, row_blocks(X.shape[0], 2**22 // row_work))

    def squared_distances(self, X: Matrix) -> Array:
        """(N, K) float64."""
        k = len(self._stored.starts) - 1
        table = np.multiply((X @ self._factors)[:, :k], -2, order="C")
        squares = self._squares[:k]
        distances_from_products(csr_arrays(X), self._stored, squares, row_squares(X), table)
        return table
