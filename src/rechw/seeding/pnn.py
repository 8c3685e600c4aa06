"""Pairwise nearest neighbour merging of weighted centres."""

import numpy as np

from rechw.kernels.merging import merge_down
from rechw.kernels.partition import Partition
from rechw.points.base import CALL_WORK
from rechw.points.dense import DensePoints
from rechw.points.magnitudes import magnitude, squaring_scale
from rechw.result import Array
from rechw.workers import Workers


def merge_in_steps(part: Partition, k: int, workers: Workers) -> None:
    """Merge a partition down to k clusters, in kernel calls short enough to interrupt."""
    tally = part.tally[0]
    while tally["k"] > k:
        workers.checkpoint()
        merge_down(part, k, tally["work"] + CALL_WORK)


def merged_centers(centers: Array, weights: Array, k: int) -> tuple[Array, Array]:
    """Merge the pair that raises the SSE least until k float64 centres and weights remain."""
    scale = squaring_scale(magnitude(centers))
    rows = np.multiply(centers, scale, dtype=np.float64, order="C")
    points = DensePoints(rows, np.ascontiguousarray(weights, np.float64))
    part = points.partition(np.arange(len(centers)), len(centers))
    merge_in_steps(part, k, Workers(1))
    merged = points.means(part) / scale
    return merged, part.clusters["mass"][: len(merged)].copy()
