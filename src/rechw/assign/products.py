"""Distances to many wide centres, proposed by float32 matrix products over blocks of rows."""

import math
from typing import Any

import numpy as np

from rechw._numba.simd import padded
from rechw.kernels.assignment import Scores, recenter
from rechw.points.magnitudes import magnitude, recentered, unit_scale
from rechw.result import Array
from rechw.validation import read_only
from rechw.workers import row_blocks

# The most scores for one block of rows.
_BLOCK_SCORES = 2**22


class Products:
    """Centres, moved to the origin and scaled so that float32 neither cancels nor overflows.

    Attributes:
        centers: (C, D) float32, padded with zeros to a multiple of the vector width.
        squares: (K,) their squared lengths.
        biased_squares: (C,) float32: those plus the bias, padded with infinity.
    """

    def __init__(self, centers: Array, bias: Array | float = 0.0) -> None:
        k, n_columns = centers.shape
        # The median is not dragged away from the bulk by a centre on an outlier.
        some = centers[:: -(-k // 31)].astype(np.float64)
        origin = np.sort(some, axis=0)[len(some) // 2]
        if 1e-15 < np.abs(origin).max() < 1e15:
            origin = origin.astype(np.float32).astype(np.float64)
        self._origin = origin
        self.scale = unit_scale(magnitude(some - origin) or magnitude(centers))
        self._fits_single = (
            1e-15 < self.scale < 1e15 and (origin == origin.astype(np.float32)).all()
        )
        self.centers, self.squares = np.zeros((padded(k), n_columns), np.float32), np.empty(k)
        recenter(read_only(centers), origin, self.scale, self.centers, self.squares)
        self.biased_squares = np.full(padded(k), np.inf, np.float32)
        with np.errstate(over="ignore"):
            self.biased_squares[:k] = self.squares + bias * self.scale * self.scale
        self._epsilon = 6e-8 * (4 + math.sqrt(n_columns))

    def moved(self, rows: Array) -> tuple[Array, Array]:
        """Rows in the centres' origin and scale, as float32, and their squared lengths."""
        if rows.dtype != np.float64 and self._fits_single:  # Twice as fast.
            scale: Any = np.float32(self.scale)
            return recentered(rows, self._origin.astype(np.float32), scale, np.float32)
        return recentered(rows, self._origin, self.scale, np.float32)

    def scores(self, rows: Array) -> Scores:
        """For one block of rows. BLAS must be held to one thread."""
        moved, squares = self.moved(rows)
        with np.errstate(over="ignore", invalid="ignore"):
            moved *= -2
            products = moved @ self.centers.T
        return Scores(products, self.biased_squares, squares, self.scale, self._epsilon)

    def blocks(self, n_rows: int) -> list[slice]:
        """Blocks whose scores stay in the processor's cache, if the centres are not too many."""
        block_rows = min(2048, max(256, 2**17 // sum(self.centers.shape)))
        # Many threads on small blocks would queue for the interpreter.
        block_rows *= min(max(n_rows // (64 * block_rows), 1), 4)
        return row_blocks(n_rows, min(block_rows, max(16, _BLOCK_SCORES // len(self.centers))))
