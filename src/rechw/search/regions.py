"""The search of a level that is too large for a population: one solution, part by part."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from rechw.assign import Assigner
from rechw.kernels.partition import Partition
from rechw.local.stopping import Stopping
from rechw.objective import OUTLIER
from rechw.points.base import CALL_WORK
from rechw.points.membership import cluster_members
from rechw.result import Array
from rechw.search.budget import Budget
from rechw.search.descent import descend_all
from rechw.search.dividing import divided_start
from rechw.search.limited import make_limited_trials
from rechw.search.operators import TOLERANCE, cost_of, make_trials, member_from, searchable
from rechw.search.relocation import halve_worst, relocate
from rechw.search.route import REGION_CLUSTERS, Effort
from rechw.search.starts import Start, free_start
from rechw.search.task import Task
from rechw.search.trimming import trimming_of
from rechw.streams import streams

# In each round: the sweeps over all rows, and the work on a region in passes over its rows.
_SWEEPS, _REGION_PASSES = 8, 40
# The rounds end when the trials of one gain less than this many times the effort's least gain.
_LEAST_ROUND_GAIN = 5


def best_start(task: Task, starts: list[Start], n_fresh: int) -> tuple[Partition, list[float]]:
    """The best of these starts and of so many new ones, and the cost of each.

    Only two are held at a time.
    """
    costs: list[float] = []
    fresh = partial(free_start, unlimited=divided_start) if task.limits else divided_start
    for start in starts + [fresh] * n_fresh:
        part = start(task)
        if part.clusters["is_stale"].any():
            task.points.measure(part, task.workers)
        costs.append(cost_of(part))
        if costs[-1] <= min(costs):
            best = part
    return best, costs


def improve_by_regions(task: Task, part: Partition, effort: Effort, budget: Budget) -> Partition:
    """Alternate relocation, sweeps over all rows, and trials within groups of near clusters."""
    if task.limits:
        return _improve_within_limits(task, part, effort, budget)
    points, workers = task.points, task.workers
    part = relocate(task, part, halve_worst, budget)
    for done in _rounds(effort.region_rounds, budget):
        descend_all(task, part, Stopping(_SWEEPS, TOLERANCE / 10, budget.deadline))
        task.report(done, cost := points.measure(part, workers))
        if budget.is_late:
            break
        if points.objective.trim:
            task = replace(task, cut=trimming_of(points, part).cut)
        labels = points.labels(part)
        gain = _improve_regions(task, labels, _regions(task, points.centers(part)), budget)
        part = relocate(task, searchable(task, labels, task.k), halve_worst, budget)
        if gain < _LEAST_ROUND_GAIN * effort.least_gain * cost and not budget.is_timed:
            break
    return part


def _improve_within_limits(
    task: Task, part: Partition, effort: Effort, budget: Budget
) -> Partition:
    """Each trial under size limits has a region of its own already."""
    budget.spent = part.tally["work"][0]
    while effort.region_rounds and budget.used < 1:
        bar = cost_of(part) * (1 - effort.least_gain)
        make_limited_trials(task, part, budget.work / 8, TOLERANCE)
        budget.spent = part.tally["work"][0]
        task.report(min(1.0, budget.used), cost_of(part))
        if cost_of(part) > bar and not budget.is_timed:
            break
    return part


def _rounds(n_rounds: int, budget: Budget) -> Iterator[float]:
    """The share that is done before each round. With a deadline, they go on until then."""
    if budget.is_timed:
        while (used := budget.used) < 1:
            yield used
    else:
        yield from (done / n_rounds for done in range(n_rounds))


def _regions(task: Task, centers: Array) -> list[Array]:
    """Disjoint groups of clusters: each a random one and its nearest that are still free."""
    count = min(4 * REGION_CLUSTERS, len(centers))
    graph = Assigner(centers).top(centers, count, task.workers)
    is_free, regions = np.ones(len(centers), bool), []
    for cluster in task.rng.permutation(len(centers)).tolist():
        if is_free[cluster]:
            near = graph[cluster][is_free[graph[cluster]]][:REGION_CLUSTERS]
            is_free[near] = False
            regions.append(np.sort(near))
    return [clusters for clusters in regions if len(clusters) > 1]


def _improve_regions(task: Task, labels: Array, regions: list[Array], budget: Budget) -> float:
    """Make trials within each region, write the outcome into `labels`, and return the gain."""
    owners = np.full(task.k + 1, len(regions))  # The last is for the outliers.
    for number, clusters in enumerate(regions):
        owners[clusters] = number
    groups = cluster_members(owners[labels], len(regions) + 1)
    # All other threads would wait for a region of many rows.
    mean_work = _REGION_PASSES * task.points.pass_work(REGION_CLUSTERS) / max(1, len(regions))
    most_work = min(2 * mean_work, 4 * CALL_WORK)

    def improve_region(job: tuple[Array, Array, np.random.Generator]) -> float:
        clusters, rows, rng = job
        if budget.is_late:
            return 0.0
        points, k = task.points.take(rows), len(clusters)
        region = replace(task, points=points, k=k, rng=rng)
        member = member_from(region, clusters.searchsorted(labels[rows]))
        work, before = min(_REGION_PASSES * points.pass_work(k), most_work), cost_of(member)
        make_trials(region, member, points.blank(2 * k), None, work, TOLERANCE)
        labels[rows] = np.append(clusters, OUTLIER)[points.labels(member)]
        return before - cost_of(member)

    jobs = zip(regions, groups, streams(task.rng, len(regions)), strict=False)
    return sum(task.workers.map(improve_region, jobs, size=lambda job: len(job[1])))
