"""The search of one level by a population of solutions.

Each member improves by trials of its own: it takes clusters from the others, and it splits and
removes clusters. A child replaces only its own parent, which keeps the members different. The
worst drop out as the budget is used up, so the last of it goes to the best.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from rechw.kernels.partition import Partition
from rechw.limits import require_memory
from rechw.points.base import CALL_WORK, N_TASKS
from rechw.result import Array
from rechw.search.budget import Budget
from rechw.search.operators import TOLERANCE, Mates, cost_of, make_trials, member_from
from rechw.search.route import Effort
from rechw.search.starts import (
    Start,
    bisected_start,
    free_start,
    split_and_merged,
    start_work,
    tree_start,
)
from rechw.search.task import Task
from rechw.search.trimming import Trimming, set_cut, trimming_of
from rechw.streams import streams

# The shares of the budget for making starts, and for annealing them. Trials gain most.
_STARTS_SHARE, _ANNEALING_SHARE = 0.15, 0.25
_MAX_MEMBERS = 3 * N_TASKS
# Further members start afresh, as a coarser level can mislead all of its solutions alike.
_N_WARM_MEMBERS = 4
# A larger population would leave the processor's cache.
_MAX_BYTES = 2**25
# The generations that the first population could afford. A shrinking one gets more.
_GENERATIONS = 16
# With less work than this in a turn, Python would take more time than the kernels.
_LEAST_TURN = 4e5
# Each member that is kept to the end gets at least this much work, so long searches keep more.
_FINALIST_WORK = 4e7
# The tolerance of a trial's descent falls from the first to the second, as the gains get smaller.
_TOLERANCES = 3 * TOLERANCE, TOLERANCE / 7
# No search counts as settled in fewer generations.
_LEAST_GENERATIONS = 3
# After this many moves for each row, a member's float32 sums are added up afresh.
_MOST_MOVES = 200
# A smaller change of the cut would only unsettle the members.
_LEAST_CUT_CHANGE = 0.02


class Population:
    """Makes the first members: one from each of `starts`, and more while they pay.

    Args:
        n_init: The least number of separate starts. With 0, `starts` are the best solutions of a
            coarser level, and the first few members are copies of them.

    Attributes:
        members: Best first.
        start_costs: Of the first members.
    """

    def __init__(self, task: Task, budget: Budget, starts: list[Start], n_init: int) -> None:
        self._task, self._budget = task, budget
        points, k = task.points, task.k
        member_bytes, member_work = points.partition_bytes(2 * k), start_work(task)
        n_finalists = min(budget.work / max(_FINALIST_WORK, 3 * member_work), N_TASKS)
        # Trials under size limits are far fewer, so fewer members can share them.
        self._n_finalists = 2 if task.limits else _in_pairs(n_finalists)
        affordable = min(
            _STARTS_SHARE * budget.work / member_work,
            budget.work / (_GENERATIONS * _LEAST_TURN),
            _MAX_BYTES / member_bytes,
            _MAX_MEMBERS,
        )
        size = max(self._n_finalists, _in_pairs(affordable), n_init, len(starts))
        # Each thread needs a child, and the members' labels and costs are copied twice.
        require_memory(
            (size + min(size, task.workers.n_threads)) * member_bytes + size * 24 * points.n_rows,
            f"Searching from {size:,} starts",
        )
        if not n_init:
            starts = (starts * _N_WARM_MEMBERS)[: min(size, _N_WARM_MEMBERS)]
        others = self._fresh_starts(size)
        starts = starts + [others[n % len(others)] for n in range(size - len(starts))]

        self._tasks = [replace(task, rng=rng) for rng in streams(task.rng, size)]
        self._children: list[Partition] = []
        self._history: list[tuple[float, float]] = []  # The work spent, and the lowest cost.
        self._best_trimming, self._best_trimmed = Trimming(np.inf, np.inf), list[Array]()
        self._advance(starts)
        self.start_costs = [cost_of(member) for member in self.members]

    def _fresh_starts(self, size: int) -> list[Start]:
        """The kinds of start to take in turn."""
        if self._task.limits:
            return [free_start, bisected_start]
        points, rules, n_sweeps = self._task.points, self._task.rules, 0
        if "annealing" in rules:
            work = min(_ANNEALING_SHARE * self._budget.work / size, 4 * CALL_WORK)
            n_sweeps = int(
                work / (points.pass_work(self._task.k) + points.n_rows * points.move_work / 8)
            )
        second = tree_start if "trees" in rules and points.has_columns else split_and_merged
        kinds = split_and_merged, second, split_and_merged
        return [partial(kind, annealing_sweeps=n_sweeps) for kind in kinds]

    def evolve(self, effort: Effort) -> None:
        """Make trials until the budget is spent, or they no longer gain."""
        budget, first_size = self._budget, len(self.members)
        budget.work = max(budget.work, (1 + effort.least_trials) * budget.spent)
        used_at_start, (loose, tight) = budget.used, _TOLERANCES
        while (used := budget.used) < 0.99 and not self._has_settled(effort.least_gain):
            stage = (used - used_at_start) / (1 - used_at_start)
            members = self.members[
                : _in_pairs(first_size * (self._n_finalists / first_size) ** stage)
            ]
            work = max(budget.work / (_GENERATIONS * first_size), _LEAST_TURN)
            work = min(work, CALL_WORK / 2, (1 - used) * budget.work / len(members))
            tolerance = loose * (tight / loose) ** stage
            # Twice over, so that each member's mates are one slice that leaves it out.
            labels = np.array([member.labels for member in members] * 2)
            costs = np.array([member.row_costs for member in members] * 2)
            turns: list[Start] = []
            for rank, member in enumerate(members):
                others = slice(rank + 1, rank + len(members))
                mates = (labels[others], costs[others]) if "crossover" in self._task.rules else None
                turns.append(partial(self._take_turn, member, mates, work, tolerance))
            self._advance(turns)

    def _has_settled(self, least_gain: float) -> bool:
        """Whether the second half of the work so far has gained less than this share."""
        spent, lowest = self._history[-1]
        may_stop = "early-stop" in self._task.rules and not self._budget.is_timed
        if may_stop and self._task.limits:
            # Rows of uneven weight fit together in many ways, which only many trials find.
            may_stop = bool(np.ptp(self._task.points.weights) == 0)
            if may_stop and len(self._history) > 1 and self._mostly_agree():
                return True
        earlier = [cost for work, cost in self._history if work <= spent / 2]
        if may_stop and earlier and len(self._history) > _LEAST_GENERATIONS:
            return earlier[-1] <= lowest * (1 + least_gain)
        return not lowest > 0

    def _mostly_agree(self) -> bool:
        """Whether the members are many, and most of them have the best cost."""
        best, middle = self.members[0], self.members[len(self.members) // 2]
        is_common = cost_of(middle) <= cost_of(best) * (1 + TOLERANCE / 10)
        return is_common and len(self.members) >= N_TASKS / 2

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

    def _advance(self, steps: list[Start]) -> None:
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
        """Keep the best solution by the true objective, and give all members its cut."""
        points = self._task.points
        for member in self.members:
            if (found := trimming_of(points, member)) < self._best_trimming:
                self._best_trimming, self._best_trimmed = found, [points.labels(member)]
        cut = self._best_trimming.cut
        if abs(cut - self.members[0].tally["cut"][0]) > _LEAST_CUT_CHANGE * cut:
            for member in self.members:
                set_cut(points, member, cut)
            self.members.sort(key=cost_of)
            self._history.clear()

    def best_labels(self, count: int) -> list[Array]:
        """Of up to this many of the best solutions, leaving out members that have become copies."""
        distinct = self.members[:1]
        for member in self.members:
            if cost_of(member) > cost_of(distinct[-1]) * (1 + TOLERANCE):
                distinct.append(member)
        return [*self._best_trimmed, *map(self._task.points.labels, distinct[:count])][:count]


def _in_pairs(count: float) -> int:
    """Members are what threads share, so their number is even."""
    return 2 * max(1, round(count / 2))
