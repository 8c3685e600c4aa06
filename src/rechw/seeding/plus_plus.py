"""k-means++: each next seed is the best of a few rows drawn in proportion to squared distance."""

import math

import numpy as np

from rechw.kernels.seeds import adopt, extend_seeds
from rechw.points.base import CALL_WORK, Points
from rechw.result import Array
from rechw.seeding.random_rows import drawn_row
from rechw.workers import Workers, row_blocks


def candidate_count(k: int) -> int:
    """The usual number of candidates for each of k seeds."""
    return 2 + int(math.log(k))


def plus_plus(
    points: Points,
    k: int,
    rng: np.random.Generator,
    workers: Workers,
    n_candidates: int | None = None,
) -> Array:
    """(k, D) seeds, each the best of `n_candidates` rows."""
    return points.dense_rows(plus_plus_rows(points, k, rng, workers, n_candidates))


def plus_plus_rows(
    points: Points, k: int, rng: np.random.Generator, workers: Workers, n_candidates: int | None
) -> Array:
    """(k,) the row numbers of those seeds."""
    n_candidates = n_candidates or candidate_count(k)
    bench = points.blank(n_candidates)
    bench.row_costs.fill(np.inf)
    cumulative, candidates = np.empty(points.n_rows), np.empty(n_candidates, np.int64)
    seeds = np.full(k, drawn_row(points.weights, rng.random()), np.int64)
    adopt(bench, seeds[0], cumulative)
    for turns in row_blocks(k - 1, int(CALL_WORK / points.pass_work(n_candidates))):
        workers.checkpoint()
        draws = rng.random((turns.stop - turns.start, n_candidates))
        extend_seeds(bench, draws, cumulative, candidates, seeds[1:][turns])
    return seeds
