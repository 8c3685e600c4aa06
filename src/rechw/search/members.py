"""Making and improving one member of a population: a partition at a loose local optimum."""

from functools import cache

import numpy as np

from rechw.kernels.bookkeeping import DUE
from rechw.kernels.partition import Partition
from rechw.kernels.trials import BREATHE, CROSS, SWAP, improve, reshape
from rechw.points.base import Points
from rechw.result import Array

# The labels and the distances of other members, one line for each.
Mates = tuple[Array, Array]

# A member's descent ends when a sweep gains less than this share. Only the winner is polished.
TOLERANCE = 1e-4


def sse_of(member: Partition) -> float:
    return float(member.tally["sse"][0])


def member_from(points: Points, labels: Array, k: int) -> Partition:
    """The local optimum that these labels lead to, with room for a trial's extra clusters."""
    part = points.partition(labels, k, 2 * k)
    points.prune_boldly(part)
    reshape(part, k, k, 0.0, TOLERANCE)
    return part


def grown(
    points: Points, peak: int, k: int, tolerance: float, rng: np.random.Generator
) -> Partition:
    """One cluster split into `peak` and merged down to k, or to fewer if the rows run out."""
    part = points.partition(0, 1, peak)
    points.prune_boldly(part)
    reshape(part, min(peak, points.n_rows), k, rng.random(), tolerance)
    return part


def fresh_member(points: Points, k: int, rng: np.random.Generator) -> Partition:
    """Twice the clusters, merged down: a far better start than k-means++, and a cheaper one."""
    part = grown(points, 2 * k, k, TOLERANCE, rng)
    return part if part.tally["k"][0] == k else member_from(points, part.labels, k)


def start_work(points: Points, k: int) -> float:
    """About what `fresh_member` takes."""
    return 10 * points.pass_work(k) + 3 * points.n_rows * points.move_work


@cache
def _trials(k: int, with_mates: bool) -> Array:
    """The lines for `improve`. The cheap ones are listed more often."""
    mutations = [(BREATHE, -(-k // 5), True), *[(BREATHE, 1, True)] * 2, *[(SWAP, 1, True)] * 3]
    mutations += [(BREATHE, 1, False), (SWAP, 1, False)]
    crossovers = [(CROSS, count, False) for count in [k, *[-(-k // 4), min(k, 4)] * 2]]
    return np.array(mutations + crossovers * with_mates, np.int64)


def make_trials(
    member: Partition,
    child: Partition,
    mates: Mates | None,
    work: float,
    tolerance: float,
    rng: np.random.Generator,
) -> None:
    """Improve a member in place for about this much work, using `child` as scratch."""
    labels, distances = mates or (member.labels[None], member.distances[None])
    trials = _trials(int(member.tally["k"][0]), mates is not None)
    most_trials = min(5000, 2 + int(work / (1000 + 10 * len(member.labels))))
    spent = member.tally["work"][0]
    improve(member, child, labels, distances, trials, rng.random((most_trials, 3)), tolerance, work)
    member.tally["work"] = spent + child.tally["work"][0]


def polish(member: Partition) -> None:
    """Make the moves that pruning and the tolerance have left."""
    k = int(member.tally["k"][0])
    for _ in range(2):
        member.expiry.fill(DUE)
        reshape(member, k, k, 0.0, 0.0)
