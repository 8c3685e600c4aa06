"""Sweeping until nothing moves: Hartigan-Wong, its Voronoi form and Lloyd."""

import time
from dataclasses import dataclass

import numpy as np

from rechw.kernels.bookkeeping import DUE, measure
from rechw.kernels.partition import Partition
from rechw.kernels.sweeps import (
    ASK,
    CONFIRM,
    LLOYD,
    VORONOI,
    advance_clocks,
    descend,
    iterate_lloyd,
    move_willing,
    sweep,
)
from rechw.local.solution import Solution
from rechw.points.base import Points
from rechw.points.dense import DensePoints
from rechw.points.products import shortlists_of
from rechw.workers import Workers, row_blocks

# Less work than this is not worth waking a thread for.
_SHARED_WORK = 4e5
# Short sweeps made in one kernel call.
_BATCH = 16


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
    """Improve a freshly summed partition in place, within its shortlists if it has any.

    Pruning and shortlists may overlook a move, so the search has converged only when a sweep
    that skips nothing, on sums without piled-up rounding, moves no row.
    """
    k, tally = int(part.tally["k"][0]), part.tally[0]
    sweeper = Sweeper(points, rule, stopping, workers)
    shortlisted = suits_shortlists(points, k) and not part.shortlists.size
    tally["sweeps"], tally["sse"] = 0, measure(part) if stopping.tol else 0.0
    visits_all = renews_lists = True
    listed_at = visited_at = 0.0
    while not stopping.is_due(n_iter := int(tally["sweeps"])):
        if shortlisted and renews_lists:
            shortlists = shortlists_of(points, part, stopping.deadline, workers)
            if shortlists is None:
                break
            part, listed_at = part._replace(shortlists=shortlists), tally["work"]
        gain = sweeper(part, visits_all)
        is_stable = visits_all and tally["sweeps"] == n_iter
        if is_stable and (renews_lists or not shortlisted):
            return Solution.of(points, part, n_iter + 1, True)
        if 0 < gain <= stopping.tol * tally["sse"]:
            break
        if sweeper.rule == LLOYD and shortlisted:
            # Lloyd's path is fixed by its start, and an overlooked move would leave it.
            part.expiry.fill(DUE)
            visits_all = renews_lists = True
            continue
        # A check is made when nothing else moves, or when it has become cheap beside the work
        # since the last one: converging on a stale view would be wasted.
        visited_at = tally["work"] if visits_all else visited_at
        renews_lists = shortlisted and (
            is_stable or tally["work"] - listed_at > points.pass_work(k)
        )
        overdue = tally["work"] - visited_at > 6 * sweeper.full_work(part)
        visits_all = gain == 0 or renews_lists or overdue
        if gain == 0:
            points.add_up(part, workers)
        elif visits_all:
            part.expiry.fill(DUE)
    return Solution.of(points, part, max(1, int(tally["sweeps"])), False)


class Sweeper:
    """Makes a few short sweeps, or one long one for which threads first ask who would move."""

    def __init__(self, points: Points, rule: int, stopping: Stopping, workers: Workers) -> None:
        self._points, self.rule, self._stopping, self._workers = points, rule, stopping, workers
        self._last_work = np.inf
        self._checked_at, self._checked_sse = 0, np.inf

    def full_work(self, part: Partition) -> float:
        return self._points.pass_work(3 * part.shortlists.shape[1] or int(part.tally["k"][0]))

    def __call__(self, part: Partition, visits_all: bool) -> float:
        """Returns the gain of the last sweep."""
        tally, n_rows, full_work = part.tally[0], self._points.n_rows, self.full_work(part)
        self._workers.checkpoint()
        if self.rule == VORONOI and tally["sweeps"] >= self._checked_at + _BATCH:
            # This rule can raise the SSE, and so go round in circles. Lloyd's cannot.
            if measure(part) >= self._checked_sse * (1 - 1e-12):
                self.rule = LLOYD
                part.expiry.fill(DUE)
            self._checked_at, self._checked_sse = tally["sweeps"], tally["sse"]
        expected = full_work if visits_all else min(self._last_work, full_work)
        n_blocks = int(min(expected / _SHARED_WORK, max(16, full_work / 2e7)))
        before = tally["work"]
        if n_blocks < 2:
            is_short = full_work < 2 * _SHARED_WORK and part.shortlists.shape[1] <= 2
            left = (self._stopping.max_iter or np.inf) - tally["sweeps"]
            n_sweeps, tol = int(min(left, _BATCH if is_short else 1)), self._stopping.tol
            if self.rule == LLOYD:
                gain = iterate_lloyd(part, n_sweeps, tol)
            else:
                gain = descend(part, self.rule, n_sweeps, tol, np.inf)
            self._last_work = tally["work"] - before
            return gain
        advance_clocks(part)
        gain = self._ask(part, row_blocks(n_rows, -(-n_rows // n_blocks)))
        self._last_work = tally["work"] - before
        gain = self._follow_up(part, gain) if gain else 0.0
        tally["sse"] -= gain
        tally["sweeps"] += gain > 0
        return gain

    def _ask(self, part: Partition, blocks: list[slice]) -> float:
        def ask(block: slice) -> tuple[float, float]:
            own = part._replace(scratch=part.scratch.copy(), tally=part.tally.copy())
            own.tally["work"] = 0
            return sweep(own, block.start, block.stop, self.rule, ASK), own.tally["work"][0]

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
        if self.rule == LLOYD:
            points.fill_empty(part)
        return promised if self.rule == LLOYD else gain
