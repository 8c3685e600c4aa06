"""The default search: a plan, a climb through stand-ins for the rows, and an exact finish."""

import time
from dataclasses import replace

import numpy as np

from rechw.kernels.sweeps import HARTIGAN
from rechw.local import LocalSearch
from rechw.local.descent import converge
from rechw.local.solution import Solution
from rechw.local.stopping import Stopping
from rechw.points.nearest import nearest, nearest_labels
from rechw.points.summary import suits_cells
from rechw.result import Array
from rechw.search.allowance import Allowance
from rechw.search.ladder import Ladder
from rechw.search.levels import Level, quickened, summaries
from rechw.search.plans import PLANS, Plan
from rechw.search.rebalancing import rebalanced, single_out_strays
from rechw.search.task import Outcome, Task
from rechw.seeding import Given, Seeding

# Below this much work for a pass, even `fast` converges.
_SMALL_PASS_WORK = 2e6


def best_effort(
    task: Task,
    *,
    effort: str,
    time_limit: float | None,
    init: Seeding | None,
    n_init: int,
    stopping: Stopping,
) -> Outcome:
    points, k, plan = task.points, task.k, PLANS[effort]
    if k == 1:
        return Outcome(Solution.of(points, points.partition(0, 1), 1, True))
    if time_limit is None:
        allowance = Allowance(plan.work(task))
        if not stopping.tol and points.pass_work(k) > _SMALL_PASS_WORK:
            stopping = replace(stopping, tol=plan.final_tol)
    else:
        n_labellings = 3 if isinstance(init, Given) else 1
        allowance, stopping = _timetable(task, task.started + time_limit, stopping, n_labellings)
    sizes = plan.level_sizes(points, k, allowance.work)
    levels = quickened(task, summaries(task, sizes, allowance.work), allowance.work)
    ladder = Ladder(task, plan, allowance, init, n_init)
    best = _finish(task, plan, levels[-1], ladder.climb(levels), stopping)
    if isinstance(init, Given):
        best = _no_worse_than(task, best, init.centers, stopping)
    return Outcome(best, contenders=ladder.start_sses)


def _timetable(
    task: Task, deadline: float, stopping: Stopping, n_labellings: int
) -> tuple[Allowance, Stopping]:
    """Leave time for the finish, and for labelling all rows, which a sample of them predicts."""
    points, k = task.points, task.k
    n_rows = min(points.n_rows, max(2048, points.n_rows // 50))
    rows, centers = points.rows[:n_rows], points.dense_rows(np.arange(k) * (points.n_rows // k))
    nearest(rows[:300], centers, task.workers)  # The first call loads or compiles the kernel.
    started = time.perf_counter()
    nearest(rows, centers, task.workers)
    now = time.perf_counter()
    labelling = (now - started) * points.n_rows / n_rows
    deadline -= 1.1 * n_labellings * labelling
    searching = max(deadline - now - 11 * labelling, 0.3 * (deadline - now), 0)
    allowance = Allowance(1e9 * searching * task.workers.n_threads, now + searching)
    return allowance, replace(stopping, deadline=deadline)


def _finish(task: Task, plan: Plan, level: Level, labels: Array, stopping: Stopping) -> Solution:
    """Hartigan-Wong on all rows, in their own precision."""
    points, k = task.points, task.k
    if level.source is not points:
        centers = level.centers(labels, k)
        if stopping.is_due(0):
            return Solution(np.inf, centers, np.ones(k), 1, False)
        labels = nearest_labels(points.rows, centers, task.workers)
    part = points.partition(labels, k, workers=task.workers)
    if plan.seeks_strays and not suits_cells(points.rows):  # Cells give strays their due.
        part = rebalanced(task, part, single_out_strays, stopping.deadline)
    points.prune_boldly(part)
    return converge(points, part, HARTIGAN, stopping, task.workers)


def _no_worse_than(task: Task, best: Solution, start: Array, stopping: Stopping) -> Solution:
    """A summary can mislead, but the caller's centres must never be made worse."""
    points, workers = task.points, task.workers

    def sse_about(centers: Array) -> float:
        return float((points.weights * nearest(points.rows, centers, workers)[1]).sum())

    if (best.sse if best.sse < np.inf else sse_about(best.centers)) <= sse_about(start):
        return best
    return LocalSearch("hartigan-wong", stopping)(points, start, workers)
