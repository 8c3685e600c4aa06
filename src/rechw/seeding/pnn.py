"""Pairwise nearest neighbour merging of weighted centres."""

import numpy as np

from rechw.kernels.merging import merge_down
from rechw.points.base import CALL_WORK
from rechw.points.dense import DensePoints
from rechw.result import Array


def merge(centers: Array, weights: Array, k: int) -> tuple[Array, Array]:
    """Merge the pair that raises the SSE least until k float64 centres and weights remain."""
    points = DensePoints(np.ascontiguousarray(centers), np.ascontiguousarray(weights, np.float64))
    part = points.partition(np.arange(len(centers)), len(centers))
    step = max(1, int(CALL_WORK / (4 * points.pass_work(1))))
    for remaining in reversed(range(k, len(centers), step)):
        merge_down(part, remaining)
    merged = points.centers(part)
    return merged, part.clusters["mass"][: len(merged)].copy()
