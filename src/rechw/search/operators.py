"""Making and improving one member of a population: a partition at a loose local optimum."""

from functools import cache

import numpy as np

from rechw._tune import T
from rechw.kernels.bookkeeping import DUE
from rechw.kernels.partition import Partition
from rechw.kernels.trials import BREATHE, CROSS, SWAP, improve, reshape
from rechw.points.base import Points
from rechw.result import Array
from rechw.search.task import Task

# The labels and the row costs of other members, one line for each.
Mates = tuple[Array, Array]

# A member's descent ends when a sweep gains less than this share. Only the winner is polished.
TOLERANCE = 1e-4


def knobs():
    return np.array([T("t0", .5), T("t1", .2), T("an", 8), T("ap", 1), T("gh", 0), T("gs", 0), T("bs", 2)], float)


def cost_of(member: Partition) -> float:
    return float(member.tally["cost"][0])


def searchable(task: Task, labels: Array | int, k: int, room: int) -> Partition:
    """A partition of the task's points with relaxed bounds and the task's cut."""
    part = task.points.partition(labels, k, room, task.workers)
    part.tally["cut"] = task.cut
    task.points.relax_bounds(part)
    return part


def member_from(task: Task, labels: Array, hot=0) -> Partition:
    """The local optimum that these labels lead to, with room for a trial's extra clusters."""
    part = searchable(task, labels, task.k, 2 * task.k)
    reshape(part, task.k, task.k, task.rng.random(), TOLERANCE, hot, knobs())
    return part


def grown(task: Task, peak: int, tolerance: float, hot=0) -> Partition:
    """One cluster split into `peak` and merged down to k, or to fewer if the rows run out."""
    part = searchable(task, 0, 1, peak)
    reshape(part, min(peak, task.points.n_rows), task.k, task.rng.random(), tolerance, hot, knobs())
    return part


def fresh_member(task: Task, hot=0) -> Partition:
    """Twice the clusters, merged down: a far better start than k-means++, and a cheaper one."""
    part = grown(task, 2 * task.k, TOLERANCE, hot)
    return part if part.tally["k"][0] == task.k else member_from(task, task.points.labels(part))


def tree_member(task, hot):
    from rechw.search.trees import tree_labels
    peak = min(int(task.k * T("tp", 1)), task.points.n_rows)
    part = searchable(task, tree_labels(task.points, peak, task.rng), peak, 2 * task.k)
    reshape(part, task.k, task.k, task.rng.random(), TOLERANCE, hot, knobs())
    return part


def start_work(points: Points, k: int) -> float:
    """About what `fresh_member` takes."""
    return 10 * points.pass_work(k) + 3 * points.n_rows * points.move_work


def _trials(k: int, with_mates: bool) -> Array:
    lines = [(BREATHE, -(-k // 5), 1, 0), (BREATHE, 1, 1, 0), (SWAP, 1, 1, 0), (BREATHE, 1, 0, 0), (SWAP, 1, 0, 0), (SWAP, 0, 0, T("th", 10))]
    lines += [(CROSS, count, 0, hot) for count, hot in [(k, T("ch", 0)), (-(-k // 4), 0), (min(k, 4), 0)]]
    odds = np.array(T("odds", None) or [T(f"o{i}", o) for i, o in enumerate([1, 2, 3, 1, 1, 0, 1, 2, 2])], float)
    odds[-3:] *= with_mates
    return np.array(lines, np.int64), odds

STATS = np.zeros((9, 3))


def make_trials(
    member: Partition,
    child: Partition,
    mates: Mates | None,
    work: float,
    tolerance: float,
    rng: np.random.Generator,
    scores=None,
) -> None:
    """Improve a member in place for about this much work, using `child` as scratch."""
    labels, row_costs = mates or (member.labels[None], member.row_costs[None])
    trials, odds = _trials(int(member.tally["k"][0]), mates is not None)
    most_trials = min(5000, 2 + int(work / (1000 + 10 * len(member.labels))))
    spent = member.tally["work"][0]
    if scores is not None and T("bandit", 0) and scores[:, 2].sum() > 0:
        n, w, g = scores.T
        rate = (g / g.sum() + T("bp", .1)) / (w / w.sum() + T("bp", .1))
        odds = odds * rate ** T("bandit", 0)
    draws = rng.random((most_trials, 3))
    draws[:, 0] = np.cumsum(odds).searchsorted(draws[:, 0] * odds.sum())
    stats = np.zeros((9, 3))
    improve(member, child, labels, row_costs, trials, draws, tolerance, work, knobs(), stats)
    if scores is not None:
        scores *= .97
        scores += stats
    member.tally["work"] = spent + child.tally["work"][0]


def polish(member: Partition) -> None:
    """Make the moves that pruning and the tolerance have left."""
    k = int(member.tally["k"][0])
    for _ in range(2):
        member.bounds.fill(DUE)
        reshape(member, k, k, 0.0, 0.0, 0, knobs())
