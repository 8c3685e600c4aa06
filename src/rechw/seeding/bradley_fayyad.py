"""The refinement of Bradley and Fayyad (1998)."""

import numpy as np

from rechw.local import LocalSearch
from rechw.points.base import Points
from rechw.points.dense import DensePoints
from rechw.result import Array
from rechw.seeding.random_rows import random_parts, random_rows
from rechw.streams import streams
from rechw.workers import Workers

_N_PARTS = 10
_lloyd = LocalSearch("lloyd")


def bradley_fayyad(points: Points, k: int, rng: np.random.Generator, workers: Workers) -> Array:
    """Cluster random parts, then cluster their pooled centres from each, and keep the best."""
    parts = random_parts(points, _N_PARTS, k, rng)

    def cluster(job: tuple[Array, np.random.Generator]) -> Array:
        part = points.take(job[0])
        return _lloyd(part, random_rows(part, k, job[1], workers), workers).centers

    starts = workers.map(cluster, zip(parts, streams(rng, len(parts)), strict=True))
    pool = DensePoints(np.vstack(starts), np.ones(k * len(starts)))
    solutions = workers.map(lambda start: _lloyd(pool, start, workers), starts)
    return min(solutions, key=lambda solution: solution.cost).centers
