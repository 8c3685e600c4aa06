"""Merging any number of clusters, at a cost that follows their neighbours and not their rows."""

from typing import NamedTuple, Self

import numpy as np

from rechw.assign import Assigner
from rechw.kernels.neighbours import merge_along_graph
from rechw.kernels.partition import Partition
from rechw.objective import OUTLIER
from rechw.points.base import Points
from rechw.points.dense import DensePoints
from rechw.result import Array
from rechw.search.operators import searchable
from rechw.search.task import Task

# With itself. A cluster's cheapest merge is nearly always with one of these.
_N_NEIGHBOURS = 9


class Clusters(NamedTuple):
    """Any number of clusters of a task's rows."""

    labels: Array  # (N,) with OUTLIER for trimmed rows.
    means: Array
    masses: Array

    @classmethod
    def of(cls, points: Points, part: Partition) -> Self:
        means = points.means(part)
        return cls(points.labels(part), means, part.clusters["mass"][: len(means)].copy())


def merged(task: Task, clusters: Clusters) -> Partition:
    """The partition into task.k clusters that PNN leaves of these."""
    labels, means, masses = clusters
    del clusters
    while (count := len(means)) > task.k:
        graph = Assigner(means).top(means, min(_N_NEIGHBOURS, count), task.workers)
        points = DensePoints(means, masses, task.points.objective)
        part = points.partition(np.arange(count), count)
        part.tally["cut"] = task.cut
        parents, rings, heap = np.tile(np.arange(count), (3, 1))
        merge_along_graph(part, graph, task.k, parents, rings, heap, np.zeros(count))
        is_left = parents == np.arange(count)
        if is_left.all():  # No cost was finite, so any merge will do.
            parents[-1], is_left[-1] = 0, False
        numbers = np.append(np.cumsum(is_left) - 1, OUTLIER)
        labels = np.append(numbers[parents], OUTLIER)[labels]
        means, masses = points.means(part)[is_left], part.clusters["mass"][:count][is_left]
        del points, part
    return searchable(task, labels, task.k)
