"""A bounded set of weighted rows that stands for all the rows that it has been given."""

import sys
from collections.abc import Iterable

import numpy as np

from rechw.objective import Objective
from rechw.points.reduction import Reduction
from rechw.result import Array
from rechw.summaries import summarize
from rechw.summaries.sample import Thinning
from rechw.validation import Matrix, is_sparse
from rechw.workers import Workers

# More than a sample in memory has, as there is little or no descent on all rows to follow.
ROWS_PER_CLUSTER = {"fast": 100, "normal": 400, "high": 1000}


def summary_size(k: int, effort: str, most_rows: int) -> int:
    """How many rows a summary for k clusters aims for. `most_rows` is what memory allows."""
    return max(min(ROWS_PER_CLUSTER[effort] * max(k, 25), most_rows), 16 * k)


class Summary:
    """Holds up to twice `size` rows, and then shrinks to `size`.

    From then on it samples the rows that are added as thinly as it has thinned the earlier ones, so
    it shrinks again only when a steady stream has doubled.
    """

    def __init__(self, objective: Objective, size: int, rng: np.random.Generator) -> None:
        self.objective, self.size, self._rng = objective, size, rng
        self._parts: list[tuple[Matrix, Array]] = []
        self._n_held = 0
        self._thinning: Thinning | None = None

    def add(self, rows: Matrix, weights: Array, workers: Workers) -> None:
        """Take in prepared rows of positive weight. The caller may change them afterwards."""
        if self._thinning:
            rows, weights = self._thinning(rows, weights, self._rng, workers)
        elif len(weights) > 2 * self.size:
            rows, weights = self._shrunk(rows, weights, workers)
        else:
            rows, weights = rows.copy(), weights.copy()
        if len(weights) and self._hold([(rows, weights)], workers):
            self._thinning = Thinning(*self._parts[0], self.size, self._rng, workers)

    def merge(self, others: Iterable["Summary"], workers: Workers) -> None:
        """Take in all that other summaries stand for."""
        self._hold([part for other in others for part in other._parts], workers)

    def table(self) -> tuple[Matrix, Array]:
        """The rows, which are sparse if any given ones were, and their weights."""
        rows, weights = zip(*self._parts, strict=True)
        if any(map(is_sparse, rows)):
            sparse = sys.modules["scipy.sparse"]
            return sparse.vstack(list(map(sparse.csr_array, rows))), np.concatenate(weights)
        return np.concatenate(rows), np.concatenate(weights)

    def _hold(self, parts: list[tuple[Matrix, Array]], workers: Workers) -> bool:
        """Returns whether it had to shrink."""
        self._parts += parts
        self._n_held += sum(len(weights) for _, weights in parts)
        if self._n_held <= 2 * self.size:
            return False
        self._parts = [self._shrunk(*self.table(), workers)]
        self._n_held = len(self._parts[0][1])
        return True

    def _shrunk(self, rows: Matrix, weights: Array, workers: Workers) -> tuple[Matrix, Array]:
        reduction = Reduction(rows, weights, self.objective)
        few = summarize(reduction.frame.points, self.size, self._rng, workers)
        return reduction.outward_rows(few.rows), reduction.outward_weights(few.weights)
