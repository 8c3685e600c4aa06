"""Moving centres to where they are needed, however far that is, in a solution of any size.

It is the trial of `kernels.trials` on a larger scale: add clusters, merge down, keep if better.
"""

from collections.abc import Callable

import numpy as np

from rechw.kernels.partition import Partition
from rechw.objective import OUTLIER
from rechw.points.membership import cluster_members
from rechw.search.budget import Budget
from rechw.search.dividing import split
from rechw.search.merging import Clusters, merged
from rechw.search.operators import searchable
from rechw.search.task import Task

# The rounds end with one that saves less than this share of the cost.
_LEAST_GAIN = 2e-3
# Two groups under one centre are at least this many times as bad as a typical cluster.
_FAR_WORSE = 2
# A far row costs more than this many times the mean.
_FAR = 2.5

# Splits some clusters of a measured partition, or returns None if none is worth splitting.
Addition = Callable[[Task, Partition], Clusters | None]


def relocate(task: Task, part: Partition, add: Addition, budget: Budget) -> Partition:
    """The partition after rounds of adding clusters and merging as many pairs, while that pays."""
    points = task.points
    cost = points.measure(part, task.workers)
    while not budget.is_late and (clusters := add(task, part)):
        trial = merged(task, clusters)
        before, cost = cost, points.measure(trial, task.workers)
        part = trial if cost < before else part
        if cost >= before * (1 - _LEAST_GAIN):
            break
    return part


def halve_worst(task: Task, part: Partition) -> Clusters | None:
    """Split the clusters that are far worse than most. No region gets a centre from a far one."""
    k, clusters = task.k, part.clusters[: task.k]
    # The geometric mean of a cluster's cost and its variance, so that size alone counts less.
    badness = clusters["cost"] / np.sqrt(clusters["mass"])
    worst = np.argsort(-badness, kind="stable")[: -(-k // 8)]
    worst = worst[badness[worst] > _FAR_WORSE * np.median(badness)]
    if clusters["cost"][worst].sum() <= _LEAST_GAIN * part.tally["cost"][0]:
        return None
    labels, means, masses = Clusters.of(task.points, part)
    members = cluster_members(labels + 1, k + 1)[1:]
    halves = split(task, [members[cluster] for cluster in worst], [2] * len(worst))
    others = np.delete(np.arange(k), worst)
    numbers = np.full(k + 1, OUTLIER)
    numbers[others] = len(halves.means) + np.arange(len(others))
    return Clusters(
        np.maximum(halves.labels, numbers[labels]),
        np.vstack([halves.means, means[others]]),
        np.hstack([halves.masses, masses[others]]),
    )


def single_out_far_rows(task: Task, part: Partition) -> Clusters | None:
    """A few far rows can be worth a centre, and yet be missed by a sample."""
    points, k, weights, cost = task.points, task.k, part.weights, part.tally["cost"][0]
    far = np.flatnonzero(part.row_costs > _FAR * cost / weights.sum())
    far = far[np.argsort(-weights[far] * part.row_costs[far], kind="stable")]
    far = far[: min(4 * k + 32, k + 400, points.n_rows - k)]
    if (weights[far] * part.row_costs[far]).sum() <= _LEAST_GAIN * cost:
        return None
    labels = points.labels(part)
    labels[far] = k + np.arange(len(far))
    return Clusters.of(points, searchable(task, labels, k + len(far)))
