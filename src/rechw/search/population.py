"""The search of one level by a population of solutions.

Each member improves by trials of its own: it takes clusters from the others, and it splits and
removes clusters. A child replaces only its own parent, which keeps the members different. The
worst drop out as the budget is used up, so the last of it goes to the best.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from rechw._tune import T
from rechw.kernels.partition import Partition
from rechw.limits import require_memory
from rechw.points.base import CALL_WORK, N_TASKS
from rechw.search.budget import Budget
from rechw.search.operators import TOLERANCE, Mates, cost_of, make_trials, member_from
from rechw.search.starts import Start, split_and_merged, start_work, tree_start
from rechw.search.task import Task
from rechw.search.trimming import cut_of, set_cut
from rechw.streams import streams

# The shares of the budget for making starts, and for annealing them. Trials gain most.
_STARTS_SHARE, _ANNEALING_SHARE = 0.15, 0.2
# However costly the starts, the trials get this share of their work.
_LEAST_TRIALS_SHARE = 0.6
_MAX_MEMBERS = 3 * N_TASKS
# A larger population would leave the processor's cache.
_MAX_BYTES = 2**25
# The generations that the first population could afford. A shrinking one gets more.
_GENERATIONS = 12
# With less work than this in a turn, Python would take more time than the kernels.
_LEAST_TURN = 4e5
# Each member that is kept to the end gets at least this much work, so long searches keep more.
_FINALIST_WORK = 5e7
# After this many moves for each row, a member's float32 sums are added up afresh.
_MOST_MOVES = 200


class Population:
    """Makes the first members: one from each of `starts`, and more while they pay.

    Args:
        least_size: The least number of members.
        is_warm: Whether `starts` are the best solutions of a coarser level.

    Attributes:
        members: Best first.
        start_costs: Of the first members.
    """

    def __init__(
        self, task: Task, budget: Budget, starts: list[Start], least_size: int, is_warm: bool
    ) -> None:
        self._task, self._budget = task, budget
        points, k = task.points, task.k
        member_bytes, member_work = points.partition_bytes(2 * k), start_work(points, k)
        n_finalists = min(budget.work / max(T("fw", _FINALIST_WORK), 4 * member_work), N_TASKS)
        affordable = min(
            T("ss", _STARTS_SHARE) * budget.work / member_work,
            budget.work / (T("gens", _GENERATIONS) * _LEAST_TURN),
            _MAX_BYTES / member_bytes,
            _MAX_MEMBERS,
        )
        self._n_finalists = _in_pairs(n_finalists)
        size = max(self._n_finalists, _in_pairs(affordable), least_size, len(starts))
        # Each thread needs a child, and the members' labels and costs are copied twice.
        require_memory(
            (size + min(size, task.workers.n_threads)) * member_bytes + size * 24 * points.n_rows,
            f"Searching from {size:,} starts",
        )
        n_sweeps = 0
        if "annealing" in task.rules:
            sweep_work = points.pass_work(k) + points.n_rows * points.move_work / 8
            n_sweeps = int(
                min(T("hs", _ANNEALING_SHARE) * budget.work / size, 4 * CALL_WORK) / sweep_work
            )
        kinds = [split_and_merged]
        if "trees" in task.rules and points.has_columns:
            kinds += [split_and_merged] * T("nsplit", 0)
            kinds.insert(1, tree_start)
        fresh = [
            partial(kinds[n % len(kinds)], annealing_sweeps=n_sweeps)
            for n in range(size - len(starts))
        ]

        self._tasks = [replace(task, rng=rng) for rng in streams(task.rng, size)]
        self._children: list[Partition] = []
        self._history: list[tuple[float, float]] = []  # The work spent, and the lowest cost.
        self._advance([*starts, *fresh])
        self.start_costs = [cost_of(member) for member in self.members]
        budget.work = max(budget.work, (1 + T("always", _LEAST_TRIALS_SHARE)) * budget.spent)

    def evolve(self, least_gain: float) -> None:
        """Make trials until the budget is spent, or they gain less than this share."""
        budget, first_size = self._budget, len(self.members)
        used_at_start = budget.used
        while (used := budget.used) < 0.99 and not self._has_settled(least_gain):
            stage = (used - used_at_start) / (1 - used_at_start)
            size = _in_pairs(first_size * (self._n_finalists / first_size) ** stage)
            members = self.members[:size]
            work = max(budget.work / (T("gens", _GENERATIONS) * first_size), _LEAST_TURN)
            work = min(work, CALL_WORK / 2, (1 - used) * budget.work / len(members))
            tolerance = T("tol", 3 * TOLERANCE) * T("tolf", 0.05) ** stage
            # Twice over, so that each member's mates are one slice that leaves it out.
            labels = np.array([member.labels for member in members] * 2)
            costs = np.array([member.row_costs for member in members] * 2)
            turns = []
            for rank, member in enumerate(members):
                others = slice(rank + 1, rank + len(members))
                mates = (labels[others], costs[others]) if "crossover" in self._task.rules else None
                turns.append(partial(self._take_turn, member, mates, work, tolerance))
            self._advance(turns)

    def _has_settled(self, least_gain: float) -> bool:
        """Whether the second half of the work so far has gained less than this share."""
        spent, lowest = self._history[-1]
        if lowest == 0:
            return True
        if self._budget.is_timed or "early-stop" not in self._task.rules:
            return False
        earlier = [cost for work, cost in self._history if work <= spent * T("back", 0.5)]
        if len(self._history) <= T("ming", 2) or spent < T("minw", 0):
            return False
        agreed = cost_of(self.members[int(len(self.members) * T("aq", 0.5))]) <= lowest * (
            1 + T("agree", 1) * least_gain
        )
        return bool(earlier) and earlier[-1] <= lowest * (1 + least_gain) and agreed

    def _take_turn(
        self, member: Partition, mates: Mates | None, work: float, tolerance: float, task: Task
    ) -> Partition:
        points = task.points
        if member.tally["moves"][0] > _MOST_MOVES * points.n_rows:
            task = replace(task, cut=member.tally["cut"][0])
            member = member_from(task, points.labels(member))
        try:
            child = self._children.pop()
        except IndexError:
            child = points.blank(2 * task.k)
        make_trials(task, member, child, mates, work, tolerance)
        self._children.append(child)
        return member

    def _advance(self, steps: list[Callable[[Task], Partition]]) -> None:
        """Make the next members side by side. Each step has a random stream of its own."""
        task, budget = self._task, self._budget
        members = task.workers.map(
            lambda job: job[0](job[1]), zip(steps, self._tasks, strict=False)
        )
        for member in members:
            budget.spent += float(member.tally["work"][0])
            member.tally["work"] = 0
        self.members = sorted(members, key=cost_of)
        if task.points.objective.trim:
            self._follow_cut()
        self._history.append((budget.spent, cost_of(self.members[0])))
        task.report(min(1.0, budget.used), cost_of(self.members[0]))

    def _follow_cut(self) -> None:
        points, best = self._task.points, self.members[0]
        cut = cut_of(points, best)
        if abs(cut - best.tally["cut"][0]) > 0.02 * cut:  # Less would only unsettle the members.
            for member in self.members:
                set_cut(points, member, cut)
            self.members.sort(key=cost_of)
            self._history.clear()

    def distinct_members(self, gap: float) -> list[Partition]:
        """Best first, each with a cost above the one before by at least the share `gap`."""
        distinct = self.members[:1]
        for member in self.members:
            if cost_of(member) > cost_of(distinct[-1]) * (1 + gap):
                distinct.append(member)
        return distinct


def _in_pairs(count: float) -> int:
    """Members are what threads share, so their number is even."""
    return 2 * max(1, round(count / 2))
