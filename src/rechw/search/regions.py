"""The search for problems too large for a population: one solution, worked on part by part."""

import math
import time
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from rechw.kernels.sweeps import HARTIGAN
from rechw.local.descent import Stopping, converge
from rechw.points.base import CALL_WORK, Points
from rechw.points.gram import GramPoints
from rechw.points.nearest import nearest
from rechw.points.summary import importance_sample
from rechw.result import Array
from rechw.search.allowance import Allowance
from rechw.search.members import TOLERANCE, fresh_member, grown, make_trials, member_from
from rechw.search.task import Task
from rechw.seeding.pnn import merge_in_steps

# A population is kept only for rows on which one pass takes less work than this.
MAX_PASS_WORK = 4e7

_REGION_CLUSTERS = 16


def needs_dividing(points: Points, k: int) -> bool:
    if isinstance(points, GramPoints):
        return False  # It has no centres to divide by.
    return k > 2 * _REGION_CLUSTERS and points.pass_work(k) > 1.1 * MAX_PASS_WORK


def divided_start(task: Task) -> Array:
    """Labels from over-clustering each part of a coarse split, and merging all down to k."""
    points, k = task.points, task.k
    labels, n_clusters = _overcluster_by_parts(replace(task, k=min(k + k // 4, points.n_rows)))
    part = points.partition(labels, max(k, n_clusters))
    merge_in_steps(part, k, task.workers)
    return part.labels


def _overcluster_by_parts(task: Task) -> tuple[Array, int]:
    points, k, rng, workers = task.points, task.k, task.rng, task.workers
    workers.checkpoint()
    if k <= 64 or points.pass_work(k) < CALL_WORK / 10:
        part = grown(points, 7 * k // 4, k, 1e-2, rng)
        return part.labels, int(part.tally["k"][0])
    n_parts = min(64, math.isqrt(k))
    sample = points
    if points.n_rows > 200 * n_parts:
        sample = points.take(
            *importance_sample(points.rows, points.weights, 100 * n_parts, rng, workers)
        )
    owners, distances = nearest(
        points.rows, sample.centers(fresh_member(sample, n_parts, rng)), workers
    )
    groups = [rows for rows in _rows_by_owner(owners, n_parts) if len(rows)]
    if len(groups) == 1:
        return np.zeros(points.n_rows, np.uint32), 1
    quotas = _quotas(points, groups, distances, k)

    def overcluster(job: tuple[Array, int, np.random.Generator]) -> tuple[Array, int]:
        return _overcluster_by_parts(
            replace(task, points=points.take(job[0]), k=job[1], rng=job[2])
        )

    labels, total = np.empty(points.n_rows, np.uint32), 0
    found = workers.map(overcluster, zip(groups, quotas, rng.spawn(len(groups)), strict=True))
    for rows, (own_labels, count) in zip(groups, found, strict=True):
        labels[rows] = own_labels + total
        total += count
    return labels, total


def _rows_by_owner(owners: Array, n_owners: int) -> list[Array]:
    order = np.argsort(owners.astype(np.min_scalar_type(n_owners)), kind="stable")
    return np.split(order, np.cumsum(np.bincount(owners, minlength=n_owners))[:-1])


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


def improve_by_regions(task: Task, labels: Array, n_rounds: int, allowance: Allowance) -> Array:
    """Alternate sweeps over all rows with trials inside random groups of neighbouring clusters."""
    points, k, deadline = task.points, task.k, allowance.deadline
    for share_done in _rounds(n_rounds, allowance):
        part = points.partition(labels, k)
        points.prune_boldly(part)
        solution = converge(points, part, HARTIGAN, Stopping(8, 0.0, deadline), task.workers)
        task.report(share_done, solution.sse)
        labels = part.labels
        _improve_regions(task, labels, _regions(solution.centers, task.rng), deadline)
    return labels


def _rounds(n_rounds: int, allowance: Allowance) -> Iterator[float]:
    """The share that is done before each round. With a deadline, they go on until then."""
    if allowance.is_timed:
        while (used := allowance.used) < 1:
            yield used
    else:
        yield from (done / n_rounds for done in range(n_rounds))


def _regions(centers: Array, rng: np.random.Generator) -> list[Array]:
    """Disjoint groups of clusters: each a random one and the nearest that are still free."""
    free, regions = rng.permutation(len(centers)), []
    while len(free) > 1.5 * _REGION_CLUSTERS:
        gaps = centers[free] - centers[free[0]]
        near = np.argpartition(np.einsum("ij,ij->i", gaps, gaps), _REGION_CLUSTERS)[
            :_REGION_CLUSTERS
        ]
        regions.append(np.sort(free[near]))
        free = np.delete(free, near)
    return [*regions, np.sort(free)]


def _improve_regions(task: Task, labels: Array, regions: list[Array], deadline: float) -> None:
    owners = np.empty(task.k, np.int64)
    for number, clusters in enumerate(regions):
        owners[clusters] = number
    groups = _rows_by_owner(owners[labels], len(regions))

    def improve_region(job: tuple[Array, Array, np.random.Generator]) -> None:
        clusters, rows, rng = job
        if time.perf_counter() < deadline:
            points, k = task.points.take(rows), len(clusters)
            member = member_from(points, clusters.searchsorted(labels[rows]), k)
            work = min(30 * points.pass_work(k), 4 * CALL_WORK)
            make_trials(member, points.blank(2 * k), None, work, TOLERANCE, rng)
            labels[rows] = clusters[member.labels]

    task.workers.map(
        improve_region, zip(regions, groups, task.rng.spawn(len(regions)), strict=True)
    )
