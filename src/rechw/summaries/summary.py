"""A bounded set of weighted rows that stands for all the rows that it has been given."""

import sys
from collections.abc import Iterable

import numpy as np

from rechw.objective import Objective
from rechw.points.reduction import Reduction
from rechw.result import Array
from rechw.summaries import summarize
from rechw.summaries.cells import CELL_COLUMNS
from rechw.summaries.sample import Thinning
from rechw.validation import Matrix, is_sparse
from rechw.workers import Workers

WeightedRows = tuple[Matrix, Array]

# More than a sample in memory has, as there is little or no descent on all rows to follow.
ROWS_PER_CLUSTER = {"fast": 100, "normal": 400, "high": 1000}
# Small batches wait until they have this many values, which shares the cost of each call.
_WAITING_VALUES = 2**17
# With more columns, micro-clusters of micro-clusters pull far rows inward at each shrinking.
_REPEATED_CELL_COLUMNS = 8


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
        self._held: list[WeightedRows] = []
        self._waiting: list[WeightedRows] = []
        self._n_held_rows = self._n_waiting_values = 0
        self._thinning: Thinning | None = None

    def add(self, rows: Matrix, weights: Array, workers: Workers) -> None:
        """Take in prepared rows of positive weight. They are not copied, and must not change."""
        if self._thinning:
            self._waiting.append((rows, weights))
            self._n_waiting_values += rows.size + 4 * len(weights)
            if self._n_waiting_values < _WAITING_VALUES:
                return
            rows, weights = self._thinning(*_joined(self._waiting), self._rng, workers)
            self._waiting, self._n_waiting_values = [], 0
        elif len(weights) > 2 * self.size:
            rows, weights = self._shrunk(rows, weights, CELL_COLUMNS, workers)
        if len(weights) and self._hold([(rows, weights)], workers):
            self._thinning = Thinning(*self._held[0], self.size, self._rng, workers)

    def merge(self, others: Iterable["Summary"], workers: Workers) -> None:
        """Take in all that other summaries stand for."""
        self._hold([other.table() for other in others], workers)

    def table(self) -> WeightedRows:
        """The rows, which are sparse if any given ones were, and their weights."""
        return _joined(self._held + self._waiting)

    def _hold(self, parts: list[WeightedRows], workers: Workers) -> bool:
        """Returns whether it had to shrink."""
        self._held += parts
        self._n_held_rows += sum(len(weights) for _, weights in parts)
        if self._n_held_rows <= 2 * self.size:
            return False
        self._held = [self._shrunk(*_joined(self._held), _REPEATED_CELL_COLUMNS, workers)]
        self._n_held_rows = len(self._held[0][1])
        return True

    def _shrunk(
        self, rows: Matrix, weights: Array, cell_columns: int, workers: Workers
    ) -> WeightedRows:
        reduction = Reduction(rows, weights, self.objective)
        few = summarize(reduction.frame.points, self.size, self._rng, workers, cell_columns)
        return reduction.outward_rows(few.rows), reduction.outward_weights(few.weights)


def _joined(parts: list[WeightedRows]) -> WeightedRows:
    if len(parts) == 1:
        return parts[0]
    rows, weights = zip(*parts, strict=True)
    if any(map(is_sparse, rows)):
        sparse = sys.modules["scipy.sparse"]
        return sparse.vstack(list(map(sparse.csr_array, rows))), np.concatenate(weights)
    return np.concatenate(rows), np.concatenate(weights)
