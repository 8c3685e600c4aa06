"""Density peaks: rows in dense places that are far from any denser row."""

import numpy as np

from rechw.assign import Assigner
from rechw.points.base import Points
from rechw.points.duplicates import distinct_rows
from rechw.result import Array
from rechw.workers import Workers, row_blocks

# All pairs are compared, so more candidates than this are sampled.
_MAX_CANDIDATES = 2048
# In one table of distances, with the rows that it is for.
_TABLE_VALUES = 2**19


def density_peaks(points: Points, k: int, rng: np.random.Generator, workers: Workers) -> Array:
    """The k distinct rows with the largest density times distance to a denser row.

    Density is one over the mean distance to the nearest rows. How many is drawn anew each time,
    up to the size of a mean cluster, so that recombinations differ.
    """
    rows = rng.permutation(distinct_rows(points.rows)[0])[: max(_MAX_CANDIDATES, 2 * k)]
    if len(rows) <= k:
        return points.dense_rows(rows[np.arange(k) % len(rows)])
    candidates = points.take(rows)
    blocks = row_blocks(len(rows), max(16, _TABLE_VALUES // (len(rows) + points.n_columns)))

    def distances(block: slice) -> Array:
        """From a block of the candidates to all of them."""
        some = Assigner(points.dense_rows(rows[block]))
        return np.ascontiguousarray(some.distances(candidates.rows, workers).T)

    most = min(max(2, len(rows) // k), len(rows) - 1)
    n_nearest = 1 + int(rng.integers((most + 1) // 2, most, endpoint=True))  # With the row itself.

    def sparsity_of(block: slice) -> Array:
        nearest = np.partition(distances(block), n_nearest - 1)[:, :n_nearest]
        return np.sort(nearest).sum(axis=1)

    sparsity = np.concatenate(workers.map(sparsity_of, blocks))
    rank = np.argsort(np.argsort(sparsity, kind="stable"))

    def isolation_of(block: slice) -> Array:
        return distances(block).min(axis=1, where=rank < rank[block, None], initial=np.inf)

    isolation = np.concatenate(workers.map(isolation_of, blocks))
    with np.errstate(divide="ignore", invalid="ignore"):
        return points.dense_rows(rows[np.argsort(-isolation / sparsity, kind="stable")[:k]])
