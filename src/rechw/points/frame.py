"""The shift and the scale that keep floating-point arithmetic on the rows safe."""

from typing import Any

import numpy as np

from rechw.limits import memory_limit, require_memory
from rechw.points.base import Points
from rechw.points.dense import DensePoints
from rechw.points.nearest import safe_scale
from rechw.points.products import recentered, unit_scale
from rechw.points.sparse import SparsePoints
from rechw.result import Array
from rechw.validation import Matrix, is_sparse


def as_points(rows: Matrix, weights: Array, origin: Array | float = 0.0) -> Points:
    return (SparsePoints if is_sparse(rows) else DensePoints)(rows, weights, origin)


def sample_mean_and_spread(rows: Array) -> tuple[Array, float]:
    """The mean of a few rows spread over the table, and their mean squared distance to it."""
    some = rows[:: -(-len(rows) // 64)].astype(np.float64)
    mean = some.sum(axis=0) / len(some)
    some -= mean
    return mean, float(np.einsum("ij,ij->", some, some)) / len(some)


def magnitude(values: Array) -> float:
    return float(max(values.max(initial=0), -values.min(initial=0)))


def in_searchable_range(X: Matrix) -> tuple[Matrix, float]:
    """Rows whose squared distances neither overflow nor vanish, and the scale that made them so."""
    largest = magnitude(X.data if is_sparse(X) else X)
    scale = safe_scale(largest)
    if is_sparse(X):
        return X if scale == 1 else X * scale, scale
    # Scaling float32 would not do: beside one huge value, the squares of the others would vanish.
    fits = X.dtype == np.float64 or largest == 0 or 2.0**-30 < largest < 2.0**40
    if fits and scale == 1:
        return X, scale
    return _moved(X, np.zeros(X.shape[1]), scale, np.dtype(np.float64)), scale


class Frame:
    """The rows as the search sees them, and the way back to the caller's units.

    Ordinary data is used as it is, without a copy.
    """

    def __init__(self, X: Matrix, weights: Array) -> None:
        self._X = X
        rows, self._scale = in_searchable_range(X)
        self._weight_scale = unit_scale(weights.max())
        origin: Any = 0.0
        if not is_sparse(X):
            mean, spread = sample_mean_and_spread(rows)
            # So far from the origin, centres would be rounded by more than a close call's margin.
            if mean @ mean > (1e3 if rows.dtype == np.float32 else 1e6) * spread > 0:
                origin = mean.astype(rows.dtype).astype(np.float64)
                rows = _moved(rows, origin, 1.0, rows.dtype)
        # A weight is kept within what float32 masses can tell from zero.
        self.points = as_points(rows, np.maximum(weights * self._weight_scale, 1e-30), origin)

    def points_for(self, centers: Array, masses: Array, sse: float) -> Points:
        """The points, or a float64 copy if these clusters are too tight for float32.

        That is so for groups far apart, as no shift brings them all near the origin.
        """
        points = self.points
        if points.precision != np.float32 or sse == 0:
            return points
        is_far = np.einsum("ij,ij->i", centers, centers) > 1e6 * sse / masses.sum()
        # A few outliers are not worth a copy of the rows.
        if masses[is_far].sum() < 0.01 * masses.sum() or memory_limit() < 4 * points.rows.nbytes:
            return points
        # From the caller's rows, as a shift in float32 rounds those that it takes far away.
        origin = np.full(points.n_columns, points.origin)
        rows = _moved(self._X, origin, 1.0, np.dtype(np.float64))
        return DensePoints(rows, points.weights, points.origin)

    def inward(self, centers: Array) -> Array:
        return centers.astype(np.float64) * self._scale - self.points.origin

    def outward(self, centers: Array) -> Array:
        return ((centers + self.points.origin) / self._scale).astype(self._X.dtype)

    def outward_masses(self, masses: Array) -> Array:
        return masses / self._weight_scale

    def outward_sse(self, sse: float) -> float:
        return float(sse) / self._scale / self._scale / self._weight_scale


def _moved(X: Array, origin: Array, scale: float, dtype: np.dtype) -> Array:
    require_memory(X.nbytes + X.size * dtype.itemsize, "Centring and scaling the data")
    return recentered(X, origin, scale, dtype.type)[0]
