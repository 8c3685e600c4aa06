"""A few weighted rows, or a few columns, that stand for many."""

import numpy as np

from rechw.objective import Objective
from rechw.points.base import SERIAL
from rechw.result import Array
from rechw.summaries.cells import Cells, suits_cells
from rechw.summaries.sample import importance_sample
from rechw.validation import Matrix


def summarize(
    X: Matrix, weights: Array, size: int, objective: Objective, rng: np.random.Generator
) -> tuple[Matrix, Array]:
    """At most `size` rows and their weights: micro-clusters for few columns, else a sample."""
    if not weights.all():
        X, weights = X[weights > 0], weights[weights > 0]
    if X.shape[0] <= size:
        return X, weights
    if suits_cells(X):
        cells = Cells(X, weights, objective, SERIAL)
        cells.refine(size)
        return cells.means.astype(X.dtype), cells.masses
    chosen, weights = importance_sample(X, weights, size, objective, rng, SERIAL)
    return X[chosen], weights
