"""The default search: what each effort spends, on which stand-ins, and the exact finish."""

import time
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from rechw.kernels.partition import Partition
from rechw.kernels.sweeps import HARTIGAN
from rechw.kernels.trials import reshape
from rechw.local import LocalSearch
from rechw.local.descent import Stopping, converge
from rechw.local.solution import Solution
from rechw.points.base import Points
from rechw.points.nearest import nearest
from rechw.points.summary import suits_cells
from rechw.result import Array
from rechw.search.allowance import Allowance
from rechw.search.levels import Level, quickened, summaries
from rechw.search.population import Birth
from rechw.search.regions import divided_start, improve_by_regions
from rechw.search.task import Outcome, Task
from rechw.search.tournament import T, Tournament, fresh_member, member_from, sse_of
from rechw.seeding import Given, Seeding
from rechw.validation import is_sparse


@dataclass(frozen=True)
class Plan:
    runs: float  # The work to spend, in runs of plain k-means.
    least_work: float  # Small problems get this much, as nobody waits for it.
    patience: float  # Fruitless work that ends a search early, in passes over the rows.
    rows_per_cluster: int  # In the coarsest summary of micro-clusters.
    final_tol: float  # Ends the finish on large data early.


PLANS = {
    "fast": Plan(0.06, 0, 100, 12, 1e-3),
    "normal": Plan(1.0, 3e7, 500, 40, 0),
    "high": Plan(30, 6e8, 10_000, 60, 0),
}

# A population is kept only for levels on which one pass takes less work than this.
_MAX_PASS_WORK = 3e7
# Below this much work for a pass, even `fast` converges.
_SMALL_PASS_WORK = 5e5


def plain_run_work(points: Points, k: int) -> float:
    """About what k-means++ and Lloyd's algorithm take on one core. Efforts are multiples of it."""
    width = 8 * points.rows.nnz / points.n_rows if is_sparse(points.rows) else points.n_columns
    return 1.5 * (points.n_rows * (k * (33 + 0.8 * width) + 28 * width) + 1e5 * k)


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
        work = plan.runs * plain_run_work(points, k)
        if suits_cells(points.rows) and points.n_rows > 500 * k:
            work /= 2  # Micro-clusters stand for so many rows that less search finds as much.
        allowance = Allowance(max(work, plan.least_work))
        if not stopping.tol and points.pass_work(k) > _SMALL_PASS_WORK:
            stopping = replace(stopping, tol=plan.final_tol)
    else:
        allowance, stopping = _timetable(task, task.started + time_limit, stopping)
    search = _Search(task, plan, allowance, init, n_init)
    levels = summaries(task, _level_sizes(points, k, plan, allowance.work))
    level, labels = search.run(quickened(task, levels, allowance.work))
    best = _finish(task, level, labels, stopping)
    if isinstance(init, Given):
        best = _no_worse_than(task, best, init.centers, stopping)
    return Outcome(best, contenders=search.start_sses)


def _timetable(task: Task, deadline: float, stopping: Stopping) -> tuple[Allowance, Stopping]:
    """Leave time for the finish, and for labelling all rows, which a sample of them predicts."""
    points, k = task.points, task.k
    n_rows = min(points.n_rows, max(2048, points.n_rows // 50))
    rows, centers = points.rows[:n_rows], points.dense_rows(np.arange(k) * (points.n_rows // k))
    nearest(rows[:300], centers, task.workers)  # The first call loads or compiles the kernel.
    started = time.perf_counter()
    nearest(rows, centers, task.workers)
    now = time.perf_counter()
    labelling = (now - started) * points.n_rows / n_rows
    searching = max(deadline - now - 12 * labelling, 0.3 * (deadline - now - labelling), 0)
    allowance = Allowance(1e9 * searching * task.workers.n_threads, now + searching)
    return allowance, replace(stopping, deadline=deadline - 1.1 * labelling)


def _level_sizes(points: Points, k: int, plan: Plan, work: float) -> list[int]:
    def rows_for(pass_work: float) -> int:
        return int(min(pass_work, _MAX_PASS_WORK) / (22 + k * points.distance_work / 2))

    if suits_cells(points.rows):
        coarse = max(plan.rows_per_cluster * k, 256)
        fine = min(rows_for(work / 300), 8 * coarse)
        return (
            [coarse, fine]
            if fine > 3 * coarse and points.n_rows > 2 * coarse
            else [min(max(coarse, fine), 3 * coarse)]
        )
    affordable = int(work / (10 * points.distance_work * k * k))
    return [max(rows_for(work / 30), min(max(affordable, 8), 256) * k)]


class _Search:
    """Searches the levels from coarse to fine, each starting from the best of the one before."""

    def __init__(
        self, task: Task, plan: Plan, allowance: Allowance, init: Seeding | None, n_init: int
    ) -> None:
        self._task, self._plan, self._allowance = task, plan, allowance
        self._init, self._n_init = init, n_init
        self.start_sses: list[float] = []

    def run(self, levels: list[Level]) -> tuple[Level, Array]:
        """Returns the last level and the best labels for it."""
        k, allowance = self._task.k, self._allowance
        inherited: list[Seeding] = []
        for level in levels:
            share = 1.0 if level is levels[-1] else T["share"]
            if inherited and not allowance.is_timed:
                share = min(1.0, allowance.spent / max(1.0, allowance.work - allowance.spent))
            ranked, sse = self._search(level, inherited, share)
            if not level.resolves(sse):
                level.restore()
                ranked, _ = self._search(level, inherited, share, again=True)
            if level is not levels[-1]:
                inherited = [Given(level.centers(labels, k)) for labels in (ranked * 2)[: T["heirs"]]]
        return level, ranked[0]

    def _search(
        self, level: Level, inherited: list[Seeding], share: float, again: bool = False
    ) -> tuple[list[Array], float]:
        """The labels of the best distinct solutions, best first, and the lowest SSE."""
        allowance, done = self._allowance.share(share), min(1.0, self._allowance.used)

        def report(fraction: float, sse: float) -> None:
            self._task.report(0.9 * (done + (1 - done) * share * fraction), level.estimate(sse))

        task = replace(self._task, points=level.points, report=report)
        seedings = inherited or ([self._init] if self._init else [])
        if level.points.pass_work(task.k) > 2 * _MAX_PASS_WORK and task.k > 32:
            labels = self._labels(level, seedings[0], task.rng) if seedings else divided_start(task)
            if not allowance.is_timed:
                allowance = allowance.share(0.25)
            return [improve_by_regions(task, labels, allowance)], np.inf
        newcomer: Birth[Partition] = partial(fresh_member, level.points, task.k)
        if self._init and not isinstance(self._init, Given):
            newcomer = partial(self._seeded, level, self._init)
        founders = [partial(self._seeded, level, seeding) for seeding in seedings]
        tournament = Tournament(task, allowance, None if inherited else newcomer, self._plan.patience)
        best = tournament.play([*founders, newcomer, newcomer][: max(2, len(founders))], self._n_init, T["fin"] if share == 1 or inherited else T["heirs"])[0]
        if level.resolves(sse_of(best)):
            self._allowance.spent += allowance.spent
            self.start_sses = self.start_sses or tournament.start_sses
        if level.source is self._task.points and level.points is not level.source and not level.is_projected:
            # Each move left to the exact finish would cost it one more slow pass.
            for _ in range(2):
                best.expiry.fill(-1)
                reshape(best, task.k, task.k, 0.0, 0.0)
        return [member.labels for member in tournament.distinct_members(T["gap"])], sse_of(best)

    def _labels(self, level: Level, seeding: Seeding, rng: np.random.Generator) -> Array:
        workers = self._task.workers
        return level.labels(seeding(level.source, self._task.k, rng, workers), workers)

    def _seeded(self, level: Level, seeding: Seeding, rng: np.random.Generator) -> Partition:
        return member_from(level.points, self._labels(level, seeding, rng), self._task.k)


def _finish(task: Task, level: Level, labels: Array, stopping: Stopping) -> Solution:
    """Hartigan-Wong on all rows, in their own precision."""
    points, k = task.points, task.k
    if level.source is not points:
        centers = level.centers(labels, k)
        if stopping.is_due(0):
            return Solution(np.inf, centers, np.ones(k), 1, False)
        labels, _ = nearest(points.rows, centers, task.workers)
    part = points.partition(labels, k)
    points.prune_boldly(part)
    return converge(points, part, HARTIGAN, stopping, task.workers)


def _no_worse_than(task: Task, best: Solution, start: Array, stopping: Stopping) -> Solution:
    """A summary can mislead, but the caller's centres must never be made worse."""
    points, workers = task.points, task.workers
    if stopping.is_due(0):
        return best
    if best.sse <= (points.weights * nearest(points.rows, start, workers)[1]).sum():
        return best
    return LocalSearch("hartigan-wong", stopping)(points, start, workers)
