"""A few weighted rows that stand for many."""

from functools import reduce

import numpy as np

from rechw.kernels.grouping import cut_cells
from rechw.points.nearest import nearest
from rechw.result import Array
from rechw.validation import Matrix, is_sparse, read_only
from rechw.workers import Workers, row_blocks

# With more columns, cells with straight sides grow too large to stand for their rows.
CELL_COLUMNS = 20


def suits_cells(X: Matrix) -> bool:
    return X.shape[1] <= CELL_COLUMNS and not is_sparse(X)


def summarize(
    X: Matrix, weights: Array, size: int, rng: np.random.Generator
) -> tuple[Matrix, Array]:
    """At most `size` rows and their weights: micro-clusters for few columns, else a sample."""
    if not weights.all():
        X, weights = X[weights > 0], weights[weights > 0]
    if X.shape[0] <= size:
        return X, weights
    with Workers(1) as workers:
        if suits_cells(X):
            cells = Cells(X, weights, workers)
            cells.refine(size)
            return cells.means.astype(X.dtype), cells.masses
        chosen, weights = importance_sample(X, weights, size, rng, workers)
    return X[chosen], weights


class Cells:
    """Micro-clusters, made by cutting the costliest cells in two. Outliers end up on their own."""

    def __init__(self, rows: Array, weights: Array, workers: Workers) -> None:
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


def importance_sample(
    X: Matrix, weights: Array, size: int, rng: np.random.Generator, workers: Workers
) -> tuple[Array, Array]:
    """Row numbers and weights whose SSE estimates that of all rows, for any centres.

    A uniform sample misses rare far rows, and they can hold most of the SSE. So half of a row's
    chance comes from its squared distance to a few rough centres.
    """
    rough = X[rng.integers(X.shape[0], size=8)]
    labels, distances = nearest(X, rough.toarray() if is_sparse(X) else rough, workers)
    costs = weights * distances
    chances = weights / weights.sum()
    if 0 < costs.sum() < np.inf:
        chances += costs / costs.sum()
    chances *= size / chances.sum()
    for _ in range(4):
        certain = chances >= 1
        chances[certain] = 1
        chances[~certain] *= (size - certain.sum()) / max(chances[~certain].sum(), 1e-300)
    np.minimum(chances, 1, out=chances)
    # Even steps through each rough cluster in turn vary less than independent draws.
    order = rng.permutation(len(labels))
    order = order[np.argsort(labels[order].astype(np.uint8), kind="stable")]
    steps = np.floor(np.cumsum(chances[order]) + rng.random())
    chosen = np.sort(order[np.diff(steps, prepend=0) > 0][:size])
    return chosen, weights[chosen] / chances[chosen]
