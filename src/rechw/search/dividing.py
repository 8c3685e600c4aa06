"""A start for many clusters, made part by part."""

import math
from rechw.streams import streams
from dataclasses import replace

import numpy as np

from rechw.kernels.partition import Partition
from rechw.points.base import CALL_WORK, Points
from rechw.points.membership import cluster_members
from rechw.assign import Assigner
from rechw.summaries.sample import importance_sample
from rechw.result import Array
from rechw.search.operators import fresh_member, grown, searchable
from rechw.search.task import Task
from rechw.seeding.pnn import merge_in_steps


def divided_start(task: Task) -> Partition:
    """Over-cluster each part of a coarse split, and merge all down to k."""
    peak = min(task.k + task.k // 4, task.points.n_rows)
    return merged(task, *_rough_labels(replace(task, k=peak)))


def merged(task: Task, labels: Array, n_clusters: int) -> Partition:
    part = searchable(task, labels, max(task.k, n_clusters), 0)
    merge_in_steps(part, task.k, task.workers)
    return part


def split(task: Task, groups: list[Array], counts: list[int]) -> list[tuple[Array, int]]:
    """Cluster each group of rows on its own: its labels, and how many clusters it got."""

    def cluster(job: tuple[Array, int, np.random.Generator]) -> tuple[Array, int]:
        rows, count, rng = job
        return _rough_labels(replace(task, points=task.points.take(rows), k=count, rng=rng))

    jobs = zip(groups, counts, streams(task.rng, len(groups)), strict=True)
    return task.workers.map(cluster, jobs, size=lambda job: len(job[0]) * job[1])


def _rough_labels(task: Task) -> tuple[Array, int]:
    """Labels for about k clusters, and how many there are."""
    points, k, rng, workers = task.points, task.k, task.rng, task.workers
    workers.checkpoint()
    if k <= 64 or points.pass_work(k) < CALL_WORK / 10:
        part = grown(task, 7 * k // 4, 1e-2)
        return part.labels, int(part.tally["k"][0])
    n_parts = min(64, math.isqrt(k))
    sample = points
    if points.n_rows > 200 * n_parts:
        sample = points.take(
            *importance_sample(points.rows, points.weights, 100 * n_parts, points.objective, rng, workers)
        )
    owners, distances = Assigner(sample.centers(fresh_member(replace(task, points=sample, k=n_parts)))).nearest(points.rows, workers)
    groups = [rows for rows in cluster_members(owners, n_parts) if len(rows)]
    if len(groups) == 1:
        return np.zeros(points.n_rows, np.uint32), 1
    labels, total = np.empty(points.n_rows, np.uint32), 0
    found = split(task, groups, _quotas(points, groups, distances, k))
    for rows, (own_labels, count) in zip(groups, found, strict=True):
        labels[rows] = own_labels + total
        total += count
    return labels, total


def _quotas(points: Points, groups: list[Array], distances: Array, k: int) -> list[int]:
    """Share k clusters among the groups, so that one more would gain each about as much."""
    sizes = np.array([len(rows) for rows in groups])
    costs = np.array([(points.weights[rows] * distances[rows]).sum() for rows in groups])
    # In D dimensions, m clusters leave about m^(-2/D) of a group's SSE.
    needs = costs ** (points.n_columns / (points.n_columns + 2)) + 1e-300
    quotas = np.ones(len(groups))
    for _ in range(4):
        needs[quotas >= sizes] = 1e-300
        quotas = np.minimum(sizes, quotas + (k - quotas.sum()) * (needs / needs.sum()))
    return np.rint(quotas).astype(int).tolist()
