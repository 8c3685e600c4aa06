"""The operators of the search. Each adds clusters and removes as many, and Hartigan repairs.

A trial starts from its parent's labels and slack, so it costs little where nothing changed.
`draws` holds uniform numbers in [0, 1).
"""

import numpy as np

from rechw._numba import inline, kernel, routine
from rechw.kernels.bookkeeping import (
    DUE,
    can_spare,
    copy,
    measure,
    move,
    open_cluster,
    reassign,
    settle,
)
from rechw.kernels.merging import best_partner, merge, merge_down
from rechw.kernels.partition import Partition, center_to_centers, distance
from rechw.kernels.sweeps import (
    ASK,
    CONFIRM,
    HARTIGAN,
    LLOYD,
    WILLING,
    advance_clocks,
    descend,
    sweep,
)
from rechw.result import Array

CROSS, BREATHE, SWAP = range(3)

# A mate's cluster is worth taking if it would save this share of its own cost.
_NOVELTY = 0.01
_WANTED, _UNWANTED = -1, -2


@inline
def _next(draw: float) -> float:
    return (draw * 997 + 0.6180339887498949) % 1.0


@routine
def _spawn(part: Partition, count: int, draw: float) -> None:
    """Make up to `count` rows clusters of their own, chosen in proportion to their cost."""
    tally = part.tally[0]
    stride = tally.sse / count
    running, mark, done = 0.0, draw * stride, 0
    for row in range(len(part.labels)):
        running += part.weights[row] * part.distances[row]
        if running > mark and can_spare(part, row):
            part.clusters[part.labels[row]].disturbed = True
            move(part, row, open_cluster(part))
            done += 1
            if done == count:
                break
            draw = _next(draw)
            mark = max(running, (done + draw) * stride)
    tally.work += len(part.labels)


@routine
def _halve(part: Partition, first_new: int) -> None:
    """Give each new one-row cluster the half of its old cluster that lies on its side."""
    notes, n_rows = part.notes, len(part.labels)
    for cluster in range(part.tally[0].k):
        notes[cluster].slot = _UNWANTED
    for row in range(n_rows):
        if part.labels[row] >= first_new:
            note = notes[part.rivals[row]]
            note.slot, note.cost = part.labels[row], part.distances[row]
    for row in range(n_rows):
        note = notes[part.labels[row]]
        if note.slot != _UNWANTED:
            # The plane through the old centre, at right angles to the line to the new one.
            beyond = distance(part, row, note.slot) - part.distances[row] - note.cost
            if beyond < 0:
                part.rivals[row], part.expiry[row] = note.slot, WILLING
    for row in range(n_rows):
        if part.expiry[row] == WILLING:
            part.expiry[row] = DUE
            if can_spare(part, row):
                move(part, row, part.rivals[row])
    part.tally[0].work += 3 * n_rows


@routine
def _attract(part: Partition) -> None:
    """Let new clusters gather rows. All are asked before any moves.

    Otherwise the first rows in the table would drag a new centre away from its own neighbours.
    """
    n_rows = len(part.labels)
    advance_clocks(part)
    sweep(part, 0, n_rows, LLOYD, ASK)
    sweep(part, 0, n_rows, HARTIGAN, CONFIRM)


@kernel
def graft(child: Partition, labels: Array, distances: Array, count: int, draw: float) -> None:
    """Add a mate's clusters to the child: each row takes the nearer of its two centres.

    The mate is given by its `labels` and `distances`. Only the `count` clusters around a random
    one that the child lacks are taken. With all of them, this and PNN are Fränti's crossover.
    """
    tally, k, notes = child.tally[0], child.tally[0].k, child.notes
    for cluster in range(k):
        notes[cluster].gain = notes[cluster].peak = notes[cluster].cost = 0.0
        notes[cluster].host = 0
    for row in range(len(labels)):
        note = notes[labels[row]]
        gain = child.weights[row] * max(0.0, child.distances[row] - distances[row])
        note.gain += gain
        note.cost += child.weights[row] * distances[row]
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
        heart, running = 0, notes[0].gain
        while heart < k - 1 and running <= draw * total:
            heart += 1
            running += notes[heart].gain
        center_to_centers(child, notes[heart].host)
        child.scratch[notes[heart].host] = 0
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
            and distances[row] < child.distances[row]
            and can_spare(child, row)
        ):
            if note.slot == _WANTED:
                note.slot = open_cluster(child)
            child.clusters[child.labels[row]].disturbed = True
            reassign(child, row, note.slot)
            n_moved += 1
    for cluster in range(tally.k):
        if child.clusters[cluster].disturbed:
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
        goal = k if before * factor * 1.4 >= k else int(before * factor + 0.5)
        _spawn(part, goal - before, draw)
        if tally.k == before:
            break
        for cluster in range(tally.k):
            part.clusters[cluster].disturbed = True
        _attract(part)


@routine
def _recover(part: Partition, k: int, tolerance: float, bar: float) -> None:
    """Merge down to k clusters and descend. The SSE is measured if it ends below `bar`."""
    merge_down(part, k, np.inf)
    measure(part)
    descend(part, HARTIGAN, 100, tolerance, bar)
    if part.tally[0].sse < bar:
        measure(part)


@kernel
def reshape(part: Partition, peak: int, k: int, draw: float, tolerance: float) -> None:
    """Split up to `peak` clusters, merge down to k, descend and measure."""
    _grow(part, peak, draw)
    _recover(part, k, tolerance, np.inf)


@kernel
def improve(
    parent: Partition,
    child: Partition,
    mate_labels: Array,
    mate_distances: Array,
    trials: Array,
    draws: Array,
    tolerance: float,
    work: float,
) -> None:
    """Make trials on copies of the parent until `work` is spent. The parent keeps each gain.

    Each line of `trials` is an operator, how many clusters it changes, and whether a new cluster
    starts as half of an old one or as one row, which suits an outlier. Each line of `draws` picks
    a trial and a mate, and steers the operator.
    """
    k, tally = parent.tally[0].k, child.tally[0]
    tally.work = 0.0
    for turn in range(len(draws)):
        trial, mate = int(draws[turn, 0] * len(trials)), int(draws[turn, 1] * len(mate_labels))
        operator, count, draw = trials[trial, 0], trials[trial, 1], draws[turn, 2]
        bar = parent.tally[0].sse * (1 - 1e-7)
        copy(parent, child)
        if operator == CROSS:
            graft(child, mate_labels[mate], mate_distances[mate], count, draw)
        else:
            if operator == SWAP:
                _remove(child, draws[turn, 1])
                measure(child)
            before = tally.k
            _spawn(child, count, draw)
            if trials[trial, 2]:
                _halve(child, before)
            descend(child, HARTIGAN, 2, 0.0, np.inf)
        _recover(child, k, tolerance, bar)
        if tally.k == k and tally.sse < bar:
            copy(child, parent)
        if tally.work >= work:
            break
