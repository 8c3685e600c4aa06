"""PNN smoothing (Baldassi 2022), which the Rec-HW paper calls refine."""

import math

import numpy as np

from rechw.kernels.seeds import seed_and_iterate
from rechw.local import LocalSearch
from rechw.local.stopping import Stopping
from rechw.points.base import CALL_WORK, Points
from rechw.result import Array
from rechw.seeding.plus_plus import plus_plus
from rechw.seeding.pnn import merged_centers
from rechw.seeding.random_rows import drawn_row, random_parts
from rechw.workers import Workers, row_blocks

# The parts only vote on where the clusters are, so their last sweeps are not worth making.
_TOLERANCE = 1e-2

# Centres beyond this many values are merged as they come, to bound the memory.
_POOL_VALUES = 2**17


def refine(points: Points, k: int, rng: np.random.Generator, workers: Workers) -> Array:
    """Cluster ceil(sqrt(N / 2k)) random parts, and merge all their centres down to k."""
    parts = random_parts(points, math.ceil(math.sqrt(points.n_rows / (2 * k))), k, rng)
    fits_one_call = points.pass_work(k) / len(parts) <= CALL_WORK / 8
    cluster = _cluster_at_once if fits_one_call else _cluster_in_steps
    jobs = list(zip(parts, rng.random((len(parts), k)), strict=True))
    pool: list[tuple[Array, Array]] = []
    for group in row_blocks(len(jobs), max(2, _POOL_VALUES // (k * points.n_columns))):
        found = workers.map(lambda job: cluster(points.take(job[0]), job[1], workers), jobs[group])
        centers, masses = zip(*pool, *found, strict=True)
        goal = k if group.stop == len(jobs) else 2 * k
        pool = [merged_centers(np.vstack(centers), np.concatenate(masses), goal)]
    return pool[0][0]


def _cluster_at_once(points: Points, draws: Array, _: Workers) -> tuple[Array, Array]:
    """The centres and masses from k-means++ and Lloyd, given a uniform number for each seed."""
    k, part = len(draws), points.blank(len(draws))
    seeds = np.full(k, drawn_row(points.weights, draws[0]))
    seed_and_iterate(part, draws[1:].reshape(-1, 1), np.empty(points.n_rows), seeds, _TOLERANCE)
    return points.means(part), part.clusters["mass"][:k].copy()


def _cluster_in_steps(points: Points, draws: Array, workers: Workers) -> tuple[Array, Array]:
    """Like `_cluster_at_once`, in kernel calls that are short enough to interrupt."""
    rng = np.random.default_rng(draws[:1].view(np.uint64))
    seeds = plus_plus(points, len(draws), rng, workers, n_candidates=1)
    solution = LocalSearch("lloyd", Stopping(tol=_TOLERANCE))(points, seeds, workers)
    return solution.centers, np.bincount(solution.labels, points.weights)
