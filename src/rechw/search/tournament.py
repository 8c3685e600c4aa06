"""The population search of `KMeans`.

Each member improves by trials of its own: it takes clusters from the others, and it splits and
removes clusters. A child replaces only its own parent, which keeps the members different. The
worst drop out as the allowance is used up, so the last of it goes to the best.
"""

from functools import cache, partial

import numpy as np

from rechw.kernels.partition import Partition
from rechw.kernels.trials import BREATHE, CROSS, SWAP, improve, reshape
from rechw.points.base import CALL_WORK, Points
from rechw.result import Array
from rechw.search.allowance import Allowance
from rechw.search.population import Birth, Evolution
from rechw.search.task import Task

T = dict(
    tol=1e-4, pop=0.15, maxpop=48, gens=10, minq=4e5, shape=1.0, table=None, over=2.0, endtol=0.1, mintrial=1.6, heirs=4, dims=32, gap=1e-4, fin=2, share=2/3
)

_TABLE_BYTES = 2**25
_CLONE = 1e-6


@cache
def _trials(k: int, with_mates: bool) -> Array:
    """Operators and how many clusters they change. The cheap ones are listed more often."""
    mutations = [(BREATHE, -(-k // 5)), *[(BREATHE, 1)] * 3, *[(SWAP, 1)] * 4]
    crossovers = [(CROSS, k), *[(CROSS, -(-k // 4))] * 2, *[(CROSS, min(k, 4))] * 2]
    if T["table"]:
        mutations, crossovers = T["table"](k)
    return np.array(mutations + crossovers * with_mates, np.int64)


def member_from(points: Points, labels: Array, k: int) -> Partition:
    """The local optimum that these labels lead to, with room for a trial's extra clusters."""
    part = points.partition(labels, k, 2 * k)
    points.prune_boldly(part)
    reshape(part, k, k, 0.0, T["tol"])
    return part


def grown(points: Points, peak: int, k: int, tolerance: float, rng: np.random.Generator) -> Partition:
    """One cluster split into `peak` and merged down to k, or to fewer if the rows run out."""
    part = points.partition(0, 1, peak)
    points.prune_boldly(part)
    reshape(part, min(peak, points.n_rows), k, rng.random(), tolerance)
    return part


def fresh_member(points: Points, k: int, rng: np.random.Generator) -> Partition:
    """Twice the clusters, merged down: a far better start than k-means++, and a cheaper one."""
    part = grown(points, 2 * k, k, T["tol"], rng)
    return part if part.tally["k"][0] == k else member_from(points, part.labels, k)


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
        self, task: Task, allowance: Allowance, newcomer: Birth[Partition] | None, patience: float
    ) -> None:
        """`newcomer` fills the population and replaces clones. A search that has made no gain in
        `patience` passes' worth of work, nor in the second half of its work, ends early.
        """
        super().__init__(task)
        self._allowance, self._newcomer = allowance, newcomer
        self._patience = patience * task.points.pass_work(task.k)
        self._children: list[Partition] = []
        self._best, self._spent_at_best = np.inf, 0.0
        self.start_sses: list[float] = []

    def play(self, founders: list[Birth[Partition]], least_size: int, n_finalists: int) -> list[Partition]:
        """Run with these founders and as many newcomers as pay. Returns members, best first."""
        allowance = self._allowance
        self.select(self.bear(founders))
        if self._newcomer:
            affordable = min(
                T["pop"] * allowance.work * len(founders) / allowance.spent,
                allowance.work / (T["gens"] * T["minq"]),
                _TABLE_BYTES / self.members[0].memory.nbytes,
                T["maxpop"],
            )
            missing = max(least_size, 2 * round(affordable / 2)) - len(founders)
            self.select(self.members + self.bear([self._newcomer] * missing))
        self.start_sses = [sse_of(member) for member in self.members]
        self._size = len(self.members)
        self._n_finalists = min(n_finalists, self._size)
        # Trials gain far more for their work than starts, so some are made on any allowance.
        allowance.work = max(allowance.work, allowance.spent * T["mintrial"])
        self._used_at_start = min(allowance.used, 0.99)
        self.run([])
        return self.members

    def births(self) -> list[Birth[Partition]]:
        allowance = self._allowance
        fruitless = allowance.spent - self._spent_at_best
        stagnant = fruitless > max(self._patience, self._spent_at_best)
        if allowance.used >= 0.99 or self._best == 0 or (stagnant and not allowance.is_timed):
            return []
        stage = min(1, (allowance.used - self._used_at_start) / (1 - self._used_at_start))
        size = 2 * max(1, round(self._size / 2 * (self._n_finalists / self._size) ** stage ** T["shape"]))
        members = (self.distinct_members() if self._newcomer else self.members)[:size]
        work = min(max(allowance.work / (T["gens"] * self._size), T["minq"]), CALL_WORK / 2)
        work = min(work, (1 - allowance.used) * allowance.work / size)
        tolerance = T["tol"] * T["endtol"] ** stage
        # Twice over, so that each member's mates are one slice that leaves it out.
        labels = np.array([member.labels for member in members] * 2)
        distances = np.array([member.distances for member in members] * 2)
        births = [self._newcomer] * (size - len(members)) if self._newcomer else []
        for rank, member in enumerate(members):
            others = slice(rank + 1, rank + len(members))
            mates = (labels[others], distances[others]) if len(members) > 1 else None
            births.append(partial(self._advance, member, mates, work, tolerance))
        return births

    def distinct_members(self, gap: float = _CLONE) -> list[Partition]:
        distinct = self.members[:1]
        for member in self.members:
            if sse_of(member) > sse_of(distinct[-1]) * (1 + gap):
                distinct.append(member)
        return distinct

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
        for child in children:
            self._allowance.spent += float(child.tally["work"][0])
            child.tally["work"] = 0
        self.members = sorted(children, key=sse_of)
        if sse_of(self.members[0]) < self._best * (1 - 1e-5):
            self._best, self._spent_at_best = sse_of(self.members[0]), self._allowance.spent

    def progress(self) -> tuple[float, float]:
        return min(1.0, self._allowance.used), sse_of(self.members[0])
