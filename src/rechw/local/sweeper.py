"""Sweeps of one partition, in kernel calls that are short and shared among threads."""

import numpy as np

from rechw.kernels.partition import Partition
from rechw.kernels.sweeps import (
    ASK,
    LISTED_WORK,
    LLOYD,
    WILLING,
    ask_neighbours,
    confirm_moves,
    descend,
    iterate_lloyd,
    move_willing,
    sweep,
    update_drifts,
)
from rechw.local.stopping import Stopping
from rechw.points.base import CALL_WORK, Points
from rechw.points.membership import cluster_order
from rechw.result import Array
from rechw.workers import Workers, row_blocks

# Short sweeps made in one kernel call.
_BATCH = 16


class Sweeper:
    """Makes a few short sweeps, or one long one for which threads first ask who would move.

    With a `graph` of each cluster's neighbours, itself among them, a row considers only those.

    Attributes:
        full_work: Of a sweep that visits every row, as the first one is taken to.
        was_cut_short: Whether the deadline came before all due rows were visited.
    """

    def __init__(
        self,
        points: Points,
        part: Partition,
        rule: int,
        stopping: Stopping,
        workers: Workers,
        graph: Array | None = None,
    ) -> None:
        self._points, self._part, self._rule = points, part, rule
        self._stopping, self._workers = stopping, workers
        self.full_work = points.pass_work(
            LISTED_WORK * part.shortlists.shape[1] or int(part.tally["k"][0])
        )
        self._graph = graph
        if graph is not None:
            self.full_work = points.pass_work(graph.shape[1])
        self._expected_work = self.full_work
        self.was_cut_short = False
        self._views: list[Partition] = []  # Those that no thread is using.

    def sweep(self) -> float:
        """Returns the gain of the last sweep made."""
        tally = self._part.tally[0]
        self._workers.checkpoint()
        before = tally["work"]
        if self._graph is None and len(self._points.tasks(self._expected_work)) == 1:
            gain = self._sweep_alone()
            self._expected_work = min(tally["work"] - before, self.full_work)
            return gain
        gain, rows = self.ask()
        self._expected_work = min(tally["work"] - before, self.full_work)
        gain = self._move(gain, rows)
        tally["cost"] -= gain
        tally["sweeps"] += gain > 0
        return gain

    def _sweep_alone(self) -> float:
        part, stopping = self._part, self._stopping
        is_short = len(self._points.tasks(self.full_work)) == 1 and part.shortlists.shape[1] <= 2
        left = (stopping.max_iter or np.inf) - part.tally["sweeps"][0]
        n_sweeps = int(min(left, _BATCH if is_short else 1))
        if self._rule == LLOYD:
            return iterate_lloyd(part, n_sweeps, stopping.tol)
        return descend(part, self._rule, n_sweeps, stopping.tol, np.inf)

    def ask(self) -> tuple[float, Array]:
        """Mark the rows that would gain by a move. Returns the sum of the gains, and the rows."""
        part, blocks = self._part, self._points.tasks(self._expected_work)
        update_drifts(part)
        graph, order = self._graph, np.empty(0, np.intp)
        if graph is not None:
            # Trimmed rows have no neighbours. Their slot is the last, and so they are left out.
            order = cluster_order(part.labels, len(part.clusters))
            order = order[: part.clusters["count"][: len(graph)].sum()]

        def ask(block: slice) -> tuple[float, float, Array]:
            own, gain = self._free_view(), 0.0
            own.tally[:] = part.tally
            if self._stopping.is_late:
                self.was_cut_short = True
            elif graph is None:
                gain = sweep(own, block.start, block.stop, self._rule, ASK)
            else:
                gain = ask_neighbours(own, order[block], graph, self._rule)
            if graph is None:
                rows = np.flatnonzero(part.bounds[block] == WILLING) + block.start
            else:
                rows = order[block][part.bounds[order[block]] == WILLING]
            work = own.tally["work"][0] - part.tally["work"][0]
            self._views.append(own)
            return gain, work, rows

        found = self._workers.map(ask, blocks)
        gains, works, rows = zip(*found, strict=True)
        part.tally["work"] += sum(works)
        return sum(gains), np.concatenate(rows)

    def _free_view(self) -> Partition:
        try:
            return self._views.pop()
        except IndexError:
            part, graph = self._part, self._graph
            n_scanned = len(part.clusters) if graph is None else graph.shape[1]
            return self._points.for_thread(part, 0 if part.shortlists.size else n_scanned)

    def _move(self, asked_gain: float, rows: Array) -> float:
        """Move the marked rows: all of them by Lloyd's rule, else those that still gain."""
        points, part, gain = self._points, self._part, 0.0
        for block in row_blocks(len(rows), int(CALL_WORK / (2 * points.move_work))):
            self._workers.checkpoint()
            if self._rule == LLOYD:
                move_willing(part, rows[block][0], rows[block][-1] + 1)
            else:
                gain += confirm_moves(part, rows[block], self._rule)
        if self._rule != LLOYD:
            return gain
        points.fill_empty(part)
        return asked_gain
