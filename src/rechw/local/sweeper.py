"""One step of a descent, in kernel calls that are short and shared among threads."""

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
from rechw.local.stopping import Stopping
from rechw.points.base import Points
from rechw.workers import Workers, row_blocks

# Less work than this is not worth waking a thread for.
_SHARED_WORK = 4e5
# Short sweeps made in one kernel call.
_BATCH = 16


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
