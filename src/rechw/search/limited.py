"""The starts and the trials of a search under size limits."""

from dataclasses import replace
from typing import Any

import numpy as np

from rechw.assign import Assigner
from rechw.kernels.partition import Partition
from rechw.local.limited import descend_within, fit_whole_rows, solution_within
from rechw.local.plan import STEP_WORK, Plan
from rechw.local.solution import Solution
from rechw.local.stopping import Stopping
from rechw.result import Array
from rechw.search.task import Task
from rechw.sizes import SizeLimits
from rechw.summaries.sample import even_sample
from rechw.validation import as_floats

# A trial changes at most this many neighbouring clusters.
_REGION_CLUSTERS = 16
# The share of trials that divide their region afresh.
_BISECTED_SHARE = 0.2
# The share of the weight beyond the limits, up to which clusters are a useful start.
_MOST_SURPLUS = 0.08
# Loose limits leave this share of the mean size between the least and the most.
_LOOSE = 0.25
# A breach of the limits costs this many times its share of the weight, so that it ranks last.
_BREACH_FACTOR = 1e15
# A smaller share of the cost could be float32's rounding.
_LEAST_GAIN = 1e-7
# The sample that corrects the prices has one row in so many, and at least these for each cluster.
_CALIBRATION_RATIO, _LEAST_CALIBRATION_ROWS = 8, 500
_CALIBRATION_TOLERANCE = 1e-4


def _limits(task: Task) -> SizeLimits:
    assert task.limits is not None
    return task.limits


def plan_for(task: Task, part: Partition) -> Plan:
    return Plan(task.points, part, _limits(task), task.workers)


def _judge(plan: Plan) -> float:
    """Measure the partition, and charge any breach to the cost in its tally."""
    cost = plan.points.measure(plan.part, plan.workers)
    if breach := plan.limits.breaches(plan.sizes()).sum() / plan.loads.sum():
        plan.part.tally["cost"] = cost = cost + _BREACH_FACTOR * breach * (cost or 1.0)
    return cost


def settle_within(task: Task, part: Partition, tolerance: float) -> Partition:
    """The partition, brought within the limits and to a loose local optimum."""
    plan = plan_for(task, part)
    descend_within(plan, Stopping(tol=tolerance, deadline=task.deadline))
    _judge(plan)
    return part


def calibrated(task: Task, part: Partition) -> Partition:
    """For a partition of many rows by a sample's centres and prices: one nearer to the limits.

    A sample misjudges the sizes, and putting that right on all rows takes a path for each row. A
    larger sample that has those sizes exactly does it with far fewer.
    """
    points, k, workers = task.points, task.k, task.workers
    if (size := points.n_rows // _CALIBRATION_RATIO) < _LEAST_CALIBRATION_ROWS * k:
        return part
    rows, weights = even_sample(points, size, task.rng, part.labels)
    sample = replace(
        task, points=points.take(rows, weights), limits=_limits(task).widened_to(weights[0])
    )
    few = sample.points.partition(part.labels[rows], k, workers=workers)
    few.notes["price"][:k] = part.notes["price"][:k]
    prices = settle_within(sample, few, _CALIBRATION_TOLERANCE).notes["price"][:k]
    labels = Assigner(sample.points.centers(few), prices).labels(points.rows, workers)
    part = points.partition(labels, k, workers=workers)
    part.notes["price"][:k] = prices
    return part


def are_loose(task: Task) -> bool:
    """Whether the best clusters without limits are worth finding first: they may meet them."""
    limits, points = _limits(task), task.points
    room = (limits.most - limits.least).sum() / points.weights.sum()
    return room > _LOOSE and points.n_rows > task.k


def kept_within(task: Task, free: Solution, stopping: Stopping) -> Solution | None:
    """A solution that was found without the limits, finished under them; None if it breaks them."""
    labels = _matched(free.labels, task.points.weights, _limits(task))
    plan = plan_for(task, task.points.partition(labels, task.k, workers=task.workers))
    if plan.limits.breaches(plan.sizes()).any():
        return None
    if plan.is_even:
        return solution_within(plan, stopping if free.converged else replace(stopping, max_iter=1))
    found = Solution.of(task.points, plan.part, free.n_iter, free.converged, task.workers)
    return found._replace(prices=plan.prices)


def _matched(labels: Array, weights: Array, limits: SizeLimits) -> Array:
    """The labels, renumbered so that larger clusters have the higher limits."""
    if limits.are_alike:
        return labels
    numbers = np.empty(len(limits.least), np.int32)
    by_size = np.argsort(np.bincount(labels, weights, len(numbers)), kind="stable")
    numbers[by_size] = np.lexsort((limits.most, limits.least + limits.most))
    return numbers[labels]


def adapted(task: Task, labels: Array) -> Array:
    """Labels to start from, for some that ignore the limits.

    Among many clusters, a large surplus would have to be passed along far too many borders. The
    labels then only show where clusters should be small, and where large.
    """
    loads, limits = _limits(task).for_rows(task.points.weights)
    labels = _matched(labels, loads, limits)
    sizes = np.bincount(labels, loads, task.k)
    if task.k <= _REGION_CLUSTERS or limits.breaches(sizes).sum() < _MOST_SURPLUS * loads.sum():
        return labels
    if not limits.are_alike:
        return bisected(task)
    wanted = sizes
    for _ in range(20):  # Scaled until, within the limits, they make k clusters.
        wanted = wanted * (sizes / wanted.clip(limits.least, limits.most)).mean()
    return bisected(task, loads / wanted.clip(limits.least, limits.most)[labels])


def bisected(task: Task, shares: Array | None = None) -> Array:
    """Labels of about the allowed sizes, from halving the rows across their longer axes.

    Args:
        shares: If given, each cluster gets an equal part of these, as far as the limits allow.
    """
    points, rng = task.points, task.rng
    loads, limits = _limits(task).for_rows(points.weights)
    total, is_even = loads.sum(), loads is not points.weights
    quotas = limits.nearest(np.full(task.k, total // task.k), total, is_even)
    labels = np.empty(points.n_rows, np.int32)
    groups = [(np.arange(points.n_rows), rng.permutation(task.k))]
    while groups:
        rows, clusters = groups.pop()
        if len(clusters) == 1:
            labels[rows] = clusters[0]
            continue
        task.workers.checkpoint()
        values, masses = as_floats(points.rows[rows]), loads[rows]
        places = rng.normal(size=len(rows))
        for _ in range(rng.integers(1, 4)):  # Few steps of the power method, so that starts differ.
            pulls = masses * (places - (masses * places).sum() / masses.sum())
            axis = (pulls / (np.abs(pulls).sum() or 1)).astype(values.dtype) @ values
            with np.errstate(invalid="ignore"):  # OpenBLAS may raise that flag in unused lanes.
                places = values @ (axis / (np.abs(axis).max() or 1))
        order = np.argsort(places, kind="stable")
        n_first = (len(clusters) + rng.integers(2)) // 2
        share = quotas[clusters[:n_first]].sum() / quotas[clusters].sum()
        middles, mass = np.cumsum(masses[order]) - masses[order] / 2, masses.sum()
        wanted = share * mass
        if shares is not None:
            running = np.cumsum(shares[rows[order]])
            wanted = middles[running.searchsorted(running[-1] * n_first / len(clusters))]
            first, second = limits.take(clusters[:n_first]), limits.take(clusters[n_first:])
            wanted = max(wanted, first.least.sum(), mass - second.most.sum())
            wanted = min(wanted, first.most.sum(), mass - second.least.sum())
        cut = middles.searchsorted(wanted)
        cut = min(max(cut, n_first), len(rows) - len(clusters) + n_first)
        groups += [(rows[order[:cut]], clusters[:n_first]), (rows[order[cut:]], clusters[n_first:])]
    return labels


def make_limited_trials(task: Task, member: Partition, work: float, tolerance: float) -> None:
    """Improve a member in place for about this much work."""
    points, tally, prices = task.points, member.tally[0], member.notes["price"]
    plan, stopping = plan_for(task, member), Stopping(tol=tolerance, deadline=task.deadline)
    end, needs_descent = tally["work"] + work, False
    while tally["work"] < end and not stopping.is_late:
        clusters = _neighbours(task, member)
        numbers = np.full(task.k, -1)
        numbers[clusters] = np.arange(len(clusters))
        rows = np.flatnonzero(numbers[member.labels] >= 0)
        some = points if len(clusters) == task.k else points.take(rows)
        region = replace(task, points=some, k=len(clusters), limits=_limits(task).take(clusters))
        parent = some.partition(numbers[member.labels[rows]], region.k)
        parent.notes["price"][: region.k] = prices[clusters]
        child = _trial(region, parent, stopping)
        tally["work"] += parent.tally["work"][0] + 6 * STEP_WORK + 3 * points.n_rows
        if child is not None:
            member.labels[rows], needs_descent = clusters[child.labels], some is not points
            if some is points:
                prices[clusters] = child.notes["price"][: task.k]
            points.add_up(member)
    if needs_descent:
        (descend_within if plan.is_even else fit_whole_rows)(plan, stopping)
    _judge(plan)


def _neighbours(task: Task, member: Partition) -> Array:
    """Some clusters that lie around a random one, or all."""
    if (count := task.rng.integers(3, _REGION_CLUSTERS + 1)) >= task.k:
        return np.arange(task.k)
    means = task.points.means(member)
    remoteness = np.square(means - means[task.rng.integers(task.k)]).sum(axis=1)
    member.tally["work"] += 3 * means.size
    return np.argsort(remoteness, kind="stable")[:count]


def _trial(task: Task, parent: Partition, stopping: Stopping) -> Partition | None:
    """A better partition than the parent, if one trial finds it. The parent is charged the work."""
    points, rng, k = task.points, task.rng, task.k
    before = plan_for(task, parent)
    bar = _judge(before) * (1 - _LEAST_GAIN)
    # The fewer rows a cluster has, the more depends on how uneven ones fit together.
    is_shaken = not before.is_even and rng.random() < min(0.8, 8 * k / points.n_rows)
    prices = np.zeros(k)
    if is_shaken:
        labels = points.labels(parent)
        rows = rng.integers(len(labels), size=rng.integers(2, 12))
        labels[rows] = rng.integers(k, size=len(rows))
    elif rng.random() < _BISECTED_SHARE:
        labels = bisected(task)
        parent.tally["work"] += 2 * k * STEP_WORK
    else:
        labels, prices = _relocated(before, rng.integers(k), rng.integers(points.n_rows))
    child = points.partition(labels, k)
    child.notes["price"][:k] = prices
    after = plan_for(task, child)
    if is_shaken:  # Split rows would lead back to where they were.
        fit_whole_rows(after, stopping, bar, firmness=10 ** rng.uniform(0, 5))
    else:
        descend_within(after, stopping, bar)
    cost = _judge(after)
    parent.tally["work"] += child.tally["work"]
    return child if cost < bar else None


def _relocated(plan: Plan, victim: Any, seed: Any) -> tuple[Array, Array]:
    """The labels and the prices once a cluster has been moved to a row."""
    labels, prices = plan.points.labels(plan.part), plan.prices.copy()
    plan.take_labels()
    plan.relist(all_rows=True)
    prices[victim], is_evicted = prices[labels[seed]], labels == victim
    labels[is_evicted] = plan.network.candidates[is_evicted, 1]
    labels[seed] = victim
    return labels, prices
