"""Smaller rows with the same best clusters as the caller's."""

import numpy as np

from rechw.objective import Objective
from rechw.points.duplicates import distinct_rows, has_more_distinct_rows_than, seems_repetitive
from rechw.points.frame import Frame
from rechw.points.magnitudes import checked_squaring_scale, unit_scale
from rechw.points.sparse import with_columns
from rechw.result import Array
from rechw.sizes import SizeLimits
from rechw.validation import Matrix, is_sparse, read_only


class Reduction:
    """Prepared rows without what cannot change a clustering, and the way back to them.

    Rows of weight 0 and sparse columns without a value are left out. Equal rows become one if
    that pays, and always if at most k are distinct. Extreme values and weights are scaled.

    Args:
        X, weights: The rows that `objective.prepare` gave, and their weights.
        start: Centres that `inward` must keep whole, if there are any.
        merge_duplicates: False keeps the order of the rows, for methods that depend on it.
        parts_equal_rows: Whether equal rows may need different clusters, so that none is merged.

    Attributes:
        frame: The reduced rows.
        places: The reduced row for each row of positive weight; None if each has its own.
    """

    def __init__(
        self,
        X: Matrix,
        weights: Array,
        objective: Objective,
        k: int = 0,
        start: Array | None = None,
        merge_duplicates: bool = True,
        parts_equal_rows: bool = False,
    ) -> None:
        if not weights.all():
            X, weights = X[weights > 0], weights[weights > 0]
        self._weight_scale = unit_scale(weights.max())
        weights = np.maximum(weights * self._weight_scale, np.finfo(float).tiny)

        self._n_columns, self._columns = X.shape[1], None
        if is_sparse(X):
            is_used = np.zeros(X.shape[1], bool)
            is_used[X.indices] = is_used[0] = True
            if start is not None:
                is_used |= start.any(axis=0)
            if not is_used.all():
                self._columns = np.flatnonzero(is_used)
                X = with_columns(X, is_used)

        self.places: Array | None = None
        # Trimming may part equal rows.
        may_merge = merge_duplicates and not objective.trim and X.shape[0] > 2000
        may_merge = may_merge and seems_repetitive(X)
        if not parts_equal_rows and (may_merge or not has_more_distinct_rows_than(X, k)):
            firsts, places = distinct_rows(X)
            if len(firsts) <= k or (may_merge and len(firsts) < 0.7 * len(places)):
                X, weights, self.places = X[firsts], np.bincount(places, weights), places

        self._scale = checked_squaring_scale(X)
        X = X if self._scale == 1 else X * self._scale
        self.frame = Frame(X if is_sparse(X) else read_only(X), weights, objective)

    def inward(self, centers: Array) -> Array:
        """The caller's centres as float64 centres of the reduced rows."""
        centers = centers if self._columns is None else centers[:, self._columns]
        return np.multiply(centers, self._scale, dtype=np.float64, order="C")

    def outward(self, centers: Array) -> Array:
        """Centres of the reduced rows as the caller's."""
        centers = centers if self._scale == 1 else centers / self._scale
        if self._columns is None:
            return centers
        whole = np.zeros((len(centers), self._n_columns), centers.dtype)
        whole[:, self._columns] = centers
        return whole

    def outward_rows(self, rows: Matrix) -> Matrix:
        """Dense or sparse rows like the frame's points, as the caller's."""
        if not is_sparse(rows):
            return self.outward(self.frame.outward(rows))
        columns = rows.indices if self._columns is None else self._columns[rows.indices]
        shape = rows.shape[0], self._n_columns
        return type(rows)((rows.data / self._scale, columns, rows.indptr), shape)

    def inward_limits(self, limits: SizeLimits) -> SizeLimits:
        return limits.scaled(self._weight_scale)

    def outward_prices(self, prices: Array) -> Array:
        """In the units of the objective, for each unit of weight."""
        return self.frame.objective.cost_unit * prices / self._scale / self._scale

    def outward_weights(self, weights: Array) -> Array:
        return weights / self._weight_scale

    def outward_distance(self, squared_distance: float) -> float:
        """The distance that users see, for a squared one among the reduced rows."""
        return float(self.frame.objective.distances(np.sqrt(squared_distance) / self._scale))

    def outward_cost(self, cost: float) -> float:
        """The objective's value for the caller's rows and weights."""
        cost = self.frame.objective.cost_unit * float(cost)
        return cost / self._scale / self._scale / self._weight_scale
