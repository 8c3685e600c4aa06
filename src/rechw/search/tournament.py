"""The population search of `KMeans`.

Each member improves by trials of its own: it takes clusters from the others, and it splits and
removes clusters. A child replaces only its own parent, which keeps the members different. The
worst drop out as the allowance is used up, so the last of it goes to the best.
"""

from functools import partial

import numpy as np

from rechw.kernels.partition import Partition
from rechw.limits import require_memory
from rechw.points.base import CALL_WORK
from rechw.search.allowance import Allowance
from rechw.search.members import TOLERANCE, Mates, make_trials, member_from, sse_of, start_work
from rechw.search.population import Birth, Evolution
from rechw.search.task import Task

# The share of the allowance that goes to starts. Trials gain far more for their work.
_STARTS_SHARE = 0.25
_MAX_MEMBERS = 48
_MAX_BYTES = 2**24
# The generations that the first population could afford. A shrinking one gets more.
_GENERATIONS = 10
# With less work than this in a turn, Python would take more time than the kernels.
_LEAST_TURN = 4e5
# Up to about this much work, two finalists find more than four, and nobody waits for either.
_SHORT_SEARCH = 4e7


class Tournament(Evolution[Partition]):
    """`newcomer` fills the population and replaces clones.

    The search ends early if it has gained nothing in the second half of its work, nor in
    `patience` passes' worth.
    """

    def __init__(
        self,
        task: Task,
        allowance: Allowance,
        newcomer: Birth[Partition],
        patience: float,
        n_finalists: int,
    ) -> None:
        super().__init__(task)
        self._allowance, self._newcomer, self._n_finalists = allowance, newcomer, n_finalists
        self._patience = patience * task.points.pass_work(task.k)
        self._start_work = start_work(task.points, task.k)
        self._children: list[Partition] = []
        self._best, self._spent_at_best = np.inf, 0.0
        self.start_sses: list[float] = []

    def play(self, founders: list[Birth[Partition]], least_size: int) -> None:
        """Run with these founders, and as many newcomers as pay."""
        allowance, points = self._allowance, self.task.points
        member_bytes = points.partition_bytes(2 * self.task.k)
        affordable = min(
            _STARTS_SHARE * allowance.work / self._start_work,
            allowance.work / (_GENERATIONS * _LEAST_TURN),
            _MAX_BYTES / member_bytes,
            _MAX_MEMBERS,
        )
        # Members are what threads share, so their number is even, and higher in a long search.
        n_pairs = (allowance.work / max(2 * self._start_work, _SHORT_SEARCH)) ** (1 / 3)
        narrowest = 2 * round(min(max(n_pairs, 1), 4))
        self._n_finalists = max(self._n_finalists, narrowest)
        self._size = max(narrowest, least_size, len(founders), 2 * round(affordable / 2))
        # Each thread needs a child, and the members' labels and distances are copied twice.
        n_partitions = self._size + min(self._size, self.task.workers.n_threads)
        require_memory(
            n_partitions * member_bytes + self._size * 24 * points.n_rows,
            f"Searching from {self._size:,} starts",
        )
        self.select(self.bear(founders + [self._newcomer] * (self._size - len(founders))))
        self.start_sses = [sse_of(member) for member in self.members]
        allowance.work = max(allowance.work, 1.6 * allowance.spent)  # Some trials, always.
        self._used_at_start = min(allowance.used, 0.98)
        self.run([])

    def distinct_members(self, gap: float) -> list[Partition]:
        """Best first, each with an SSE above the one before by at least the share `gap`."""
        distinct = self.members[:1]
        for member in self.members:
            if sse_of(member) > sse_of(distinct[-1]) * (1 + gap):
                distinct.append(member)
        return distinct

    def births(self) -> list[Birth[Partition]]:
        allowance, used = self._allowance, self._allowance.used
        fruitless = allowance.spent - self._spent_at_best
        stagnant = fruitless > max(self._patience, self._spent_at_best) and not allowance.is_timed
        if used >= 0.99 or stagnant or self._best == 0:
            return []
        stage = (used - self._used_at_start) / (1 - self._used_at_start)
        shrinkage = min(1, self._n_finalists / self._size) ** stage
        size, work_left = 2 * max(1, round(self._size * shrinkage / 2)), (1 - used) * allowance.work
        # A newcomer needs time to catch up. Without it, a clone's trials are the better buy.
        has_time = work_left > 4 * size * self._start_work
        members = (self.distinct_members(1e-6) if has_time else self.members)[:size]
        turn = max(allowance.work / (_GENERATIONS * self._size), _LEAST_TURN)
        turn = min(turn, CALL_WORK / 2, work_left / size)
        # Twice over, so that each member's mates are one slice that leaves it out.
        labels = np.array([member.labels for member in members] * 2)
        distances = np.array([member.distances for member in members] * 2)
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
        rng: np.random.Generator,
    ) -> Partition:
        points, k = self.task.points, self.task.k
        if member.tally["moves"][0] > 200 * points.n_rows:
            member = member_from(points, member.labels, k)  # Sheds the rounding in its sums.
        try:
            child = self._children.pop()
        except IndexError:
            child = points.blank(2 * k)
        make_trials(member, child, mates, work, tolerance, rng)
        self._children.append(child)
        return member

    def select(self, children: list[Partition]) -> None:
        for child in children:
            self._allowance.spent += float(child.tally["work"][0])
            child.tally["work"] = 0
        self.members = sorted(children, key=sse_of)
        if sse_of(self.members[0]) < self._best * (1 - 1e-5):
            self._best, self._spent_at_best = sse_of(self.members[0]), self._allowance.spent

    def progress(self) -> tuple[float, float]:
        return min(1.0, self._allowance.used), sse_of(self.members[0])
