"""Pairwise nearest neighbour merging of weighted centres."""

import numpy as np

from rechw.kernels.merging import merge_down
from rechw.kernels.partition import Partition
from rechw.points.base import CALL_WORK, Points
from rechw.points.dense import DensePoints
from rechw.result import Array


def merge_in_steps(points: Points, part: Partition, k: int) -> None:
    """Merge a partition down to k clusters, in kernel calls short enough to interrupt."""
    n_clusters = int(part.tally["k"][0])
    step = max(1, int(CALL_WORK / (points.n_rows + 4 * n_clusters * points.distance_work)))
    for remaining in reversed(range(k, n_clusters, step)):
        merge_down(part, remaining)


def merge(centers: Array, weights: Array, k: int) -> tuple[Array, Array]:
    """Merge the pair that raises the SSE least until k float64 centres and weights remain."""
    points = DensePoints(np.ascontiguousarray(centers), np.ascontiguousarray(weights, np.float64))
    part = points.partition(np.arange(len(centers)), len(centers))
    merge_in_steps(points, part, k)
    merged = points.centers(part)
    return merged, part.clusters["mass"][: len(merged)].copy()
