"""The shift and the scale that keep floating-point arithmetic on the rows safe."""

from typing import Any

import numpy as np

from rechw.points.base import Points
from rechw.points.dense import DensePoints
from rechw.points.nearest import SAFE_MAGNITUDES
from rechw.points.products import recentered, unit_scale
from rechw.points.sparse import SparsePoints
from rechw.result import Array
from rechw.validation import Matrix, is_sparse, require_memory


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


class Frame:
    """The rows as the search sees them, and the way back to the caller's units.

    Ordinary data is used as it is, without a copy.
    """

    def __init__(self, X: Matrix, weights: Array) -> None:
        single = X.dtype == np.float32
        low, high = (2.0**-20, 2.0**30) if single and not is_sparse(X) else SAFE_MAGNITUDES
        largest = magnitude(X.data if is_sparse(X) else X)
        self._scale = 1.0 if low < largest < high else unit_scale(largest)
        self._weight_scale = unit_scale(weights.max())
        origin: Any = 0.0
        if is_sparse(X):
            rows = X if self._scale == 1 else X * self._scale
        else:
            rows = X if self._scale == 1 else _moved(X, np.zeros(X.shape[1]), self._scale)
            mean, spread = sample_mean_and_spread(rows)
            # So far from the origin, centres would be rounded by more than a close call's margin.
            if mean @ mean > (1e3 if single else 1e6) * spread > 0:
                origin = mean.astype(X.dtype).astype(np.float64)
                rows = _moved(rows, origin, 1.0)
        # A weight is kept within what float32 masses can tell from zero.
        self.points = as_points(rows, np.maximum(weights * self._weight_scale, 1e-30), origin)

    def inward(self, centers: Array) -> Array:
        return centers.astype(np.float64) * self._scale - self.points.origin

    def outward(self, centers: Array) -> Array:
        return ((centers + self.points.origin) / self._scale).astype(self.points.rows.dtype)

    def outward_masses(self, masses: Array) -> Array:
        return masses / self._weight_scale

    def outward_sse(self, sse: float) -> float:
        return float(sse) / self._scale / self._scale / self._weight_scale


def _moved(X: Array, origin: Array, scale: float) -> Array:
    require_memory(2 * X.nbytes, "Centring and scaling the data")
    return recentered(X, origin, scale, X.dtype.type)[0]
