"""The population search of `KMeans`.

Each member improves by trials of its own: it takes clusters from the others, and it splits and
removes clusters. A child replaces only its own parent, which keeps the members different. The
worst drop out as the budget is used up, so the last of it goes to the best.
"""

from functools import partial

import numpy as np

from rechw.kernels.partition import Partition
from rechw.limits import require_memory
from rechw.points.base import CALL_WORK
from rechw.search.budget import Budget
from rechw.search.operators import TOLERANCE, Mates, make_trials, member_from, cost_of, start_work
from rechw.streams import streams
from dataclasses import replace
from rechw._tune import T
from rechw.search.operators import fresh_member, tree_member
from rechw.search.task import Task

# The share of the budget that goes to starts. Trials gain far more for their work.
_STARTS_SHARE = 0.25
_MAX_MEMBERS = 48
_MAX_BYTES = 2**24
# The generations that the first population could afford. A shrinking one gets more.
_GENERATIONS = 10
# With less work than this in a turn, Python would take more time than the kernels.
_LEAST_TURN = 4e5
# Up to about this much work, two finalists find more than four, and nobody waits for either.
_SHORT_SEARCH = 4e7


class Population:
    """`newcomer` fills the population and replaces clones.

    The search ends early if it has gained nothing in the second half of its work, nor in
    `patience` passes' worth.
    """

    def __init__(
        self,
        task: Task,
        budget: Budget,
        patience: float,
        n_finalists: int,
    ) -> None:
        self.task = task
        self._streams = []
        self.log = []
        self._budget, self._newcomer, self._n_finalists = budget, None, n_finalists
        self.scores = np.zeros((9, 3))
        self._patience = patience * task.points.pass_work(task.k)
        self._start_work = start_work(task.points, task.k)
        self._children: list[Partition] = []
        self._best, self._spent_at_best = np.inf, 0.0
        self.start_sses: list[float] = []

    def play(self, founders: list[object], least_size: int) -> None:
        """Run with these founders, and as many newcomers as pay."""
        budget, points = self._budget, self.task.points
        member_bytes = points.partition_bytes(2 * self.task.k)
        affordable = min(
            T("ss", .25) * budget.work / self._start_work,
            budget.work / (_GENERATIONS * _LEAST_TURN),
            _MAX_BYTES / member_bytes,
            _MAX_MEMBERS,
        )
        # Members are what threads share, so their number is even, and higher in a long search.
        n_pairs = (budget.work / max(2 * self._start_work, _SHORT_SEARCH)) ** (1 / 3)
        narrowest = 2 * round(min(max(n_pairs, 1), 4))
        self._n_finalists = max(self._n_finalists, narrowest)
        self._size = max(narrowest, least_size, len(founders), 2 * round(affordable / 2))
        # Each thread needs a child, and the members' labels and distances are copied twice.
        n_partitions = self._size + min(self._size, self.task.workers.n_threads)
        require_memory(
            n_partitions * member_bytes + self._size * 24 * points.n_rows,
            f"Searching from {self._size:,} starts",
        )
        hot = int(T("hs", 0) * budget.work / self._size / (points.pass_work(self.task.k) + .25 * points.n_rows * points.move_work))
        hot = max(hot, T("hmin", 0))
        self._newcomer = partial(fresh_member, hot=hot)
        founders = [partial(f, hot=hot if least_size or T("hheir", 0) else 0) for f in founders]
        self.select(self.bear(founders + [partial(tree_member, hot=int(hot * T("thot", 1))) if i % T("tree", 2) == 1 and type(points).__name__ != "GramPoints" else self._newcomer for i in range(self._size - len(founders))]))
        self.start_sses = [cost_of(member) for member in self.members]
        budget.work = max(budget.work, 1.6 * budget.spent)  # Some trials, always.
        self._used_at_start = min(budget.used, 0.98)
        while births := self.births():
            self.select(self.bear(births))
            self.task.report(*self.progress())

    def bear(self, births):
        self._streams += [replace(self.task, rng=rng) for rng in streams(self.task.rng, max(0, len(births) - len(self._streams)))]
        return self.task.workers.map(lambda job: job[0](job[1]), zip(births, self._streams))

    def distinct_members(self, gap: float) -> list[Partition]:
        """Best first, each with an SSE above the one before by at least the share `gap`."""
        distinct = self.members[:1]
        for member in self.members:
            if cost_of(member) > cost_of(distinct[-1]) * (1 + gap):
                distinct.append(member)
        return distinct

    def births(self) -> list[object]:
        budget, used = self._budget, self._budget.used
        fruitless = budget.spent - self._spent_at_best
        stagnant = fruitless > max(self._patience, self._spent_at_best) and not budget.is_timed
        self.log.append((budget.spent, cost_of(self.members[0]), np.mean([cost_of(m) for m in self.members[:2]])))
        if T("eps", 0) and budget.spent > T("minw", 1e7):
            past = [c for s, c, _ in self.log if s <= budget.spent * T("back", .5)]
            stagnant = bool(past) and past[-1] - self.log[-1][1] < T("eps", 0) * past[-1]
            if T("agree", 0):
                stagnant = stagnant and cost_of(self.members[len(self.members) // 2]) < self.log[-1][1] * (1 + T("agree", 0))
        if used >= 0.99 or stagnant or self._best == 0:
            return []
        stage = (used - self._used_at_start) / (1 - self._used_at_start)
        shrinkage = min(1, self._n_finalists / self._size) ** stage
        size, work_left = 2 * max(1, round(self._size * shrinkage / 2)), (1 - used) * budget.work
        # A newcomer needs time to catch up. Without it, a clone's trials are the better buy.
        has_time = work_left > 4 * size * self._start_work
        members = (self.distinct_members(1e-6) if has_time else self.members)[:size]
        turn = max(budget.work / (_GENERATIONS * self._size), _LEAST_TURN)
        turn = min(turn, CALL_WORK / 2, work_left / size)
        # Twice over, so that each member's mates are one slice that leaves it out.
        labels = np.array([member.labels for member in members] * 2)
        distances = np.array([member.row_costs for member in members] * 2)
        births = [self._newcomer] * (size - len(members))
        for rank, member in enumerate(members):
            others = slice(rank + 1, rank + len(members))
            mates = (labels[others], distances[others]) if len(members) > 1 else None
            births.append(partial(self._take_turn, member, mates, turn, TOLERANCE * 0.1**stage))
        return births

    def _take_turn(
        self,
        member: Partition,
        mates: Mates | None,
        work: float,
        tolerance: float,
        task,
    ) -> Partition:
        rng = task.rng
        points, k = self.task.points, self.task.k
        if member.tally["moves"][0] > 200 * points.n_rows:
            member = member_from(task, member.labels)  # Sheds the rounding in its sums.
        try:
            child = self._children.pop()
        except IndexError:
            child = points.blank(2 * k)
        make_trials(member, child, mates, work, tolerance, rng, self.scores)
        self._children.append(child)
        return member

    def select(self, children: list[Partition]) -> None:
        for child in children:
            self._budget.spent += float(child.tally["work"][0])
            child.tally["work"] = 0
        self.members = sorted(children, key=cost_of)
        if cost_of(self.members[0]) < self._best * (1 - 1e-5):
            self._best, self._spent_at_best = cost_of(self.members[0]), self._budget.spent

    def progress(self) -> tuple[float, float]:
        return min(1.0, self._budget.used), cost_of(self.members[0])
