"""Setting the cut: what an outlier costs, so that the right share of the weight is trimmed.

Within a search a row costs its squared distance or the cut, whichever is less. So a trial can
move a centre from the noise to a trimmed group. The cut then follows the best solution.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rechw.assign import Assigner
from rechw.kernels.bookkeeping import DUE, untrimmed_costs
from rechw.kernels.partition import Partition
from rechw.objective import OUTLIER
from rechw.points.base import Points
from rechw.result import Array
from rechw.search.task import Task
from rechw.workers import Workers

# New starts are made while each lowers the cut below this share of the last.
_STILL_FALLING = 0.7


def labels_by(centers: Array, points: Points, workers: Workers) -> Array:
    """Each row's nearest centre, or OUTLIER for the rows to trim."""
    if not points.objective.trim:
        return Assigner(centers).labels(points.rows, workers)
    labels, distances = Assigner(centers).nearest(points.rows, workers)
    labels[points.objective.outliers(distances, points.weights)[0]] = OUTLIER
    return labels


class Trimming(NamedTuple):
    """What comes of trimming the right share of the rows about a partition's centres."""

    cost: float
    cut: float


def trimming_of(points: Points, part: Partition) -> Trimming:
    costs = np.empty(points.n_rows)
    untrimmed_costs(part, costs)
    outliers, cut = points.objective.outliers(costs, points.weights)
    costs[outliers] = 0
    return Trimming(float((costs * points.weights).sum()), cut)


def set_cut(points: Points, part: Partition, cut: float) -> None:
    part.tally["cut"] = cut
    part.clusters["is_stale"][part.tally["outliers"]] = True
    part.bounds.fill(DUE)
    points.measure(part)


def first_cut(task: Task, start: Callable[[Task], Partition]) -> tuple[float, Array]:
    """A cut, and the labels of the best of a few starts that led to it.

    Each start is made with the cut of the one before, and so has fewer centres among the outliers.
    """
    best, cut = Trimming(np.inf, np.inf), np.inf
    while True:
        task.workers.checkpoint()
        part = start(replace(task, cut=cut))
        if (found := trimming_of(task.points, part)) <= best:
            best, labels = found, task.points.labels(part)
        if not 0 < found.cut < _STILL_FALLING * cut:
            return best.cut, labels
        cut = found.cut
