"""The default search: the levels of a route in turn, and then Hartigan's rule on all rows."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from rechw._numba import search_clock
from rechw._tune import T
from rechw.assign import Assigner
from rechw.kernels.partition import Partition
from rechw.local import LocalSearch
from rechw.local.stopping import Stopping
from rechw.result import Array
from rechw.search.budget import Budget
from rechw.search.dividing import divided_start
from rechw.search.levels import StandIn, stand_ins
from rechw.search.operators import cost_of, member_from, searchable
from rechw.search.population import Population
from rechw.search.regions import improve_by_regions
from rechw.search.relocation import relocate, single_out_far_rows
from rechw.search.route import Level, Route, choose_route
from rechw.search.starts import Start, split_and_merged
from rechw.search.task import Outcome, Task
from rechw.search.trimming import first_cut, labels_by
from rechw.seeding import Given, Seeding

# Of the budget, for a level that another follows.
_COARSE_SHARE = 0.55
# At most this many solutions go on to the next level, with costs at least this share apart.
_N_WARM_STARTS, _DISTINCT = 4, 1e-4
# The time to keep back for the last descent, in labellings of all rows.
_LABELLINGS_TO_FINISH = 11


def plan(
    task: Task, effort: str, stopping: Stopping, has_start: bool, stretch: float
) -> tuple[Route, Budget, Stopping]:
    """The route and the budget for an effort or a deadline, and the limits of the last descent."""
    if stopping.deadline == np.inf:
        route = choose_route(task.points, task.k, effort, stretch=stretch)
        return route, Budget(route.work), replace(stopping, tol=stopping.tol or route.final_tol)
    labelling = _labelling_seconds(task)
    now, deadline = search_clock(), stopping.deadline - (3.3 if has_start else 1.1) * labelling
    seconds = max(deadline - now - _LABELLINGS_TO_FINISH * labelling, 0.3 * (deadline - now), 0)
    route = choose_route(task.points, task.k, effort, 1e9 * seconds * task.workers.n_threads)
    return (
        replace(route, final_tol=0.0),
        Budget(route.work, now + seconds),
        replace(stopping, deadline=deadline),
    )


def _labelling_seconds(task: Task) -> float:
    """How long labelling all rows will take, judged by some of them."""
    points, k = task.points, task.k
    rows = points.rows[: max(1024, points.n_rows // 50)]
    started = search_clock()
    assigner = Assigner(points.dense_rows(np.arange(k) * (points.n_rows // k)))
    assigner.nearest(rows[:16], task.workers)
    prepared = search_clock()
    assigner.nearest(rows, task.workers)
    return prepared - started + (search_clock() - prepared) * points.n_rows / rows.shape[0]


def solve(
    task: Task,
    effort: str = "normal",
    init: Seeding | None = None,
    n_init: int = 1,
    stopping: Stopping = Stopping(),
    stretch: float = 1.0,
) -> Outcome:
    """The best solution that the route finds. With centres as `init`, it is no worse than those.

    The task has more rows than clusters. With `stretch`, the budget is that for so many times its rows.
    """
    route, budget, stopping = plan(task, effort, stopping, isinstance(init, Given), stretch)
    task, points, k = replace(task, rules=route.rules), task.points, task.k
    seedings, start_costs = [init] if init else [], []
    labels, source = np.zeros(points.n_rows, np.int32), points
    for level, stand_in in zip(route.levels, stand_ins(task, route.levels), strict=True):
        is_first, is_last = level is route.levels[0], level is route.levels[-1]
        share = 1.0 if is_last else T("share", _COARSE_SHARE)
        if not (is_first or budget.is_timed):
            # What settled quickly on the coarse level needs no more on the fine one.
            share = min(share, T("fine", 1) * budget.spent / max(1.0, budget.work - budget.spent))
        search = partial(
            _search_level, task, route, level, seedings, n_init if is_first else 0, budget, share
        )
        found = search(stand_in) or search(stand_in.exact())
        start_costs = start_costs or found.start_costs
        labels, source = found.labels[0], stand_in.source
        if not is_last or source is not points:
            seedings = [
                Given(stand_in.centers(each, k))
                for each in found.labels[: None if not is_last else 1]
            ]
    if source is not points:
        labels = labels_by(seedings[0].centers, points, task.workers)

    part = searchable(task, labels, k)
    if (
        "far-rows" in route.rules
        and route.levels
        and route.levels[-1].rows == "sample"
        and not route.final_tol
    ):
        part = relocate(task, part, single_out_far_rows, Budget(0, stopping.deadline))
    hartigan = LocalSearch(stopping=stopping)
    best = hartigan.improve(points, part, task.workers)
    if isinstance(init, Given):
        # A summary can mislead, but the caller's centres must never be made worse.
        labels, distances = Assigner(init.centers).nearest(points.rows, task.workers)
        outliers, _ = points.objective.outliers(distances, points.weights)
        labels[outliers], distances[outliers] = -1, 0
        if best.cost > (points.weights * distances).sum():
            best = hartigan.improve(points, searchable(task, labels, k), task.workers)
    return Outcome(best, start_costs=start_costs, route=str(route))


class _Found(NamedTuple):
    labels: list[Array]  # Of the best distinct solutions, best first.
    start_costs: list[float]


def _search_level(
    task: Task,
    route: Route,
    level: Level,
    seedings: list[Seeding],
    n_init: int,
    whole_budget: Budget,
    share: float,
    stand_in: StandIn,
) -> _Found | None:
    """None, and nothing is charged, if the clusters prove too tight for the stand-in's float32."""
    budget, done, report_all = whole_budget.share(share), min(1.0, whole_budget.used), task.report
    points, k = stand_in.points, task.k

    def report(fraction: float, cost: float) -> None:
        report_all(0.9 * (done + (1 - done) * share * fraction), stand_in.estimate(cost))

    def seeded(seeding: Seeding, task: Task) -> Partition:
        centers = seeding(stand_in.source, k, task.rng, task.workers)
        labels = labels_by(centers, stand_in.source, task.workers)
        return searchable(task, labels, k) if level.by_regions else member_from(task, labels)

    task = replace(task, points=points, report=report)
    starts: list[Start] = [partial(seeded, seeding) for seeding in seedings]
    fresh = divided_start if level.by_regions else split_and_merged
    if points.objective.trim:
        task = replace(task, cut=first_cut(task, fresh if n_init else starts[0]))

    if level.by_regions:
        starts = starts[:1] + [fresh] * max(0, n_init - len(starts))
        best, start_costs = None, []
        for start in starts:
            part = start(task)
            start_costs.append(points.measure(part, task.workers))
            best = part if start_costs[-1] == min(start_costs) else best
        if cost_of(best) < stand_in.resolution:
            return None
        members = [improve_by_regions(task, best, route.effort.region_rounds, budget)]
    else:
        if not n_init:
            starts += starts[: len(starts) % 2]  # A second thread is better spent on the best.
        population = Population(task, budget, starts, n_init, not n_init)
        if population.start_costs[0] < stand_in.resolution:
            return None
        population.evolve(route.effort.least_gain)
        members, start_costs = (
            population.distinct_members(_DISTINCT)[: T("heirs", _N_WARM_STARTS)],
            population.start_costs,
        )
    if cost_of(members[0]) < stand_in.resolution:
        return None
    whole_budget.spent += budget.spent
    return _Found([points.labels(member) for member in members], start_costs)
