"""The operators of the search. Each adds clusters and removes as many, and Hartigan repairs.

A trial starts from its parent's labels and slack, so it costs little where nothing changed.
`draws` holds uniform numbers in [0, 1).
"""

import numpy as np

from rechw._numba import inline, kernel, routine
from rechw.kernels.bookkeeping import (
    DUE,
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
    confirm_willing,
    descend,
    sweep,
    update_drifts,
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
    confirm_willing(part, 0, n_rows, HARTIGAN)


@kernel
def graft(child: Partition, labels: Array, distances: Array, count: int, draw: float) -> None:
    """Add a mate's clusters to the child: each row takes the nearer of its two centres.

    The mate is given by its `labels` and `distances`. Only the `count` clusters around a random
    one that the child lacks are taken. With all of them, this and PNN are Fränti's crossover.
    """
    tally, k, notes = child.tally[0], child.tally[0].k, child.notes
    for cluster in range(len(notes)):
        notes[cluster].gain = notes[cluster].peak = notes[cluster].cost = 0.0
        notes[cluster].host, notes[cluster].slot = 0, _UNWANTED
    for row in range(len(labels)):
        note = notes[labels[row]]
        gain = child.weights[row] * max(0.0, child.row_costs[row] - distances[row])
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
            and distances[row] < child.row_costs[row]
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
def _grow(part: Partition, k: int, draw: float, knobs: Array) -> None:
    """Split a partition until it has k clusters, or no cluster with two distinct rows."""
    tally = part.tally[0]
    factor = 2.0 if knobs[4] == 2 else max(2.0, k ** (1 / 3))
    while tally.k < k and measure(part) > 0:
        before, draw = tally.k, _next(draw)
        goal = (
            k
            if before * factor * (1.0 if knobs[4] == 2 else 1.4) >= k
            else int(before * factor + 0.5)
        )
        _spawn(part, goal - before, draw)
        if tally.k == before:
            break
        for cluster in range(tally.k):
            part.clusters[cluster].is_disturbed = True
        if knobs[4]:
            _halve(part)
        if knobs[5] == 0:
            _attract(part)
        else:
            descend(part, HARTIGAN, int(knobs[5]), 0.0, np.inf)


@routine
def _margin(part: Partition) -> float:
    """How much more a typical row would cost at its rival, from 0 in noise to 1 in clear groups."""
    total, count = 0.0, 1e-9
    for row in range(0, len(part.labels), 1 + len(part.labels) // 128):
        own, other = row_cost(part, row, part.labels[row]), row_cost(part, row, part.rivals[row])
        if other > own:
            total += 1 - own / other
            count += 1
    return total / count


@routine
def _anneal(part: Partition, most_sweeps: int, draw: float, knobs: Array) -> None:
    """Sweeps in which a row may move at a small loss, which falls from sweep to sweep."""
    tally = part.tally[0]
    descend(part, HARTIGAN, 1, 0.0, np.inf)
    margin = _margin(part)
    n_sweeps = int(min(most_sweeps, knobs[2] / (margin + 1e-3) ** knobs[3]))
    tally.noise = np.uint64(draw * 2**53)
    for row in range(len(part.labels)):
        part.bounds[row] = DUE
    for done in range(n_sweeps):
        tally.temperature = knobs[0] * margin * (1 - (1 - knobs[1]) * done / n_sweeps)
        descend(part, HARTIGAN, 1, 0.0, np.inf)
    tally.temperature = 0.0


@routine
def _recover(
    part: Partition, k: int, hot: int, draw: float, tolerance: float, bar: float, knobs: Array
) -> None:
    """Merge down to k clusters and descend. The SSE is measured if it ends below `bar`."""
    merge_down(part, k, np.inf)
    if hot:
        _anneal(part, hot, draw, knobs)
    measure(part)
    descend(part, HARTIGAN, 100, tolerance, bar)
    if part.tally[0].cost < bar:
        measure(part)


@kernel
def reshape(
    part: Partition, peak: int, k: int, draw: float, tolerance: float, hot: int, knobs: Array
) -> None:
    """Split up to `peak` clusters, merge down to k, descend and measure."""
    _grow(part, peak, draw, knobs)
    _recover(part, k, hot, draw, tolerance, np.inf, knobs)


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
    knobs: Array,
) -> None:
    k, tally = parent.tally[0].k, child.tally[0]
    tally.work = 0.0
    for turn in range(len(draws)):
        trial, mate = int(draws[turn, 0] * len(trials)), int(draws[turn, 1] * len(mate_labels))
        operator, count, draw = trials[trial, 0], trials[trial, 1], draws[turn, 2]
        bar = parent.tally[0].cost * (1 - 1e-7)
        copy(parent, child)
        if operator == CROSS:
            graft(child, mate_labels[mate], mate_distances[mate], count, draw)
        else:
            if operator == SWAP:
                _remove(child, draws[turn, 1])
                measure(child)
            _spawn(child, count, draw)
            if trials[trial, 2]:
                _halve(child)
            descend(child, HARTIGAN, int(knobs[6]), 0.0, np.inf)
        _recover(child, k, 0, draw, tolerance, bar, knobs)
        if tally.k == k and tally.cost < bar:
            copy(child, parent)
        if tally.work >= work:
            break
