"""Clusters the rows for every K of a range, and measures each solution."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from rechw.choosing.curves import bends, cost_and_silhouette, peaks
from rechw.choosing.solutions import centers_by_k
from rechw.errors import InputError
from rechw.metrics.compactness import variance_ratio
from rechw.points.base import Points
from rechw.result import Array
from rechw.workers import Workers

_PEAKS_PER_INDEX = 2
_SEARCH_SHARE = 0.63  # Of the time.


class Scan(NamedTuple):
    """The centres by K, the SSE of one cluster, and curves with an entry for each of `ks`."""

    centers: dict[int, Array]
    total: float
    ks: Array
    sse: Array
    silhouette: Array
    calinski_harabasz: Array
    bend: Array

    @property
    def proposed(self) -> set[int]:
        """The K at the highest peaks of each index."""
        indices = (self.silhouette, self.calinski_harabasz, self.bend)
        return {k for index in indices for k in peaks(self.ks, index)[:_PEAKS_PER_INDEX]}


def scan(
    points: Points,
    wanted: range,
    rng: np.random.Generator,
    workers: Workers,
    progress: Callable[[float], None],
) -> Scan:
    """The solutions and indices for each K that is `wanted`, up to the number of distinct rows."""
    # The bend at the smallest K needs the SSE before it.
    solved = range(max(1, wanted.start - 1), wanted.stop)
    solutions = centers_by_k(
        points, solved, rng, workers, lambda done: progress(_SEARCH_SHARE * done)
    )
    if len(solutions[-1]) < wanted.start:
        raise InputError(
            f"min_k is {wanted.start}, but only {len(solutions[-1])} rows are distinct"
        )
    sse, silhouettes = cost_and_silhouette(
        points, solutions, rng, workers, lambda done: progress(1 - (1 - _SEARCH_SHARE) * (1 - done))
    )
    centers = {len(each): each for each in solutions if len(each) in wanted}
    ks = np.array(list(centers))
    total = sse[0] if solved.start == 1 else points.measure(points.partition(0, 1), workers)
    sse, silhouettes, bend = (curve[-len(ks) :] for curve in (sse, silhouettes, bends(sse)))
    harabasz = variance_ratio(total - sse, sse, points.n_rows, ks)
    return Scan(centers, total, ks, sse, silhouettes, harabasz, bend)
