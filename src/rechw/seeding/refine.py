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
from rechw.workers import Workers

# The parts only vote on where the clusters are, so their last sweeps are not worth making.
_lloyd = LocalSearch("lloyd", Stopping(tol=1e-2))


def refine(points: Points, k: int, rng: np.random.Generator, workers: Workers) -> Array:
    """Cluster ceil(sqrt(N / 2k)) random parts, and merge all their centres down to k."""
    parts = random_parts(points, math.ceil(math.sqrt(points.n_rows / (2 * k))), k, rng)

    def cluster(job: tuple[Array, np.random.Generator]) -> tuple[Array, Array]:
        part = points.take(job[0])
        solution = _lloyd(part, plus_plus(part, k, job[1], workers, n_candidates=1), workers)
        return solution.centers, solution.masses

    jobs = zip(parts, rng.spawn(len(parts)), strict=True)
    centers, masses = zip(*workers.map(cluster, jobs), strict=True)
    return merge(np.vstack(centers), np.concatenate(masses), k)[0]
