"""A start for many clusters, made part by part."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rechw.assign import Assigner
from rechw.kernels.partition import Partition
from rechw.objective import OUTLIER
from rechw.points.base import CALL_WORK
from rechw.points.membership import cluster_members
from rechw.result import Array
from rechw.search.merging import Clusters, merged
from rechw.search.starts import Start, grown, split_and_merged
from rechw.search.task import Task
from rechw.streams import streams
from rechw.summaries.sample import importance_sample

# A group is divided into at most this many parts at a time, and not at all for fewer clusters.
_MAX_PARTS = 64
# The parts are found in a sample of this many rows for each.
_ROWS_PER_PART = 100
# Sweeps move centres from tight parts to wide ones, which this power of the spread makes up for.
_TIGHTNESS = 0.1
# A part's descent only prepares the merging, so it ends early.
_ROUGH_TOLERANCE = 1e-2


class Division(NamedTuple):
    """How a divided start clusters: the rows into parts, and a small part into its clusters."""

    into_parts: Start
    into_clusters: Start
    by_size: bool  # Whether a part's share of the clusters follows its weight, or else its cost.


def _over_clustered(task: Task) -> Partition:
    return grown(task, 7 * task.k // 4, _ROUGH_TOLERANCE)


_BY_COST = Division(split_and_merged, _over_clustered, by_size=False)


def divided_start(task: Task) -> Partition:
    """Give each part of a coarse split more than its share of clusters, and merge all down to k."""
    peak = min(task.k + task.k // 4, task.points.n_rows)
    return merged(task, rough_clusters(replace(task, k=peak)))


def split(
    task: Task, groups: list[Array], counts: list[int], division: Division = _BY_COST
) -> Clusters:
    """Cluster each group of rows into about its count. Rows in no group are labelled OUTLIER."""

    def cluster(job: tuple[Array, int, np.random.Generator]) -> Clusters:
        rows, count, rng = job
        return rough_clusters(
            replace(task, points=task.points.take(rows), k=count, rng=rng), division
        )

    jobs = zip(groups, counts, streams(task.rng, len(groups)), strict=True)
    found = task.workers.map(cluster, jobs, size=lambda job: len(job[0]) * job[1])
    labels, first = np.full(task.points.n_rows, OUTLIER, np.int32), 0
    for rows, own in zip(groups, found, strict=True):
        labels[rows] = np.where(own.labels == OUTLIER, OUTLIER, own.labels + first)
        first += len(own.means)
    return Clusters(
        labels, np.vstack([own.means for own in found]), np.hstack([own.masses for own in found])
    )


def rough_clusters(task: Task, division: Division = _BY_COST) -> Clusters:
    """About k clusters."""
    points, k, rng, workers = task.points, task.k, task.rng, task.workers
    workers.checkpoint()
    if k <= _MAX_PARTS or points.pass_work(k) < CALL_WORK / 10:
        return Clusters.of(points, division.into_clusters(task))
    n_parts, sample = min(_MAX_PARTS, math.isqrt(k)), points
    if points.n_rows > 2 * _ROWS_PER_PART * n_parts:
        sample = points.take(*importance_sample(points, _ROWS_PER_PART * n_parts, rng, workers))
    # The task's cut is for its own small clusters, and would trim most rows of a part.
    coarse = division.into_parts(replace(task, points=sample, k=n_parts, cut=np.inf))
    owners, distances = Assigner(sample.centers(coarse)).nearest(points.rows, workers)
    groups = [rows for rows in cluster_members(owners, n_parts) if len(rows)]
    if len(groups) == 1:
        return Clusters.of(points, points.partition(0, 1))
    if division.by_size:
        spreads = np.array([np.median(distances[rows]) for rows in groups])
        spreads = np.maximum(spreads, 1e-6 * spreads.max()) + 1e-300
        needs = np.array([points.weights[rows].sum() for rows in groups]) / spreads**_TIGHTNESS
    else:
        costs = points.weights * points.objective.capped(distances, points.weights)
        # In D dimensions, m clusters leave about m^(-2/D) of a part's SSE. So with these shares,
        # one more cluster would gain each part about as much.
        power = points.n_columns / (points.n_columns + 2)
        needs = np.array([costs[rows].sum() for rows in groups]) ** power
    sizes = np.array([len(rows) for rows in groups])
    return split(task, groups, _quotas(needs, sizes, k), division)


def _quotas(needs: Array, sizes: Array, k: int) -> list[int]:
    """Share k clusters in proportion to the needs: at least one each, and at most the size."""
    quotas, needs = np.ones(len(needs)), needs + 1e-300
    while k - quotas.sum() > 0.01 and (has_room := quotas < sizes).any():
        shares = needs * has_room / needs[has_room].sum()
        quotas = np.minimum(sizes, quotas + (k - quotas.sum()) * shares)
    # Rounding the running total keeps the sum.
    return np.diff(np.floor(np.cumsum(quotas) + 0.5), prepend=0).clip(1, sizes).astype(int).tolist()
