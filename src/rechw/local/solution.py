"""What a local search leaves behind."""

from typing import NamedTuple

import numpy as np

from rechw.kernels.bookkeeping import measure
from rechw.kernels.partition import Partition
from rechw.points.base import Points
from rechw.result import Array


class Solution(NamedTuple):
    """In the units of the points that were searched. It holds nothing of size N."""

    sse: float
    centers: Array
    masses: Array
    n_iter: int
    converged: bool
    start: Array = np.empty(0)  # The centres that the search began with, and their SSE.
    start_sse: float = np.inf

    @staticmethod
    def of(points: Points, part: Partition, n_iter: int, converged: bool) -> "Solution":
        centers = points.centers(part)
        masses = part.clusters["mass"][: len(centers)].copy()
        return Solution(measure(part), centers, masses, n_iter, converged)
