"""Merging any number of clusters, at a cost that follows their neighbours and not their rows."""

import numpy as np

from rechw.assign import Assigner
from rechw.kernels.neighbours import merge_along_graph
from rechw.kernels.partition import Partition
from rechw.objective import OUTLIER
from rechw.points.dense import DensePoints
from rechw.result import Array
from rechw.search.operators import searchable
from rechw.search.task import Task

# With itself. A cluster's cheapest merge is nearly always with one of these.
_N_NEIGHBOURS = 9


def merged(task: Task, labels: Array, n_clusters: int) -> Partition:
    """The partition that PNN leaves of these clusters: task.k of them."""
    part = searchable(task, labels, max(task.k, n_clusters))
    while (n_clusters := int(part.tally["k"][0])) > task.k:
        means, masses = task.points.means(part), part.clusters["mass"][:n_clusters].copy()
        graph = Assigner(means).top(means, min(_N_NEIGHBOURS, n_clusters), task.workers)
        clusters = DensePoints(means, masses, task.points.objective)
        bench = clusters.partition(np.arange(n_clusters), n_clusters)
        bench.tally["cut"] = task.cut
        parents, rings, heap = np.tile(np.arange(n_clusters), (3, 1))
        merge_along_graph(bench, graph, task.k, parents, rings, heap, np.zeros(n_clusters))
        is_left = parents == np.arange(n_clusters)
        if is_left.all():  # No cost was finite, so any merge will do.
            parents[-1], is_left[-1] = 0, False
        numbers = np.append(np.cumsum(is_left) - 1, OUTLIER)
        labels = np.append(numbers[parents], OUTLIER)[task.points.labels(part)]
        del part, bench
        part = searchable(task, labels, int(is_left.sum()))
    return part
