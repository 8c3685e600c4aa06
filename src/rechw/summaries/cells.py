"""Micro-clusters: the means of small boxes, which stand for many rows of few columns."""

from functools import reduce

import numpy as np

from rechw.kernels.grouping import cut_cells
from rechw.objective import Objective
from rechw.result import Array
from rechw.validation import Matrix, is_sparse, read_only
from rechw.workers import Workers, row_blocks

# With more columns, cells with straight sides grow too large to stand for their rows.
CELL_COLUMNS = 20


def suits_cells(X: Matrix) -> bool:
    return X.shape[1] <= CELL_COLUMNS


class Cells:
    """Micro-clusters, made by cutting the costliest cells in two. Far rows end up on their own."""

    def __init__(
        self, rows: Matrix, weights: Array, objective: Objective, workers: Workers
    ) -> None:
        self._objective, rows = objective, rows.toarray() if is_sparse(rows) else rows
        self._rows, self._weights, self._workers = read_only(rows), read_only(weights), workers
        self.labels = np.zeros(len(rows), np.uint32)
        self.means = rows[:1].astype(np.float64)
        self.masses = np.zeros(1)
        self._costs = np.zeros_like(self.means)  # For each cell and column.
        self._cut(np.array([0]), twins=np.array([0]))

    @property
    def sse(self) -> float:
        """What the summary hides: add it to an SSE over the cells to get one over the rows."""
        return float(self._costs.sum())

    def refine(self, size: int) -> None:
        while (room := size - len(self.means)) > 0:
            costs = np.einsum("ij->i", self._costs)
            if self._objective.trim:
                masses = np.maximum(self.masses, 1e-300)
                costs = masses * self._objective.capped(costs / masses, masses)
            # Halving the cheaper cells would gain little.
            chosen = np.flatnonzero(costs > 0.3 * costs.mean())
            if len(chosen) > room:
                chosen = np.argpartition(costs, -room)[-room:]
            if not len(chosen):
                break
            self._cut(chosen, len(self.means) + np.arange(len(chosen)))
        if not self.masses.all():
            occupied = self.masses > 0
            self.labels = (np.cumsum(occupied) - 1).astype(np.uint32)[self.labels]
            self.means, self.masses = self.means[occupied], self.masses[occupied]
            self._costs = self._costs[occupied]

    def _cut(self, chosen: Array, twins: Array) -> None:
        n_cells, n_columns = self.means.shape
        twin_of = np.arange(n_cells, dtype=np.uint32)
        twin_of[chosen] = twins
        axes = self._costs.argmax(axis=1).astype(np.uint32)
        self.means, self.masses, self._costs = (
            np.concatenate([array, array[chosen[twins >= n_cells]]])
            for array in (self.means, self.masses, self._costs)
        )
        is_new = np.zeros(len(self.means), bool)
        is_new[chosen] = is_new[twins] = True

        def cut(block: slice) -> Array:
            moments = np.zeros((len(self.means), 1 + 2 * n_columns))
            rows, weights, cells = self._rows[block], self._weights[block], self.labels[block]
            cut_cells(rows, weights, cells, axes, twin_of, self.means, is_new, moments)
            return moments

        n_rows = len(self._rows)
        n_blocks = 2 * min(8, n_rows // max(150_000 // (4 + n_columns), 8 * n_cells)) or 1
        blocks = row_blocks(n_rows, -(-n_rows // n_blocks))
        moments = reduce(np.add, self._workers.map(cut, blocks))[is_new]
        first, second = moments[:, 1 : 1 + n_columns], moments[:, 1 + n_columns :]
        shift = first / np.maximum(moments[:, :1], 1e-300)
        costs = second - first * shift
        self.masses[is_new] = moments[:, 0]
        self.means[is_new] += shift
        self._costs[is_new] = np.where(costs > 1e-12 * second, costs, 0)
