"""Setting the cut: what an outlier costs, so that the right share of the weight is trimmed.

Within a search a row costs its squared distance or the cut, whichever is less. So a trial can
move a centre from the noise to a trimmed group. The cut then follows the best solution.
"""

from collections.abc import Callable
from dataclasses import replace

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


def cut_of(points: Points, part: Partition) -> float:
    """The cut that trims the right share of a partition's rows."""
    costs = np.empty(points.n_rows)
    untrimmed_costs(part, costs)
    return points.objective.outliers(costs, points.weights)[1]


def set_cut(points: Points, part: Partition, cut: float) -> None:
    part.tally["cut"] = cut
    part.clusters["is_stale"][part.tally["outliers"]] = True
    part.bounds.fill(DUE)
    points.measure(part)


def first_cut(task: Task, start: Callable[[Task], Partition]) -> float:
    """A cut from no solution. Each start has fewer centres among the outliers than the last."""
    cut = np.inf
    while True:
        task.workers.checkpoint()
        before, cut = cut, min(cut, cut_of(task.points, start(replace(task, cut=cut))))
        if not 0 < cut < _STILL_FALLING * before:
            return cut
