"""First solutions for a population."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from rechw.kernels.partition import Partition
from rechw.kernels.trees import LEAF, Tree, split_leaves
from rechw.kernels.trials import reshape
from rechw.search.limited import adapted, bisected
from rechw.search.operators import TOLERANCE, member_from, searchable
from rechw.search.task import Task

Start = Callable[[Task], Partition]

# The columns that each leaf of a tree tries.
_N_TRIED_COLUMNS = 8
# A tree's gains are varied by about this share, so that trees differ.
_JITTER = 0.03


def grown(task: Task, peak: int, tolerance: float, annealing_sweeps: int = 0) -> Partition:
    """One cluster split into `peak` and merged down to k, or to fewer if the rows run out."""
    part = searchable(task, 0, 1, peak)
    peak = min(peak, task.points.n_rows)
    reshape(part, peak, task.k, annealing_sweeps, tolerance, task.rng.random())
    return part


def split_and_merged(task: Task, annealing_sweeps: int = 0) -> Partition:
    """Twice the clusters, merged down: a far better start than k-means++, and a cheaper one."""
    part = grown(task, 2 * task.k, TOLERANCE, annealing_sweeps)
    return part if part.tally["k"][0] == task.k else member_from(task, task.points.labels(part))


def bisected_start(task: Task) -> Partition:
    """Under size limits: from clusters that meet them, and so suit tight ones."""
    return member_from(task, bisected(task))


def free_start(task: Task, unlimited: Start = split_and_merged) -> Partition:
    """Under size limits: from clusters that ignore them, and so suit loose ones."""
    labels = task.points.labels(unlimited(replace(task, limits=None)))
    return member_from(task, adapted(task, labels))


def start_work(task: Task) -> float:
    """About what a start takes."""
    points = task.points
    work = 10 * points.pass_work(task.k) + 3 * points.n_rows * points.move_work
    return 5 * work + 2e6 if task.limits else work


def tree_start(task: Task, annealing_sweeps: int = 0) -> Partition:
    """From the leaves of a greedy tree of splits on single columns.

    Among yes/no and one-hot columns, the best borders often run along the axes, where other starts
    seldom put them.
    """
    points, k = task.points, task.k
    n_tried = min(_N_TRIED_COLUMNS, points.n_columns)
    tree = Tree(
        order=np.arange(points.n_rows),
        leaves=np.zeros(k, LEAF),
        moments=np.empty((2, points.n_columns)),
        columns=np.empty(n_tried, np.int64),
        sums=np.empty((n_tried, points.n_columns)),
        masses=np.empty(n_tried),
    )
    tree.leaves["stop"][0] = points.n_rows
    factors = np.exp(task.rng.normal(0, _JITTER, (k, n_tried)))
    n_leaves = split_leaves(points.kernel_rows, points.weights, tree, factors)
    leaves = tree.leaves[np.argsort(tree.leaves["start"][:n_leaves])]
    labels = np.empty(points.n_rows, np.int32)
    labels[tree.order] = np.arange(n_leaves).repeat(leaves["stop"] - leaves["start"])
    member = member_from(task, labels, annealing_sweeps)
    member.tally["work"] += (
        np.log2(k) * points.n_rows * (10 + n_tried * (2 + 2 * points.distance_work))
    )
    return member
