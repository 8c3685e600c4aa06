"""Maximin (md-k-means): a random row, then always the row farthest from the seeds so far."""

import numpy as np

from rechw.kernels.seeds import adopt
from rechw.points.base import Points
from rechw.result import Array
from rechw.seeding.random_rows import drawn_row
from rechw.workers import Workers


def maximin(points: Points, k: int, rng: np.random.Generator, workers: Workers) -> Array:
    bench, cumulative = points.blank(1), np.empty(points.n_rows)
    bench.row_costs.fill(np.inf)
    seeds = [drawn_row(points.weights, rng.random())]
    while len(seeds) < k:
        workers.checkpoint()
        adopt(bench, seeds[-1], cumulative)
        seeds.append(int(bench.row_costs.argmax()))
    return points.dense_rows(np.array(seeds))
