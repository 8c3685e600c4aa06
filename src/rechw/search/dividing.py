"""A start for many clusters, made part by part."""

import math
from dataclasses import replace

import numpy as np

from rechw.assign import Assigner
from rechw.kernels.partition import Partition
from rechw.objective import OUTLIER
from rechw.points.base import CALL_WORK, Points
from rechw.points.membership import cluster_members
from rechw.result import Array
from rechw.search.merging import Clusters, merged
from rechw.search.starts import grown, split_and_merged
from rechw.search.task import Task
from rechw.streams import streams
from rechw.summaries.sample import importance_sample

# A group is divided into at most this many parts at a time, and not at all for fewer clusters.
_MAX_PARTS = 64
# The parts are found in a sample of this many rows for each.
_ROWS_PER_PART = 100
# A part's descent only prepares the merging, so it ends early.
_ROUGH_TOLERANCE = 1e-2


def divided_start(task: Task) -> Partition:
    """Give each part of a coarse split more than its share of clusters, and merge all down to k."""
    peak = min(task.k + task.k // 4, task.points.n_rows)
    return merged(task, _rough_clusters(replace(task, k=peak)))


def split(task: Task, groups: list[Array], counts: list[int]) -> Clusters:
    """Cluster each group of rows into about its count. Rows in no group are labelled OUTLIER."""

    def cluster(job: tuple[Array, int, np.random.Generator]) -> Clusters:
        rows, count, rng = job
        return _rough_clusters(replace(task, points=task.points.take(rows), k=count, rng=rng))

    jobs = zip(groups, counts, streams(task.rng, len(groups)), strict=True)
    found = task.workers.map(cluster, jobs, size=lambda job: len(job[0]) * job[1])
    labels, first = np.full(task.points.n_rows, OUTLIER, np.int32), 0
    for rows, own in zip(groups, found, strict=True):
        labels[rows] = np.where(own.labels == OUTLIER, OUTLIER, own.labels + first)
        first += len(own.means)
    return Clusters(labels, np.vstack([own.means for own in found]), np.hstack([own.masses for own in found]))


def _rough_clusters(task: Task) -> Clusters:
    """About k clusters."""
    points, k, rng, workers = task.points, task.k, task.rng, task.workers
    workers.checkpoint()
    if k <= _MAX_PARTS or points.pass_work(k) < CALL_WORK / 10:
        return Clusters.of(points, grown(task, 7 * k // 4, _ROUGH_TOLERANCE))
    n_parts, sample = min(_MAX_PARTS, math.isqrt(k)), points
    if points.n_rows > 2 * _ROWS_PER_PART * n_parts:
        sample = points.take(*importance_sample(points, _ROWS_PER_PART * n_parts, rng, workers))
    # The task's cut is for its own small clusters, and would trim most rows of a part.
    coarse = split_and_merged(replace(task, points=sample, k=n_parts, cut=np.inf))
    owners, distances = Assigner(sample.centers(coarse)).nearest(points.rows, workers)
    groups = [rows for rows in cluster_members(owners, n_parts) if len(rows)]
    if len(groups) == 1:
        return Clusters.of(points, points.partition(0, 1))
    costs = points.weights * points.objective.capped(distances, points.weights)
    return split(task, groups, _quotas(points, groups, costs, k))


def _quotas(points: Points, groups: list[Array], row_costs: Array, k: int) -> list[int]:
    """Share k clusters among the groups, so that one more would gain each about as much."""
    sizes = np.array([len(rows) for rows in groups])
    costs = np.array([row_costs[rows].sum() for rows in groups])
    # In D dimensions, m clusters leave about m^(-2/D) of a group's SSE.
    needs = costs ** (points.n_columns / (points.n_columns + 2)) + 1e-300
    quotas = np.ones(len(groups))
    for _ in range(4):
        needs[quotas >= sizes] = 1e-300
        quotas = np.minimum(sizes, quotas + (k - quotas.sum()) * (needs / needs.sum()))
    return np.rint(quotas).astype(int).tolist()
