"""A weighted sample of the rows."""

from functools import cached_property
from typing import Any

import numpy as np

from rechw.assign import Assigner
from rechw.points.base import Points
from rechw.points.membership import cluster_order
from rechw.result import Array
from rechw.validation import Matrix, is_sparse
from rechw.workers import Workers

_N_ROUGH_CENTERS = 8


def even_sample(
    points: Points, size: int, rng: np.random.Generator, labels: Array | None = None
) -> tuple[Array, Array]:
    """Row numbers, drawn by weight, and equal weights for them. A heavy row may come twice.

    With `labels`, each cluster gets its exact share of the sample, to within one row.
    """
    order = rng.permutation(points.n_rows)
    if labels is not None:
        order = order[cluster_order(labels[order], labels.max())]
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
    rough = points.dense_rows(rng.integers(points.n_rows, size=_N_ROUGH_CENTERS))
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
    chosen = _drawn(chances, labels, rng)[:size]
    return chosen, weights[chosen] / chances[chosen]


def _drawn(chances: Array, rough_labels: Array, rng: np.random.Generator) -> Array:
    """Row numbers in order, each drawn with its chance."""
    # Even steps through each rough cluster in turn vary less than independent draws.
    order = rng.permutation(len(chances))
    order = order[np.argsort(rough_labels[order].astype(np.uint8), kind="stable")]
    steps = np.floor(np.cumsum(chances[order]) + rng.random())
    return np.sort(order[steps > np.concatenate([[0], steps[:-1]])])


class Thinning:
    """Samples later rows at the rates at which `importance_sample` draws `size` of these."""

    def __init__(
        self, rows: Matrix, weights: Array, size: int, rng: np.random.Generator, workers: Workers
    ) -> None:
        self._rough = rows[rng.choice(len(weights), _N_ROUGH_CENTERS, p=weights / weights.sum())]
        with np.errstate(over="ignore"):
            cost = float((weights * self._assigner.nearest(rows, workers)[1]).sum())
        self._weight_step, self._cost_step = 2 * weights.sum() / size, 2 * cost / size

    def __call__(
        self, rows: Matrix, weights: Array, rng: np.random.Generator, workers: Workers
    ) -> tuple[Matrix, Array]:
        """A copy of the rows that are drawn, and their new weights."""
        labels, distances = self._assigner.nearest(rows, workers)
        # Where the squares overflow or vanish, a row's chance is NaN, and it is kept.
        with np.errstate(all="ignore"):
            chances = np.fmin(weights * (1 / self._weight_step + distances / self._cost_step), 1)
        chosen = _drawn(chances, labels, rng)
        return rows[chosen], weights[chosen] / chances[chosen]

    @cached_property
    def _assigner(self) -> Assigner:
        return Assigner(self._rough.toarray() if is_sparse(self._rough) else self._rough)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_assigner"}
