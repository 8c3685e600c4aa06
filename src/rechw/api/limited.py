"""From a search's solution under size limits to the centres and the cost that users get."""

from dataclasses import replace

import numpy as np

from rechw.api.finishing import Labelling
from rechw.assign import Assigner
from rechw.local.limited import solution_within
from rechw.local.solution import Solution
from rechw.local.stopping import Stopping
from rechw.points.frame import Frame
from rechw.points.membership import cluster_members
from rechw.result import Array
from rechw.search.limited import plan_for
from rechw.search.task import Task
from rechw.validation import Matrix
from rechw.workers import Workers


def refined_if_tight(frame: Frame, task: Task, solution: Solution, stopping: Stopping) -> Solution:
    """The solution after a descent in float64, if its clusters are too tight for float32."""
    points = frame.points_for(solution.centers, solution.labels, solution.cost)
    if points is frame.points:
        return solution
    part = points.partition(solution.labels, task.k, workers=task.workers)
    part.notes["price"][: task.k] = solution.prices
    return solution_within(plan_for(replace(task, points=points), part), stopping, is_fitted=True)


def finish_within(frame: Frame, solution: Solution, workers: Workers) -> Labelling:
    """The solution's own labels, with their exact cost at centres in the rows' precision."""
    centers, labels = frame.outward(solution.centers), solution.labels
    predicted, distances = Assigner(centers, solution.prices).nearest(frame.rows, workers)
    others = np.flatnonzero(predicted != labels)
    distances[others] = to_own_centers(frame.rows[others], centers, labels[others], workers)
    return Labelling(centers, labels, float((frame.weights * distances).sum()), np.inf)


def to_own_centers(rows: Matrix, centers: Array, labels: Array, workers: Workers) -> Array:
    """The squared distance from each of a few rows to the centre that its label names."""
    distances = np.empty(len(labels))
    for cluster, members in enumerate(cluster_members(labels, len(centers))):
        if len(members):
            distances[members] = Assigner(centers[[cluster]]).nearest(rows[members], workers)[1]
    return distances
