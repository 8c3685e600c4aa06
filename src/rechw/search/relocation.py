"""Moving centres to where they are needed, however far that is.

Each round adds clusters in the worst places and merges as many pairs, wherever those are cheapest.
"""

from rechw._numba import search_clock
from rechw._tune import T
from rechw.streams import streams
from collections.abc import Callable

import numpy as np

from rechw.kernels.bookkeeping import measure
from rechw.kernels.partition import Partition
from rechw.points.membership import cluster_members
from rechw.result import Array
from rechw.search.dividing import merged, split
from rechw.search.task import Task

# The rounds end with one that saves less than this share of the SSE.
_LEAST_GAIN = 2e-3
# A stray's squared distance to its centre is more than this many times the mean.
_FAR = 2.5
# In one round. Merging takes time by the square of their number.
_MOST_STRAYS = 400

# Relabels some rows as new clusters, numbered from k, and returns how many it has added.
Addition = Callable[[Task, Partition, Array], int]


def rebalanced(task: Task, part: Partition, add: Addition, deadline: float) -> Partition:
    sse = measure(part)
    while search_clock() < deadline:
        labels = part.labels.copy()
        if not (n_added := add(task, part, labels)):
            break
        trial = merged(task, labels, task.k + n_added)
        before, sse = sse, measure(trial)
        part = trial if sse < before else part
        if sse >= before * (1 - _LEAST_GAIN):
            break
    return part


def halve_worst(task: Task, part: Partition, labels: Array) -> int:
    """No work inside a region can bring it the centre that a far one has to spare."""
    k, clusters, n_added = task.k, part.clusters[: task.k], 0
    # The geometric mean of a cluster's SSE and its variance. Being large is no fault.
    worst = np.argsort(-clusters["cost"] / np.sqrt(clusters["mass"]))[: max(4, k // 8)]
    groups = cluster_members(labels, k)
    halves = split(task, [groups[cluster] for cluster in worst], [2] * len(worst))
    for cluster, (sides, n_sides) in zip(worst, halves, strict=True):
        labels[groups[cluster][sides == 1]] = k + n_added
        n_added += n_sides - 1
    return n_added


def single_out_strays(task: Task, part: Partition, labels: Array) -> int:
    """A few far rows can be worth a centre, and yet be missed by a sample or by random trials."""
    k, weights, sse = task.k, part.weights, part.tally["cost"][0]
    strays = np.flatnonzero(part.row_costs > _FAR * sse / weights.sum())
    costs = weights[strays] * part.row_costs[strays]
    costliest = np.argsort(-costs)[: min(4 * k + 32, _MOST_STRAYS, len(labels) - k)]
    if costs[costliest].sum() < _LEAST_GAIN * sse:
        return 0
    labels[strays[costliest]] = k + np.arange(len(costliest))
    return len(costliest)
