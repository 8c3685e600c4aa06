"""Sweeping until nothing moves: Hartigan-Wong, its Voronoi form and Lloyd."""

import time
from dataclasses import dataclass

import numpy as np

from rechw.kernels.bookkeeping import DUE, fill_empty, measure
from rechw.kernels.partition import Partition
from rechw.kernels.sweeps import ASK, CONFIRM, LLOYD, MOVE, VORONOI, advance_clocks, move_willing, sweep
from rechw.local.solution import Solution
from rechw.points.base import Points
from rechw.points.dense import DensePoints
from rechw.points.products import shortlists_of
from rechw.workers import Workers, row_blocks

# Less work than this is not worth waking a thread for.
_SHARED_WORK = 4e5


@dataclass(frozen=True)
class Stopping:
    """Limits on a local search. Without any, it runs until no row moves."""

    max_iter: int | None = None
    tol: float = 0.0  # A sweep that gains at most this share of the SSE is the last.
    deadline: float = np.inf  # On the clock of `time.perf_counter`.

    def is_due(self, n_iter: int) -> bool:
        out_of_sweeps = self.max_iter is not None and n_iter >= self.max_iter
        return out_of_sweeps or (self.deadline < np.inf and time.perf_counter() > self.deadline)


def suits_shortlists(points: Points, k: int) -> bool:
    """Whether comparing a row with all centres takes far longer than with a few."""
    return isinstance(points, DensePoints) and k > 48 and k * points.distance_work > 300


def converge(
    points: Points, part: Partition, rule: int, stopping: Stopping, workers: Workers
) -> Solution:
    """Improve a freshly summed partition in place.

    Pruning and shortlists may overlook a move, so the search has converged only when a sweep
    that skips nothing, on sums without piled-up rounding, moves no row.
    """
    k, tally = int(part.tally["k"][0]), part.tally[0]
    sweeper, shortlisted = _Sweeper(points, rule, workers), suits_shortlists(points, k)
    n_iter, sse = 0, measure(part) if stopping.tol else 0.0
    visits_all = renews_lists = True
    sse_at_check = np.inf
    while not stopping.is_due(n_iter):
        if shortlisted and renews_lists:
            shortlists = shortlists_of(points, part, stopping.deadline, workers)
            if shortlists is None:
                break
            part, listed_at = part._replace(shortlists=shortlists), tally["work"]
        gain = sweeper(part, visits_all)
        if visits_all:
            visited_at = tally["work"]
            if gain == 0 and (renews_lists or not shortlisted):
                return Solution.of(points, part, n_iter + 1, True)
        n_iter += gain > 0
        sse -= gain
        if 0 < gain <= stopping.tol * sse:
            break
        if rule == VORONOI and gain > 0 and n_iter % 16 == 0:
            # This rule can raise the SSE, and so go round in circles. Lloyd's cannot.
            if measure(part) >= sse_at_check * (1 - 1e-12):
                rule = sweeper.rule = LLOYD
            sse_at_check = tally["sse"]
        if rule == LLOYD and shortlisted:
            # Lloyd's path is fixed by its start, and an overlooked move would leave it.
            part.expiry.fill(DUE)
            continue
        # A check is made when nothing else moves, or when it has become cheap beside the work
        # since the last one: converging on a stale view would be wasted.
        renews_lists = shortlisted and (
            (gain == 0 and visits_all) or tally["work"] - listed_at > points.pass_work(k)
        )
        overdue = tally["work"] - visited_at > 6 * sweeper.full_work(part)
        visits_all = gain == 0 or renews_lists or overdue
        if gain == 0:
            points.add_up(part)
        elif visits_all:
            part.expiry.fill(DUE)
    return Solution.of(points, part, max(1, n_iter), False)


class _Sweeper:
    """Makes one sweep. For a long one, threads first ask which rows would move."""

    def __init__(self, points: Points, rule: int, workers: Workers) -> None:
        self._points, self.rule, self._workers = points, rule, workers
        self._last_work = np.inf

    def full_work(self, part: Partition) -> float:
        return self._points.pass_work(3 * part.shortlists.shape[1] or int(part.tally["k"][0]))

    def __call__(self, part: Partition, visits_all: bool) -> float:
        tally, n_rows, full_work = part.tally[0], self._points.n_rows, self.full_work(part)
        expected = full_work if visits_all else min(self._last_work, full_work)
        n_blocks = int(min(expected / _SHARED_WORK, max(16, full_work / 2e7)))
        self._workers.checkpoint()
        advance_clocks(part)
        before = tally["work"]
        if n_blocks >= 2 or self.rule == LLOYD:
            gain = self._ask(part, row_blocks(n_rows, -(-n_rows // max(1, n_blocks))))
            self._last_work = tally["work"] - before
            return self._follow_up(part, gain) if gain else 0.0
        gain = sweep(part, 0, n_rows, self.rule, MOVE)
        self._last_work = tally["work"] - before
        return gain

    def _ask(self, part: Partition, blocks: list[slice]) -> float:
        def ask(block: slice) -> tuple[float, float]:
            own = part._replace(scratch=part.scratch.copy(), tally=part.tally.copy())
            own.tally["work"] = 0
            return sweep(own, block.start, block.stop, self.rule, ASK), own.tally["work"][0]

        if len(blocks) == 1:
            return sweep(part, 0, blocks[0].stop, self.rule, ASK)
        gains, works = zip(*self._workers.map(ask, blocks), strict=True)
        part.tally["work"] += sum(works)
        return sum(gains)

    def _follow_up(self, part: Partition, promised: float) -> float:
        """Move the willing rows: all of them by Lloyd's rule, else those that still gain."""
        points, gain = self._points, 0.0
        for block in points.blocks(self.full_work(part) / points.n_rows + points.move_work):
            self._workers.checkpoint()
            if self.rule == LLOYD:
                move_willing(part, block.start, block.stop)
            else:
                gain += sweep(part, block.start, block.stop, self.rule, CONFIRM)
        if self.rule == LLOYD and not part.clusters["count"][: part.tally["k"][0]].all():
            fill_empty(part)
        return promised if self.rule == LLOYD else gain
