"""PNN smoothing (Baldassi 2022), which the Rec-HW paper calls refine."""

import math

import numpy as np

from rechw.kernels.seeds import seed_and_iterate
from rechw.points.base import Points
from rechw.result import Array
from rechw.seeding.pnn import merge
from rechw.seeding.random_rows import random_parts, random_row
from rechw.workers import Workers, row_blocks

# The parts only vote on where the clusters are, so their last sweeps are not worth making.
_TOLERANCE = 1e-2

# Centres beyond this many values are merged as they come, to bound the memory.
_POOL_VALUES = 2**17


def refine(points: Points, k: int, rng: np.random.Generator, workers: Workers) -> Array:
    """Cluster ceil(sqrt(N / 2k)) random parts, and merge all their centres down to k."""
    parts = random_parts(points, math.ceil(math.sqrt(points.n_rows / (2 * k))), k, rng)

    def cluster(job: tuple[Array, Array, Array]) -> tuple[Array, Array]:
        rows, draws, seeds = job
        some = points.take(rows)
        part = some.blank(k)
        seed_and_iterate(part, draws, np.empty(len(rows)), seeds, _TOLERANCE)
        return some.centers(part), part.clusters["mass"][:k].copy()

    seeds = np.repeat([[random_row(points.weights[rows], rng)] for rows in parts], k, axis=1)
    jobs = list(zip(parts, rng.random((len(parts), k - 1, 1)), seeds, strict=True))
    pool: list[tuple[Array, Array]] = []
    for group in row_blocks(len(jobs), max(2, _POOL_VALUES // (k * points.n_columns))):
        centers, masses = zip(*pool, *workers.map(cluster, jobs[group]), strict=True)
        goal = k if group.stop == len(jobs) else 2 * k
        pool = [merge(np.vstack(centers), np.concatenate(masses), goal)]
    return pool[0][0]
