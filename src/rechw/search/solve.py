"""The default search: the levels of a route in turn, and then Hartigan's rule on all rows."""

from dataclasses import replace

import numpy as np

from rechw._numba import search_clock
from rechw.assign import Assigner
from rechw.kernels.partition import Partition
from rechw.local.limited import solution_within
from rechw.local.solution import Solution
from rechw.local.stopping import UNLIMITED, Stopping
from rechw.objective import OUTLIER
from rechw.result import Array
from rechw.search.budget import Budget
from rechw.search.deadline import timetable
from rechw.search.descent import descend_all
from rechw.search.level_search import LevelSearch
from rechw.search.limited import adapted, are_loose, calibrated, kept_within, plan_for
from rechw.search.line import is_a_line, solve_line
from rechw.search.operators import searchable
from rechw.search.relocation import relocate, single_out_far_rows
from rechw.search.route import Route, choose_route
from rechw.search.task import Outcome, Task
from rechw.seeding import Given, Seeding


def solve(
    task: Task,
    effort: str = "normal",
    init: Seeding | None = None,
    n_init: int = 1,
    stopping: Stopping = UNLIMITED,
    stretch: float = 1.0,
) -> Outcome:
    """The best solution that the effort's route finds, for a task with more rows than clusters.

    Args:
        init: Makes one of the starts. If it gives centres, the solution is no worse than those.
        n_init: The least number of separate starts.
        stopping: Limits the last descent. Its deadline replaces the effort's budget.
        stretch: The task's points stand for this many times their rows.
    """
    if task.limits:
        return _solve_within(task, effort, init, n_init, stopping)
    if is_a_line(task) and (outcome := solve_line(task, stopping.deadline)):
        return outcome
    task, route, budget, stopping = _planned(task, effort, init, stopping, stretch)
    search = LevelSearch(task, route, budget, init, n_init)
    part = search.run()
    if "far-rows" in route.rules and route.has_level("sample") and not route.final_tol:
        part = relocate(task, part, single_out_far_rows, Budget(0, stopping.deadline))
    best = _descend(task, part, stopping)
    if isinstance(init, Given):
        best = _no_worse_than(task, best, init.centers, stopping)
    return Outcome(best, start_costs=search.start_costs, route=str(route))


def _solve_within(
    task: Task, effort: str, init: Seeding | None, n_init: int, stopping: Stopping
) -> Outcome:
    """`solve` under size limits. If those are loose, it starts from the best without them."""
    labels = None
    if are_loose(task) and not isinstance(init, Given):
        halfway = replace(stopping, deadline=(search_clock() + stopping.deadline) / 2)
        unlimited = replace(task, limits=None, report=lambda *_: None)
        free = solve(unlimited, effort, init, n_init, halfway)
        if within := kept_within(task, free.best, stopping):
            return free._replace(best=within)
        labels = adapted(task, free.best.labels)
        init = Given(task.points.centers(searchable(task, labels, task.k)))
    task, route, budget, stopping = _planned(task, effort, init, stopping)
    search = LevelSearch(task, route, budget, init, n_init, labels)
    part, is_fitted = search.run(), route.has_level("all")
    if not (is_fitted or budget.is_timed):
        part = calibrated(task, part)
    best = solution_within(plan_for(task, part), stopping, is_fitted)
    return Outcome(best, start_costs=search.start_costs, route=str(route))


def _planned(
    task: Task, effort: str, init: Seeding | None, stopping: Stopping, stretch: float = 1.0
) -> tuple[Task, Route, Budget, Stopping]:
    """The task with its rules and deadline, its route, its budget and its last descent's end."""
    points, k, is_limited = task.points, task.k, task.limits is not None
    if stopping.deadline < np.inf:
        budget, deadline = timetable(task, stopping.deadline, 3 if isinstance(init, Given) else 1)
        route = choose_route(points, k, effort, work=budget.work, is_limited=is_limited)
        stopping = replace(stopping, deadline=deadline)
    else:
        route = choose_route(points, k, effort, stretch=stretch, is_limited=is_limited)
        budget = Budget(route.work)
        stopping = replace(stopping, tol=stopping.tol or route.final_tol)
    return replace(task, rules=route.rules, deadline=budget.deadline), route, budget, stopping


def _descend(task: Task, part: Partition, stopping: Stopping) -> Solution:
    n_sweeps, converged = descend_all(task, part, stopping)
    return Solution.of(task.points, part, max(1, n_sweeps), converged, task.workers)


def _no_worse_than(task: Task, best: Solution, start: Array, stopping: Stopping) -> Solution:
    """A summary can mislead, but the caller's centres must never be made worse."""
    points = task.points
    labels, distances = Assigner(start).nearest(points.rows, task.workers)
    outliers, _ = points.objective.outliers(distances, points.weights)
    labels[outliers], distances[outliers] = OUTLIER, 0
    if best.cost <= (points.weights * distances).sum():
        return best
    return _descend(task, searchable(task, labels, task.k), stopping)
