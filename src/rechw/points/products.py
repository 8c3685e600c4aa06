"""Distances to many wide centres, proposed by float32 matrix products over blocks of rows."""

import math
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from rechw._numba.simd import padded
from rechw.kernels.assignment import recenter
from rechw.kernels.partition import Partition
from rechw.kernels.shortlists import draw_up_shortlists
from rechw.points.base import Points
from rechw.result import Array
from rechw.validation import read_only
from rechw.workers import Workers, row_blocks, single_threaded_blas

SHORTLIST_LENGTH = 8


def recentered(rows: Array, origin: Array, scale: float, dtype: type) -> tuple[Array, Array]:
    """`(rows - origin) * scale` as `dtype`, and the squared length of each such row."""
    out: Array = np.empty(rows.shape, dtype)
    squares = np.empty(len(rows))
    recenter(read_only(rows), origin, scale, out, squares)
    return out, squares


def unit_scale(magnitude: float) -> float:
    """The power of two that brings a magnitude near 1. Multiplying by it rounds nothing."""
    return math.ldexp(1.0, min(1000, -math.frexp(magnitude)[1]))


class Products:
    """Centres, moved to the origin and scaled so that float32 neither cancels nor overflows."""

    def __init__(self, centers: Array) -> None:
        k, n_columns = centers.shape
        # The median is not dragged away from the bulk by a centre on an outlier.
        some = centers[:: -(-k // 7)]
        self._origin = np.sort(some, axis=0)[len(some) // 2]
        if 1e-15 < np.abs(self._origin).max() < 1e15:
            self._origin = self._origin.astype(np.float32).astype(np.float64)
        self._scale: Any = unit_scale(np.abs(some - self._origin).max() or np.abs(centers).max())
        moved, squares = recentered(centers, self._origin, self._scale, np.float32)
        self._factors = np.zeros((padded(k), n_columns), np.float32)
        self.center_squares = np.full(padded(k), np.inf, np.float32)
        with np.errstate(over="ignore"):
            np.multiply(moved, -2, out=self._factors[:k])
            self.center_squares[:k] = squares
        self.epsilon = 6e-8 * (4 + math.sqrt(n_columns))

    def for_blocks(
        self,
        rows: Array,
        use: Callable[[slice, Array, Array], None],
        workers: Workers,
        deadline: float = np.inf,
    ) -> bool:
        """Call `use(block, -2 x.c, |x|^2)` for each block of rows. Returns whether all were."""

        origin, scale = self._origin, self._scale
        if (
            rows.dtype == np.float32
            and 1e-15 < scale < 1e15
            and (origin == origin.astype(np.float32)).all()
        ):
            origin, scale = origin.astype(np.float32), np.float32(scale)  # Twice as fast.

        def multiply(block: slice) -> bool:
            if time.perf_counter() > deadline:
                return False
            moved, squares = recentered(rows[block], origin, scale, np.float32)
            with np.errstate(over="ignore", invalid="ignore"):
                use(block, moved @ self._factors.T, squares)
            return True

        block_rows = min(2048, max(256, 2**17 // sum(self._factors.shape)))
        # Many threads on small blocks would queue for the interpreter.
        block_rows *= min(max(len(rows) // (64 * block_rows), 1), 4)
        with single_threaded_blas():
            return all(workers.map(multiply, row_blocks(len(rows), block_rows)))


def shortlists_of(
    points: Points, part: Partition, deadline: float, workers: Workers
) -> Array | None:
    """Each row's own cluster and those cheapest for it to join; None if the deadline came first."""
    centers = points.centers(part)
    products = Products(centers)
    lightness = np.nan_to_num(part.lightness).astype(np.float32)
    shortlists = np.empty((points.n_rows, SHORTLIST_LENGTH), np.uint32)
    shortlists[:, 0] = part.labels

    def draw_up(block: slice, crosses: Array, squares: Array) -> None:
        draw_up_shortlists(
            points.rows[block],
            centers,
            crosses,
            products.center_squares,
            squares,
            products.epsilon,
            points.weights[block],
            lightness,
            shortlists[block],
        )

    return shortlists if products.for_blocks(points.rows, draw_up, workers, deadline) else None
