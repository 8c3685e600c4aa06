"""PNN smoothing (Baldassi 2022), which the Rec-HW paper calls refine."""

import math

import numpy as np

from rechw.local import LocalSearch
from rechw.local.descent import Stopping
from rechw.points.base import Points
from rechw.result import Array
from rechw.seeding.plus_plus import plus_plus
from rechw.seeding.pnn import merge
from rechw.seeding.random_rows import random_parts
from rechw.workers import Workers, row_blocks

# The parts only vote on where the clusters are, so their last sweeps are not worth making.
_lloyd = LocalSearch("lloyd", Stopping(tol=1e-2))

# Centres beyond this many values are merged as they come, to bound the memory.
_POOL_VALUES = 2**18


def refine(points: Points, k: int, rng: np.random.Generator, workers: Workers) -> Array:
    """Cluster ceil(sqrt(N / 2k)) random parts, and merge all their centres down to k."""
    parts = random_parts(points, math.ceil(math.sqrt(points.n_rows / (2 * k))), k, rng)

    def cluster(job: tuple[Array, np.random.Generator]) -> tuple[Array, Array]:
        part = points.take(job[0])
        solution = _lloyd(part, plus_plus(part, k, job[1], workers, n_candidates=1), workers)
        return solution.centers, solution.masses

    jobs = list(zip(parts, rng.spawn(len(parts)), strict=True))
    pool: list[tuple[Array, Array]] = []
    for group in row_blocks(len(jobs), max(2, _POOL_VALUES // (k * points.n_columns))):
        centers, masses = zip(*pool, *workers.map(cluster, jobs[group]), strict=True)
        goal = k if group.stop == len(jobs) else 2 * k
        pool = [merge(np.vstack(centers), np.concatenate(masses), goal)]
    return pool[0][0]
