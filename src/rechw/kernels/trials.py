"""The operators of the search. Each adds clusters and removes as many, and Hartigan repairs.

A trial starts from its parent's labels and bounds, so it costs little where nothing changed.
`draws` holds uniform numbers in [0, 1).
"""

import numpy as np

from rechw._numba import inline, kernel, routine
from rechw.kernels.annealing import anneal
from rechw.kernels.bookkeeping import (
    can_leave,
    copy,
    measure,
    move,
    open_cluster,
    reassign,
    row_cost,
    settle,
)
from rechw.kernels.merging import best_partner, merge, merge_down
from rechw.kernels.partition import Partition, center_to_centers
from rechw.kernels.sweeps import (
    ASK,
    HARTIGAN,
    LLOYD,
    MOVE,
    WILLING,
    descend,
    sweep,
    try_move,
    update_drifts,
)
from rechw.result import Array

CROSS, BREATHE, SWAP = range(3)

# A mate's cluster is worth taking if it would save this share of its own cost.
_NOVELTY = 0.01
# New clusters take shape in this many sweeps, before the merging judges them.
_SWEEPS_BEFORE_MERGING = 3
# A descent that is still gaining after this many sweeps is left to later ones.
_MOST_SWEEPS = 100
# A smaller share of the cost could be float32's rounding.
_LEAST_GAIN = 1e-7
# In a note's `slot`, before a cluster has one.
_WANTED, _UNWANTED = -1, -2


@inline
def _next(draw: float) -> float:
    """Another uniform number, from the digits of this one."""
    return (draw * 997 + 0.6180339887498949) % 1.0


@routine
def _spawn(part: Partition, count: int, draw: float) -> None:
    """Make up to `count` rows clusters of their own, chosen in proportion to their cost.

    The `slot` in each old cluster's note names a cluster that was taken from it.
    """
    tally = part.tally[0]
    for cluster in range(len(part.notes)):
        part.notes[cluster].slot = _UNWANTED
    stride = tally.cost / count
    running, mark, done = 0.0, draw * stride, 0
    for row in range(len(part.labels)):
        running += part.weights[row] * part.row_costs[row]
        if running > mark and can_leave(part, row):
            part.clusters[part.labels[row]].is_disturbed = True
            part.notes[part.labels[row]].slot = tally.k
            move(part, row, open_cluster(part))
            done += 1
            if done == count:
                break
            draw = _next(draw)
            mark = max(running, (done + draw) * stride)
    tally.work += len(part.labels)


@routine
def _halve(part: Partition) -> None:
    """After `_spawn`, give each new cluster the half of its old cluster that lies on its side."""
    tally, notes, n_rows = part.tally[0], part.notes, len(part.labels)
    for cluster in range(tally.k):
        notes[cluster].gain = 0.0
    if tally.outliers >= 0:
        notes[tally.outliers].slot = _UNWANTED
    # What a row would gain is linear in the row, so the mean gain marks a plane through the mean.
    for row in range(n_rows):
        note = notes[part.labels[row]]
        if note.slot != _UNWANTED:
            part.bounds[row] = part.row_costs[row] - row_cost(part, row, note.slot)
            note.gain += (
                part.bounds[row] * part.weights[row] * part.inverse_masses[part.labels[row]]
            )
    for row in range(n_rows):
        note = notes[part.labels[row]]
        if note.slot != _UNWANTED and part.bounds[row] > note.gain and can_leave(part, row):
            move(part, row, note.slot)
    tally.work += 2 * n_rows


@routine
def _attract(part: Partition) -> None:
    """Let new clusters gather rows. All are asked before any moves.

    Otherwise the first rows in the table would drag a new centre away from its own neighbours.
    """
    n_rows = len(part.labels)
    update_drifts(part)
    sweep(part, 0, n_rows, LLOYD, ASK)
    for row in range(n_rows):
        if part.bounds[row] == WILLING:
            try_move(part, row, HARTIGAN, MOVE, 0.0)


@kernel
def graft(child: Partition, labels: Array, row_costs: Array, count: int, draw: float) -> None:
    """Add a mate's clusters to the child: each row takes the cheaper of its two centres.

    The mate is given by its `labels` and `row_costs`. Only the `count` clusters around a random
    one that the child lacks are taken. With all of them, this and PNN are Fränti's crossover.
    """
    tally, k, notes = child.tally[0], child.tally[0].k, child.notes
    for cluster in range(len(notes)):
        notes[cluster].gain = notes[cluster].peak = notes[cluster].cost = 0.0
        notes[cluster].host, notes[cluster].slot = 0, _UNWANTED
    for row in range(len(labels)):
        note = notes[labels[row]]
        gain = child.weights[row] * max(0.0, child.row_costs[row] - row_costs[row])
        note.gain += gain
        note.cost += child.weights[row] * row_costs[row]
        if gain > note.peak:
            note.peak, note.host = gain, child.labels[row]
    total = 0.0
    for cluster in range(k):
        note = notes[cluster]
        if count < k and note.gain < _NOVELTY * note.cost:
            note.gain = 0.0
        note.slot = _WANTED if note.gain > 0 else _UNWANTED
        total += note.gain
    if count < k:
        middle, running = 0, notes[0].gain
        while middle < k - 1 and running <= draw * total:
            middle += 1
            running += notes[middle].gain
        center_to_centers(child, notes[middle].host)
        child.scratch[notes[middle].host] = 0
        for cluster in range(k):
            rank, remoteness = 0, child.scratch[notes[cluster].host]
            for other in range(k):
                rank += child.scratch[other] < remoteness
            if rank >= count:
                notes[cluster].slot = _UNWANTED
    n_moved = 0
    for row in range(len(labels)):
        note = notes[labels[row]]
        if (
            note.slot != _UNWANTED
            and row_costs[row] < child.row_costs[row]
            and can_leave(child, row)
        ):
            if note.slot == _WANTED:
                note.slot = open_cluster(child)
            child.clusters[child.labels[row]].is_disturbed = True
            reassign(child, row, note.slot)
            n_moved += 1
    for cluster in range(len(notes)):
        if child.clusters[cluster].is_disturbed:
            settle(child, cluster)
    tally.moves += n_moved
    tally.work += 4 * len(labels) + 0.6 * n_moved * tally.move_work


@routine
def _remove(part: Partition, draw: float) -> None:
    """Merge away the cheapest of a few random clusters."""
    k = part.tally[0].k
    victim, least = 0, np.inf
    for _ in range(1 + k // 6):
        draw = _next(draw)
        cluster = int(draw * k)
        if part.merge_costs[cluster] == 0:
            best_partner(part, cluster)
        if part.merge_costs[cluster] < least:
            victim, least = cluster, part.merge_costs[cluster]
    merge(part, victim, best_partner(part, victim))


@routine
def _grow(part: Partition, k: int, draw: float) -> None:
    """Split a partition until it has k clusters, or no cluster with two distinct rows."""
    tally = part.tally[0]
    factor = max(2.0, k ** (1 / 3))
    while tally.k < k and measure(part) > 0:
        before, draw = tally.k, _next(draw)
        # A last round of only a few splits would not be worth its sweep.
        goal = k if before * factor * 1.4 >= k else int(before * factor + 0.5)
        _spawn(part, goal - before, draw)
        if tally.k == before:
            break
        for cluster in range(tally.k):
            part.clusters[cluster].is_disturbed = True
        _attract(part)


@routine
def _descend_below(part: Partition, tolerance: float, bar: float) -> None:
    """Sweep until little is gained. The cost is measured exactly if it ends below `bar`."""
    measure(part)
    descend(part, HARTIGAN, _MOST_SWEEPS, tolerance, bar)
    if part.tally[0].cost < bar:
        measure(part)


@kernel
def reshape(
    part: Partition, peak: int, k: int, annealing_sweeps: int, tolerance: float, draw: float
) -> None:
    """Split up to `peak` clusters, merge down to k, anneal, descend and measure."""
    _grow(part, peak, draw)
    merge_down(part, k, np.inf)
    if annealing_sweeps:
        anneal(part, annealing_sweeps, draw)
    _descend_below(part, tolerance, np.inf)


@kernel
def improve(
    parent: Partition,
    child: Partition,
    mate_labels: Array,
    mate_costs: Array,
    trials: Array,
    draws: Array,
    tolerance: float,
    work: float,
) -> None:
    """Make trials on copies of the parent until `work` is spent. The parent keeps each gain.

    Each line of `trials` is an operator, how many clusters it changes, and whether a new cluster
    starts as half of an old one or as one row, which suits a far row. Each line of `draws` picks
    a trial and a mate, and steers the operator.
    """
    k, tally = parent.tally[0].k, child.tally[0]
    tally.work = 0.0
    for turn in range(len(draws)):
        trial, mate = int(draws[turn, 0] * len(trials)), int(draws[turn, 1] * len(mate_labels))
        operator, count, draw = trials[trial, 0], trials[trial, 1], draws[turn, 2]
        bar = parent.tally[0].cost * (1 - _LEAST_GAIN)
        copy(parent, child)
        if operator == CROSS:
            graft(child, mate_labels[mate], mate_costs[mate], count, draw)
        else:
            if operator == SWAP:
                _remove(child, draws[turn, 1])
                measure(child)
            _spawn(child, count, draw)
            if trials[trial, 2]:
                _halve(child)
            descend(child, HARTIGAN, _SWEEPS_BEFORE_MERGING, 0.0, np.inf)
        merge_down(child, k, np.inf)
        _descend_below(child, tolerance, bar)
        if tally.k == k and tally.cost < bar:
            copy(child, parent)
        if tally.work >= work:
            break
