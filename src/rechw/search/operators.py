"""Improving one member of a population: a partition at a loose local optimum."""

from functools import cache

import numpy as np

from rechw.kernels.partition import Partition
from rechw.kernels.trials import BREATHE, CROSS, SWAP, improve, reshape
from rechw.result import Array
from rechw.search.task import Task

# The labels and the row costs of other members, one line for each.
Mates = tuple[Array, Array]

# A member's descent ends when a sweep gains less than this share. Only the winner converges.
TOLERANCE = 1e-4
# No trial takes less work than this for each row, which bounds the number of them in a turn.
_LEAST_TRIAL_WORK = 5


def cost_of(member: Partition) -> float:
    return float(member.tally["cost"][0])


def searchable(task: Task, labels: Array | int, n_clusters: int, room: int = 0) -> Partition:
    """A partition of the task's points, with relaxed bounds and the task's cut."""
    part = task.points.partition(labels, n_clusters, room, task.workers)
    part.tally["cut"] = task.cut
    task.points.relax_bounds(part)
    return part


def member_from(task: Task, labels: Array, annealing_sweeps: int = 0) -> Partition:
    """The local optimum that these labels lead to, with room for a trial's extra clusters."""
    part = searchable(task, labels, task.k, 2 * task.k)
    reshape(part, task.k, task.k, annealing_sweeps, TOLERANCE, task.rng.random())
    return part


@cache
def _trials(k: int, with_mates: bool) -> Array:
    """The lines for `improve`, each listed as often as it should be drawn."""
    fifth, quarter = -(-k // 5), -(-k // 4)
    lines = [(SWAP, 1, True)] * 4 + [(BREATHE, 1, True)] * 2
    lines += [(BREATHE, fifth, True)] * 3 + [(BREATHE, fifth, False)]
    if with_mates:
        lines += [(CROSS, k, False)] + [(CROSS, quarter, False), (CROSS, min(k, 4), False)] * 2
    return np.array(lines, np.int64)


def make_trials(
    task: Task,
    member: Partition,
    child: Partition,
    mates: Mates | None,
    work: float,
    tolerance: float,
) -> None:
    """Improve a member in place for about this much work, using `child` as scratch."""
    labels, row_costs = mates or (member.labels[None], member.row_costs[None])
    trials = _trials(task.k, mates is not None)
    draws = task.rng.random((2 + int(work / (_LEAST_TRIAL_WORK * (len(member.labels) + 200))), 3))
    spent = member.tally["work"][0]
    improve(member, child, labels, row_costs, trials, draws, tolerance, work)
    member.tally["work"] = spent + child.tally["work"][0]
