"""The origin and the precision in which rows are searched."""

import numpy as np

from rechw.limits import memory_limit, require_memory
from rechw.objective import SSE, Objective
from rechw.points.base import Points
from rechw.points.dense import DensePoints
from rechw.points.magnitudes import magnitude, recentered, sample_mean_and_spread
from rechw.points.sparse import SparsePoints
from rechw.result import Array
from rechw.validation import Matrix, is_compact, is_sparse, result_dtype

# With the heaviest weight near 1, the inverse of a lighter mass would overflow float32.
LEAST_SINGLE_WEIGHT = 1e-30
# The square of a lighter mass, times a small value's, would underflow float64.
_LEAST_WEIGHT = 1e-60


def as_points(rows: Matrix, weights: Array, objective: Objective = SSE) -> Points:
    return (SparsePoints if is_sparse(rows) else DensePoints)(rows, weights, objective)


class Frame:
    """Reduced rows as the search sees them, and the way back. Ordinary rows are not copied.

    Attributes:
        rows, weights: As they were given.
        origin: What was subtracted from the rows.
        points: For the search.
        center_dtype: Of the centres that `outward` gives.
    """

    def __init__(self, rows: Matrix, weights: Array, objective: Objective) -> None:
        self.rows, self.weights, self.objective = rows, weights, objective
        self.origin, self.center_dtype = np.zeros(rows.shape[1]), result_dtype(rows)
        if not is_sparse(rows):
            own = np.dtype(np.float32) if is_compact(rows) else rows.dtype
            dtype = own if _fits_precision(rows, weights) else np.dtype(np.float64)
            mean, spread = sample_mean_and_spread(rows)
            # So far from the origin, centres would be rounded by more than a close call's margin.
            is_far = np.square(mean).sum() > (1e3 if dtype == np.float32 else 1e6) * spread > 0
            if is_far and objective.ignores_origin:
                self.origin = mean.astype(dtype).astype(np.float64)
            if self.origin.any() or dtype != own:
                rows = self._moved(dtype)
        if weights.min() < _LEAST_WEIGHT:
            weights = np.maximum(weights, _LEAST_WEIGHT)
        self.points = as_points(rows, weights, objective)

    def points_for(self, centers: Array, labels: Array, cost: float) -> Points:
        """The points, or a float64 copy if these clusters are too tight for float32.

        That is so for groups far apart, as no shift brings them all near the origin.
        """
        points, weights = self.points, self.points.weights
        if points.precision != np.float32 or cost == 0:
            return points
        is_far = np.einsum("ij,ij->i", centers, centers) > 1e6 * cost / weights.sum()
        # A few outliers are not worth a copy of the rows.
        if not is_far.any() or weights[is_far[labels]].sum() < 0.01 * weights.sum():
            return points
        if memory_limit() < 4 * points.rows.nbytes:
            return points
        return DensePoints(self._moved(np.dtype(np.float64)), weights, self.objective)

    def inward(self, centers: Array) -> Array:
        return centers - self.origin

    def outward(self, centers: Array) -> Array:
        """Centres for the given rows."""
        centers = centers + self.origin if self.origin.any() else centers
        return centers.astype(self.center_dtype, copy=False)

    def _moved(self, dtype: np.dtype) -> Array:
        require_memory(self.rows.nbytes + self.rows.size * dtype.itemsize, "Centring the data")
        return recentered(self.rows, self.origin, 1.0, dtype.type)[0]


def _fits_precision(rows: Array, weights: Array) -> bool:
    """Scaling float32 would not do: beside one huge value, the others' squares would vanish."""
    if rows.dtype == np.float64:
        return True
    largest = 1.0 if is_compact(rows) else magnitude(rows)
    return (largest == 0 or 2.0**-30 < largest < 2.0**40) and weights.min() > LEAST_SINGLE_WEIGHT
