"""The search for problems too large for a population: one solution, worked on part by part."""

from rechw._numba import search_clock
from rechw._tune import T
from rechw.streams import streams
from collections.abc import Iterator

import numpy as np

from rechw.kernels.partition import Partition
from rechw.kernels.sweeps import HARTIGAN
from rechw.local.descent import converge
from rechw.local.stopping import Stopping
from rechw.points.base import CALL_WORK, Points
from rechw.points.gram import GramPoints
from rechw.points.membership import cluster_members
from rechw.result import Array
from rechw.search.budget import Budget
from rechw.search.operators import TOLERANCE, make_trials, member_from
from rechw.search.relocation import halve_worst, rebalanced
from rechw.search.task import Task

# With many clusters, a population is kept only where a pass takes at most about this much work.
MAX_PASS_WORK = 4e7

_REGION_CLUSTERS = 16


def needs_dividing(points: Points, k: int) -> bool:
    if isinstance(points, GramPoints):
        return False  # It has no centres to divide by.
    return k > 2 * _REGION_CLUSTERS and points.pass_work(k) > 1.1 * MAX_PASS_WORK


def improve_by_regions(task: Task, part: Partition, n_rounds: int, budget: Budget) -> Array:
    """Alternate sweeps over all rows with trials inside random groups of neighbouring clusters."""
    points, deadline = task.points, budget.deadline
    for share_done in _rounds(n_rounds, budget):
        points.relax_bounds(part)
        converge(points, part, HARTIGAN, Stopping(8, 0.0, deadline), task.workers)
        task.report(share_done, points.measure(part, task.workers))
        _improve_regions(task, part.labels, _regions(points.means(part), task.rng), deadline)
        points.add_up(part, task.workers)
        part = rebalanced(task, part, halve_worst, deadline)
    return part.labels


def _rounds(n_rounds: int, budget: Budget) -> Iterator[float]:
    """The share that is done before each round. With a deadline, they go on until then."""
    if budget.is_timed:
        while (used := budget.used) < 1:
            yield used
    else:
        yield from (done / n_rounds for done in range(n_rounds))


def _regions(centers: Array, rng: np.random.Generator) -> list[Array]:
    """Disjoint groups of clusters: each a random one and the nearest that are still free."""
    free, regions = rng.permutation(len(centers)), []
    while len(free) > 1.5 * _REGION_CLUSTERS:
        gaps = centers[free] - centers[free[0]]
        distances = np.einsum("ij,ij->i", gaps, gaps)
        near = np.argpartition(distances, _REGION_CLUSTERS)[:_REGION_CLUSTERS]
        regions.append(np.sort(free[near]))
        free = np.delete(free, near)
    return [*regions, np.sort(free)]


def _improve_regions(task: Task, labels: Array, regions: list[Array], deadline: float) -> None:
    owners = np.empty(task.k, np.int64)
    for number, clusters in enumerate(regions):
        owners[clusters] = number
    groups = cluster_members(owners[labels], len(regions))

    def improve_region(job: tuple[Array, Array, np.random.Generator]) -> None:
        clusters, rows, rng = job
        if search_clock() < deadline:
            points, k = task.points.take(rows), len(clusters)
            region = Task(points, k, rng, task.workers)
            member = member_from(region, clusters.searchsorted(labels[rows]))
            work = min(30 * points.pass_work(k), 4 * CALL_WORK)
            make_trials(member, points.blank(2 * k), None, work, TOLERANCE, rng)
            labels[rows] = clusters[member.labels]

    jobs = zip(regions, groups, streams(task.rng, len(regions)), strict=True)
    task.workers.map(improve_region, jobs, size=lambda job: len(job[1]))
