"""Density peaks: rows in dense places that are far from any denser row."""

import numpy as np

from rechw.points.base import Points
from rechw.points.duplicates import distinct_rows
from rechw.points.nearest import center_distances
from rechw.result import Array
from rechw.workers import Workers

# All pairs are compared, so more candidates than this are sampled.
_MAX_CANDIDATES = 2048


def density_peaks(points: Points, k: int, rng: np.random.Generator, workers: Workers) -> Array:
    """The k distinct rows with the largest density times distance to a denser row.

    Density is one over the mean distance to the nearest rows. How many is drawn anew each time,
    up to the size of a mean cluster, so that recombinations differ.
    """
    rows = rng.permutation(distinct_rows(points.rows)[0])[: max(_MAX_CANDIDATES, 2 * k)]
    candidates = points.dense_rows(rows)
    if len(rows) <= k:
        return candidates[np.arange(k) % len(rows)]
    distances = center_distances(points.rows[rows], candidates, workers)
    most = min(max(2, len(rows) // k), len(rows) - 1)
    n_neighbours = int(rng.integers((most + 1) // 2, most, endpoint=True))
    sparsity = np.partition(distances, n_neighbours)[:, : n_neighbours + 1].sum(axis=1)
    rank = np.argsort(np.argsort(sparsity, kind="stable"))
    isolation = distances.min(axis=1, where=rank < rank[:, None], initial=np.inf)
    with np.errstate(divide="ignore", invalid="ignore"):
        return candidates[np.argsort(-isolation / sparsity, kind="stable")[:k]]
