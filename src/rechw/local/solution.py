"""What a search leaves behind."""

from typing import NamedTuple

import numpy as np

from rechw.kernels.partition import Partition
from rechw.points.base import Points
from rechw.result import Array
from rechw.workers import Workers


class Solution(NamedTuple):
    """A clustering, in the units of the points that were searched."""

    cost: float
    centers: Array
    labels: Array
    n_iter: int
    converged: bool
    start: Array = np.empty(0)  # The centres that the search began with, and their cost.
    start_cost: float = np.inf
    prices: Array | None = None  # Under size limits.

    @staticmethod
    def of(
        points: Points, part: Partition, n_iter: int, converged: bool, workers: Workers
    ) -> "Solution":
        cost = points.measure(part, workers)
        return Solution(cost, points.centers(part), points.labels(part), n_iter, converged)
