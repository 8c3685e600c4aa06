"""Moving centres to where they are needed, however far that is, in a solution of any size.

It is the trial of `kernels.trials` on a larger scale: add clusters, merge down, keep if better.
"""

from collections.abc import Callable

import numpy as np

from rechw.kernels.partition import Partition
from rechw.objective import OUTLIER
from rechw.points.membership import cluster_members
from rechw.result import Array
from rechw.search.budget import Budget
from rechw.search.dividing import split
from rechw.search.merging import merged
from rechw.search.task import Task

# The rounds end with one that saves less than this share of the cost.
_LEAST_GAIN = 2e-3
# A far row costs more than this many times the mean.
_FAR = 2.5

# Moves some rows to new clusters, numbered from k, and returns the number of clusters then.
Addition = Callable[[Task, Partition, Array], int]


def relocate(task: Task, part: Partition, add: Addition, budget: Budget) -> Partition:
    """The partition after rounds of adding clusters and merging as many pairs, while that pays."""
    points = task.points
    cost = points.measure(part, task.workers)
    while not budget.is_late:
        labels = points.labels(part)
        if (n_clusters := add(task, part, labels)) == task.k:
            break
        trial = merged(task, labels, n_clusters)
        before, cost = cost, points.measure(trial, task.workers)
        part = trial if cost < before else part
        if cost >= before * (1 - _LEAST_GAIN):
            break
    return part


def halve_worst(task: Task, part: Partition, labels: Array) -> int:
    """Split an eighth of the clusters in two. No region could get a centre from a far one."""
    k, clusters = task.k, part.clusters[: task.k]
    # The geometric mean of a cluster's cost and its variance, so that size alone counts less.
    worst = np.argsort(-clusters["cost"] / np.sqrt(clusters["mass"]), kind="stable")[: -(-k // 8)]
    members = cluster_members(labels + 1, k + 1)[1:]
    n_clusters = split(task, [members[cluster] for cluster in worst], [2] * len(worst), labels, k)
    # The halves take the numbers that the split clusters have left free.
    numbers = np.append(np.arange(n_clusters), OUTLIER)
    numbers[n_clusters - len(worst) : n_clusters] = worst
    labels[:] = numbers[labels]
    return n_clusters - len(worst)


def single_out_far_rows(task: Task, part: Partition, labels: Array) -> int:
    """A few far rows can be worth a centre, and yet be missed by a sample."""
    k, weights, cost = task.k, part.weights, part.tally["cost"][0]
    far = np.flatnonzero(part.row_costs > _FAR * cost / weights.sum())
    costs = weights[far] * part.row_costs[far]
    costliest = np.argsort(-costs, kind="stable")[: min(4 * k + 32, k + 400, len(labels) - k)]
    if costs[costliest].sum() < _LEAST_GAIN * cost:
        return k
    labels[far[costliest]] = k + np.arange(len(costliest))
    return k + len(costliest)
