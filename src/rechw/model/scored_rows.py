"""A table's rows under given labels, measured as a fit with either metric measures them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rechw import metrics
from rechw.blas import single_threaded_blas
from rechw.lengths import row_squares
from rechw.metrics.labelled_rows import EPSILON, LabelledRows, squared_errors
from rechw.objective import BY_METRIC, Objective
from rechw.result import Array
from rechw.sphere import KM2_PER_COST, kilometres
from rechw.tables.features import Features
from rechw.validation import Matrix
from rechw.workers import Workers, row_blocks

# Distances that differ by less than this share, on average, were measured in the same way.
_SAME_DISTANCES = 1e-3
# A move must gain this share of what its row saves. Less may be the rounding of a float32 fit.
_LEAST_GAIN = 1e-5


@dataclass(frozen=True, eq=False)
class ScoredRows:
    """`features` with a label for each of their rows. Places have the cosine `metric`."""

    features: Features
    labels: Array
    metric: str

    @property
    def objective(self) -> Objective:
        return BY_METRIC[self.metric]()

    @property
    def clustered(self) -> Matrix:
        """The rows among which distances are Euclidean: scaled and, with cosine, of length 1."""
        return self.features.scaled if self._is_on_sphere else self._prepared[0]

    @property
    def cost(self) -> float:
        """The objective: the SSE, the sum of 1 - cos or, for places, the SSE in km²."""
        labelled, costs = self._labelled, self.objective.row_costs(self._distances)
        return self._cost_scale * labelled.total(costs)

    def has_distances(self, written: Array) -> bool:
        """Whether these, one for each row of the table, are the distances to the centres."""
        measured = kilometres(self._distances) if self._is_on_sphere else self._distances
        differences = np.abs(written[self.features.kept] - measured)
        # Where every row is on its centre, only rounding is left to compare.
        return bool(differences.mean() <= _SAME_DISTANCES * measured.mean() + 1e-12)

    def best_move(self, n_jobs: int | None) -> metrics.Move | None:
        """The move of one row that lowers `cost` most, or None if none does."""
        if self.metric == "cosine":
            return self._best_cosine_move()
        weights = self.features.weights
        return metrics.best_move(self.clustered, self.labels, sample_weight=weights, n_jobs=n_jobs)

    @property
    def _is_on_sphere(self) -> bool:
        return self.features.scaling.method == "sphere"

    @property
    def _cost_scale(self) -> float:
        return (KM2_PER_COST if self._is_on_sphere else 1) / self._labelled.weight_scale

    @cached_property
    def _prepared(self) -> tuple[Matrix, Array | None]:
        rows = self.features.scaled
        rows = rows.astype(np.float64) if self.metric == "cosine" else rows
        return self.objective.prepare(rows, Workers(1))

    @cached_property
    def _labelled(self) -> LabelledRows:
        return LabelledRows(self._prepared[0], self.labels, self.features.weights)

    @cached_property
    def _distances(self) -> Array:
        labelled, is_zero = self._labelled, self._prepared[1]
        centers = self.objective.centers(labelled.means)
        squares = squared_errors(labelled.X, centers, labelled.codes)
        distances = self.objective.distances(np.sqrt(squares))
        return distances if is_zero is None else np.where(is_zero, 1, distances)

    def _best_cosine_move(self) -> metrics.Move | None:
        labelled, objective, is_zero = self._labelled, self.objective, self._prepared[1]
        X, codes, weights, k = labelled.X, labelled.codes, labelled.weights, labelled.k
        centers, lengths = objective.centers(labelled.means), np.sqrt(row_squares(labelled.means))
        masses = np.maximum(labelled.masses, EPSILON * labelled.masses.max())
        # Leaving a cluster is joining it with a negative weight.
        shares = weights / masses[codes]
        savings = objective.joining_costs(2 * self._distances, -shares, lengths[codes])
        gains, targets = np.empty(len(codes)), np.empty_like(codes)
        for block in row_blocks(len(codes), max(2**18 // k, 256)):
            with single_threaded_blas():
                squares = (2 - 2 * (X[block] @ centers.T)).clip(0)
            squares += 4 * EPSILON * X.shape[1]  # So that rounding never looks like a gain.
            costs = objective.joining_costs(squares, weights[block, None] / masses, lengths)
            costs[np.arange(len(costs)), codes[block]] = np.inf
            targets[block], gains[block] = costs.argmin(axis=1), savings[block] - costs.min(axis=1)
        may_move = (gains > _LEAST_GAIN * savings) & (shares < 1)
        may_move &= True if is_zero is None else ~is_zero
        gains = np.where(may_move, gains, 0) * weights * objective.cost_unit * self._cost_scale
        if gains[row := int(gains.argmax())] == 0:
            return None
        source, target = labelled.names[[codes[row], targets[row]]].tolist()
        return metrics.Move(row, source, target, float(gains[row]))
