"""The population search of `KMeans`.

Each member improves by trials of its own: it takes clusters from the others, and it splits and
removes clusters. A child replaces only its own parent, which keeps the members different. The
worst drop out as the allowance is used up, so the last of it goes to the best.
"""

from functools import cache, partial

import numpy as np

from rechw.kernels.partition import Partition
from rechw.kernels.trials import BREATHE, CROSS, SWAP, grow, improve, recover
from rechw.points.base import CALL_WORK, Points
from rechw.result import Array
from rechw.search.allowance import Allowance
from rechw.search.population import Birth, Evolution
from rechw.search.task import Task

T = dict(
    tol=1e-4, pop=0.1, maxpop=48, gens=10, minq=4e5, shape=1.0, table=None, over=2.0, endtol=0.1
)

_TABLE_BYTES = 2**27
_CLONE = 1e-6


@cache
def _trials(k: int, with_mates: bool) -> Array:
    """Operators and how many clusters they change. The cheap ones are listed more often."""
    mutations = [(BREATHE, -(-k // 5)), *[(BREATHE, 1)] * 3, *[(SWAP, 1)] * 3]
    crossovers = [(CROSS, k), *[(CROSS, -(-k // 4))] * 2, *[(CROSS, min(k, 4))] * 2]
    if T["table"]:
        mutations, crossovers = T["table"](k)
    return np.array(mutations + crossovers * with_mates, np.int64)


def member_from(points: Points, labels: Array, k: int) -> Partition:
    """The local optimum that these labels lead to, with room for a trial's extra clusters."""
    part = points.partition(labels, k, 2 * k)
    points.prune_boldly(part)
    recover(part, k, T["tol"], np.inf)
    return part


def overclustered(points: Points, k: int, rng: np.random.Generator) -> Partition:
    """A rough partition into k clusters, or into fewer if the rows run out."""
    part = points.partition(0, 1, k)
    points.prune_boldly(part)
    grow(part, min(k, points.n_rows), rng.random())
    return part


def fresh_member(points: Points, k: int, rng: np.random.Generator) -> Partition:
    """Twice the clusters, merged down: a far better start than k-means++, and a cheaper one."""
    part = overclustered(points, 2 * k, rng)
    if part.tally["k"][0] < k:
        return member_from(points, part.labels, k)
    recover(part, k, T["tol"], np.inf)
    return part


def make_trials(
    member: Partition,
    child: Partition,
    mates: tuple[Array, Array] | None,
    work: float,
    tolerance: float,
    rng: np.random.Generator,
) -> float:
    """Improve a member in place, using `child` as scratch. Returns the work spent."""
    labels, distances = mates or (member.labels[None], member.distances[None])
    trials = _trials(int(member.tally["k"][0]), mates is not None)
    draws = rng.random((int(min(1000, 2 + work / (1000 + 10 * len(member.labels)))), 3))
    improve(member, child, labels, distances, trials, draws, tolerance, work)
    return float(child.tally["work"][0])


def sse_of(member: Partition) -> float:
    return float(member.tally["sse"][0])


class Tournament(Evolution[Partition]):
    def __init__(
        self, task: Task, allowance: Allowance, newcomer: Birth[Partition], patience: float
    ) -> None:
        """`patience` is how many starts' worth of fruitless work ends the search early."""
        super().__init__(task)
        self._allowance, self._newcomer, self._patience = allowance, newcomer, patience
        self._children: list[Partition] = []
        self._best, self._spent_at_best = np.inf, 0.0
        self.start_sses: list[float] = []

    def play(self, founders: list[Birth[Partition]], least_size: int) -> list[Partition]:
        """Run with these founders and as many newcomers as pay. Returns members, best first."""
        self._admit(self.bear(founders))
        self._start_work = self._allowance.spent / len(self.members)
        affordable = min(
            T["pop"] * self._allowance.work / self._start_work,
            self._allowance.work / (T["gens"] * T["minq"]),
            _TABLE_BYTES / self.members[0].memory.nbytes,
            T["maxpop"],
        )
        self._size = max(least_size, len(founders), 2 * round(affordable / 2))
        self._admit(self.bear([self._newcomer] * (self._size - len(founders))))
        self.start_sses = [sse_of(member) for member in self.members]
        self._used_at_start = min(self._allowance.used, 0.99)
        self.select(self.members)
        self.run([])
        return self.members

    def _admit(self, founders: list[Partition]) -> None:
        self.members += founders
        self._allowance.spent += sum(founder.tally["work"][0] for founder in founders)

    def births(self) -> list[Birth[Partition]]:
        allowance = self._allowance
        fruitless = allowance.spent - self._spent_at_best
        stagnant = fruitless > max(self._patience * self._start_work, self._spent_at_best)
        if allowance.used >= 1 or self._best == 0 or (stagnant and not allowance.is_timed):
            return []
        stage = (allowance.used - self._used_at_start) / (1 - self._used_at_start)
        size = 2 * max(1, round(self._size / 2 * (2 / self._size) ** min(1, stage) ** T["shape"]))
        distinct = [
            member
            for rank, member in enumerate(self.members)
            if rank == 0 or sse_of(member) > sse_of(self.members[rank - 1]) * (1 + _CLONE)
        ][:size]
        work = min(max(allowance.work / (T["gens"] * self._size), T["minq"]), CALL_WORK / 2)
        work = min(work, (1 - allowance.used) * allowance.work / size)
        # Twice over, so that each member's mates are one slice that leaves it out.
        labels = np.array([member.labels for member in distinct] * 2)
        distances = np.array([member.distances for member in distinct] * 2)
        births: list[Birth[Partition]] = [self._welcome] * (size - len(distinct))
        for rank, member in enumerate(distinct):
            others = slice(rank + 1, rank + len(distinct))
            mates = (labels[others], distances[others]) if len(distinct) > 1 else None
            births.append(
                partial(self._advance, member, mates, work, T["tol"] * T["endtol"] ** stage)
            )
        return births

    def _welcome(self, rng: np.random.Generator) -> Partition:
        return self._newcomer(rng)

    def _advance(
        self,
        member: Partition,
        mates: tuple[Array, Array] | None,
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
        member.tally["work"] = make_trials(member, child, mates, work, tolerance, rng)
        self._children.append(child)
        return member

    def select(self, children: list[Partition]) -> None:
        if children is not self.members:
            self._allowance.spent += sum(child.tally["work"][0] for child in children)
        self.members = sorted(children, key=sse_of)
        if sse_of(self.members[0]) < self._best * (1 - 1e-5):
            self._best, self._spent_at_best = sse_of(self.members[0]), self._allowance.spent

    def progress(self) -> tuple[float, float]:
        return min(1.0, self._allowance.used), sse_of(self.members[0])
