"""A weighted sample of the rows."""

import numpy as np

from rechw.assign import Assigner
from rechw.objective import Objective
from rechw.result import Array
from rechw.validation import Matrix, is_sparse
from rechw.workers import Workers


def importance_sample(
    X: Matrix, weights: Array, size: int, objective: Objective, rng: np.random.Generator, workers: Workers
) -> tuple[Array, Array]:
    """Row numbers and weights whose SSE estimates that of all rows, for any centres.

    A uniform sample misses rare far rows, and they can hold most of the SSE. So half of a row's
    chance comes from its squared distance to a few rough centres.
    """
    rough = X[rng.integers(X.shape[0], size=8)]
    labels, distances = Assigner(rough.toarray() if is_sparse(X) else rough).nearest(X, workers)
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
