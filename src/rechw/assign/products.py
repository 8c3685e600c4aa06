"""Distances to many wide centres, proposed by float32 matrix products over blocks of rows."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from rechw._numba import search_clock
from rechw._numba.simd import padded
from rechw.blas import single_threaded_blas
from rechw.kernels.assignment import Scores
from rechw.points.magnitudes import recentered, unit_scale
from rechw.result import Array
from rechw.workers import Workers, row_blocks

# The most scores for one block of rows.
_BLOCK_SCORES = 2**22


class Products:
    """Centres, moved to the origin and scaled so that float32 neither cancels nor overflows."""

    def __init__(self, centers: Array, bias: Array | float = 0.0) -> None:
        k, n_columns = centers.shape
        # The median is not dragged away from the bulk by a centre on an outlier.
        some = centers[:: -(-k // 7)]
        self._origin = np.sort(some, axis=0)[len(some) // 2]
        if 1e-15 < np.abs(self._origin).max() < 1e15:
            self._origin = self._origin.astype(np.float32).astype(np.float64)
        self.scale = unit_scale(np.abs(some - self._origin).max() or np.abs(centers).max())
        moved, squares = recentered(centers, self._origin, self.scale, np.float32)
        self._factors = np.zeros((padded(k), n_columns), np.float32)
        self._squares = np.full(padded(k), np.inf, np.float32)
        with np.errstate(over="ignore"):
            np.multiply(moved, -2, out=self._factors[:k])
            self._squares[:k] = squares + bias * self.scale * self.scale
        self._epsilon = 6e-8 * (4 + math.sqrt(n_columns))

    def for_blocks(
        self,
        rows: Array,
        use: Callable[[slice, Scores], None],
        workers: Workers,
        deadline: float = np.inf,
    ) -> bool:
        """Call `use(block, scores)` for each block of rows. False if the deadline came first."""
        origin: Array = self._origin
        scale: Any = self.scale
        if (
            rows.dtype == np.float32
            and 1e-15 < scale < 1e15
            and (origin == origin.astype(np.float32)).all()
        ):
            origin, scale = origin.astype(np.float32), np.float32(scale)  # Twice as fast.

        def multiply(block: slice) -> bool:
            if deadline < np.inf and search_clock() > deadline:
                return False
            moved, squares = recentered(rows[block], origin, scale, np.float32)
            with np.errstate(over="ignore", invalid="ignore"):
                products = moved @ self._factors.T
            use(block, Scores(products, self._squares, squares, self.scale, self._epsilon))
            return True

        block_rows = min(2048, max(256, 2**17 // sum(self._factors.shape)))
        # Many threads on small blocks would queue for the interpreter.
        block_rows *= min(max(len(rows) // (64 * block_rows), 1), 4)
        block_rows = min(block_rows, max(16, _BLOCK_SCORES // len(self._factors)))
        with single_threaded_blas():
            return all(workers.map(multiply, row_blocks(len(rows), block_rows)))
