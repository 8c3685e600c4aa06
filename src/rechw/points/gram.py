"""Rows known only through their dot products with each other."""

import numpy as np

from rechw.blas import single_threaded_blas
from rechw.kernels.engines.dotted import Gram
from rechw.points.base import Layout, Points
from rechw.result import Array
from rechw.workers import Workers, row_blocks


class GramPoints(Points):
    """A float32 stand-in for centred float32 rows, for searching. It has labels but no centres."""

    precision = np.dtype(np.float32)
    epsilon = 3e-6
    has_columns = False
    distance_work = 0.6

    def __init__(self, points: Points, workers: Workers) -> None:
        super().__init__(points.rows, points.weights, points.objective)
        self.move_work = 50 + 0.21 * self.n_rows
        self._products = products = np.empty((self.n_rows, self.n_rows), np.float32)

        def fill(block: slice) -> None:
            lower = products[block, : block.stop]
            np.matmul(self.rows[block], self.rows[: block.stop].T, out=lower)
            products[: block.start, block] = lower[:, : block.start].T

        with single_threaded_blas():
            workers.map(fill, row_blocks(self.n_rows, 128)[::-1])
        self._row_squares = products.diagonal().astype(np.float64)

    @staticmethod
    def building_work(n_rows: int, n_columns: int) -> float:
        return n_rows * n_rows * (1.5 + 0.017 * n_columns)

    def _layout(self, capacity: int) -> Layout:
        return {
            "center_squares": ((capacity,), np.float32),
            "sums": ((capacity, self.n_rows), np.float32),
        }

    def _engine(self, state: dict[str, Array]) -> Gram:
        return Gram(self._products, self._row_squares, state.pop("center_squares"))
