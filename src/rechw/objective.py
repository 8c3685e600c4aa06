"""What a clustering is judged by: the cost of a row, where a centre lies, and which rows count."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from rechw.errors import InputError
from rechw.kernels.objectives import Cosine, SquaredDistance
from rechw.lengths import row_squares, scaled_to_unit
from rechw.result import Array
from rechw.validation import Matrix
from rechw.workers import Workers

# The label of a trimmed row.
OUTLIER = -1


@dataclass(frozen=True)
class Objective:
    """The weighted sum of squared distances to the nearest centres (SSE).

    Every objective labels a prepared row by the nearest centre, and charges `cost_unit` for each
    unit of squared distance to it.

    Attributes:
        trim: The share of the weight, at the costliest rows, that is left out as outliers.
    """

    trim: float = 0.0

    cost_unit: ClassVar[float] = 1.0
    # Whether shifting and scaling all rows alike leaves the best clusters as they are.
    ignores_origin: ClassVar[bool] = True

    def prepare(self, X: Matrix, workers: Workers) -> tuple[Matrix, Array | None]:
        """The rows as they are clustered, and a mask of any that cost 1 at every centre."""
        return X, None

    def counted(self, X: Matrix, weights: Array, workers: Workers) -> tuple[Matrix, Array, float]:
        """The prepared rows, weights without those that no centre affects, and their cost."""
        rows, is_unaffected = self.prepare(X, workers)
        if is_unaffected is None:
            return rows, weights, 0.0
        if not weights[~is_unaffected].any():
            raise InputError("every row of positive weight is all zeros, and has no direction")
        return rows, weights * ~is_unaffected, float(weights[is_unaffected].sum())

    def centers(self, means: Array) -> Array:
        """The best centres for clusters of prepared rows with these means."""
        return means

    def distances(self, euclidean: Array) -> Array:
        """The distances that users see, for Euclidean ones from prepared rows to centres."""
        return euclidean

    def row_costs(self, distances: Array) -> Array:
        """What a unit of weight costs at each of those `distances`."""
        return distances * distances

    def joining_costs(self, squared_distances: Array, ratios: Array, lengths: Array) -> Array:
        """What prepared rows pay to join clusters, given their squared distances to the centres.

        `ratios` are their weights over the masses, and `lengths` are those of the means.
        """
        return SquaredDistance.joining_cost(None, squared_distances, ratios, lengths, 1.0)

    def for_kernels(self, rows: Matrix) -> Any:
        """The `objective` of a partition of these rows."""
        return SquaredDistance()

    def outliers(self, row_costs: Array, weights: Array) -> tuple[Array, float]:
        """The rows to trim, and the highest cost among the others.

        They are the costliest rows whose weights add up to no more than the share `trim`. A row
        that costs nothing is never trimmed.
        """
        if not self.trim:
            return np.empty(0, np.intp), np.inf
        allowed = self.trim * weights.sum() * (1 + 1e-12)  # So that 0.29 of 100 rows is 29.
        # No more rows than this can be trimmed, and so only they need sorting.
        n_sorted = int(min(len(weights) - 1, float(allowed) / float(weights.min())))
        least = np.partition(row_costs, -1 - n_sorted)[-1 - n_sorted]
        rows = np.flatnonzero(row_costs >= least)
        rows = rows[np.argsort(-row_costs[rows], kind="stable")]
        count = int(np.cumsum(weights[rows]).searchsorted(allowed, side="right"))
        count = min(count, n_sorted, int(np.count_nonzero(row_costs[rows])))
        return rows[:count], float(row_costs[rows[count]])

    def capped(self, row_costs: Array, weights: Array) -> Array:
        """The costs, with those of the rows to trim lowered to the highest among the others.

        A rule that favours costly rows uses these, so that it does not favour outliers.
        """
        if not self.trim:
            return row_costs
        return np.minimum(row_costs, self.outliers(row_costs, weights)[1])


@dataclass(frozen=True)
class CosineObjective(Objective):
    """Spherical k-means: the weighted sum of 1 - cos, with centres of unit length."""

    cost_unit: ClassVar[float] = 0.5
    ignores_origin: ClassVar[bool] = False

    def prepare(self, X: Matrix, workers: Workers) -> tuple[Matrix, Array | None]:
        return scaled_to_unit(X, workers)

    def centers(self, means: Array) -> Array:
        centers, is_zero = scaled_to_unit(means, Workers(1))
        if is_zero is not None:
            centers = centers.copy()
            centers[is_zero, 0] = 1  # Rows that cancel out cost the same in every direction.
        return centers

    def distances(self, euclidean: Array) -> Array:
        return euclidean * euclidean / 2

    def row_costs(self, distances: Array) -> Array:
        return distances

    def joining_costs(self, squared_distances: Array, ratios: Array, lengths: Array) -> Array:
        to_means = (1 - lengths) ** 2 + lengths * squared_distances
        return Cosine.joining_cost(None, to_means, ratios, lengths, 1.0)

    def for_kernels(self, rows: Matrix) -> Any:
        return Cosine(np.sqrt(row_squares(rows, rows.dtype.type), dtype=np.float64))


BY_METRIC = {"euclidean": Objective, "cosine": CosineObjective}

SSE = Objective()
