"""A weighted sample of the rows."""

import numpy as np

from rechw.assign import Assigner
from rechw.points.base import Points
from rechw.result import Array
from rechw.workers import Workers


def even_sample(points: Points, size: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """Row numbers, drawn by weight, and equal weights for them. A heavy row may come twice."""
    order = rng.permutation(points.n_rows)
    totals = np.cumsum(points.weights[order])
    step = totals[-1] / size
    places = totals[:-1].searchsorted((np.arange(size) + rng.random()) * step)
    return np.sort(order[places]), np.full(size, step)


def importance_sample(
    points: Points, size: int, rng: np.random.Generator, workers: Workers
) -> tuple[Array, Array]:
    """Row numbers and weights whose SSE estimates that of all rows, for any centres.

    A uniform sample misses rare far rows, and they can hold most of the SSE. So half of a row's
    chance comes from its squared distance to a few rough centres.
    """
    weights, objective = points.weights, points.objective
    rough = points.dense_rows(rng.integers(points.n_rows, size=8))
    labels, distances = Assigner(rough).nearest(points.rows, workers)
    costs = weights * objective.capped(distances, weights)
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
