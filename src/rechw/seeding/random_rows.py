"""K different rows at random, and random parts of the rows."""

import numpy as np

from rechw.points.base import Points
from rechw.result import Array
from rechw.workers import Workers


def random_rows(points: Points, k: int, rng: np.random.Generator, workers: Workers) -> Array:
    # The first k of these races is a draw without replacement, in proportion to weight.
    arrivals = rng.standard_exponential(points.n_rows) / points.weights
    return points.dense_rows(np.sort(np.argpartition(arrivals, k - 1)[:k]))


def drawn_row(odds: Array, draw: float) -> int:
    """The row that a uniform number in [0, 1) picks."""
    cumulative = np.cumsum(odds)
    return int(cumulative.searchsorted(draw * cumulative[-1], side="right"))


def random_parts(points: Points, n_parts: int, k: int, rng: np.random.Generator) -> list[Array]:
    """The row numbers of `n_parts` equal parts, or of fewer if a part would not hold k rows."""
    n_parts = max(1, min(n_parts, points.n_rows // k))
    order = rng.permutation(points.n_rows)
    return [order[part::n_parts] for part in range(n_parts)]
