"""The elementary changes to a partition, which keep its sums, centres and counts in step."""

import numpy as np

from rechw._numba import inline, kernel, routine, trailing_zeros
from rechw.kernels.partition import Partition, accumulate, distance, refresh

# The expiry of a row that the next sweep must visit.
DUE = -1.0

# Rows that need attention are gathered as the bits of a word, which takes no branch and no store.
MASK_BITS = 64


@routine
def clear(part: Partition, cluster: int) -> None:
    record = part.clusters[cluster]
    record.mass = record.square = record.cost = 0.0
    record.count = 0
    part.lightness[cluster] = np.nan
    for column in range(part.sums.shape[1]):
        part.sums[cluster, column] = 0


@inline
def add(part: Partition, row: int, cluster: int, sign: int) -> None:
    """Count a row into a cluster (sign 1) or out of it (sign -1). `settle` must follow."""
    record, weight = part.clusters[cluster], sign * part.weights[row]
    accumulate(part, row, cluster, weight)
    record.mass += weight
    record.count += sign


@inline
def settle(part: Partition, cluster: int) -> None:
    """Update what is derived from a cluster's sum."""
    record = part.clusters[cluster]
    record.unmeasured = True
    part.merge_costs[cluster] = 0
    part.lightness[cluster] = 1.0 / record.mass if record.count else np.nan
    refresh(part, cluster)


@inline
def reassign(part: Partition, row: int, target: int) -> None:
    """Move a row, leaving both clusters for the caller to `settle`."""
    source = part.labels[row]
    add(part, row, source, -1)
    add(part, row, target, 1)
    part.labels[row], part.rivals[row], part.expiry[row] = target, source, DUE


@routine
def move(part: Partition, row: int, target: int) -> None:
    source = part.labels[row]
    reassign(part, row, target)
    if part.clusters[source].count == 0:
        clear(part, source)
    settle(part, source)
    settle(part, target)
    part.tally[0].moves += 1
    part.tally[0].work += part.tally[0].move_work


@inline
def can_spare(part: Partition, row: int) -> bool:
    """Whether a row's cluster would keep a mean that rounding has not swallowed."""
    record = part.clusters[part.labels[row]]
    return record.count > 1 and record.mass - part.weights[row] > 1e-12 * record.mass


@inline
def open_cluster(part: Partition) -> int:
    """Take the next slot into use, empty."""
    cluster = part.tally[0].k
    part.tally[0].k += 1
    clear(part, cluster)
    part.clusters[cluster].disturbed = True
    return cluster


@kernel
def add_rows(part: Partition, start: int, stop: int) -> None:
    for row in range(start, stop):
        add(part, row, part.labels[row], 1)
        part.expiry[row] = DUE


@kernel
def add_up(part: Partition, start: int, stop: int) -> None:
    """Sum rows into the clusters that `labels` names. Calls must cover all rows, in order."""
    tally = part.tally[0]
    if start == 0:
        tally.moves = 0
        for cluster in range(tally.k):
            clear(part, cluster)
    add_rows(part, start, stop)
    if stop == len(part.labels):
        for cluster in range(tally.k):
            settle(part, cluster)
            part.clusters[cluster].wander = np.inf
    tally.work += 0.3 * (stop - start) * tally.move_work


@kernel
def measure(part: Partition) -> float:
    """Bring `distances`, the clusters' costs and the SSE up to date, and return the SSE."""
    tally, clusters, labels = part.tally[0], part.clusters, part.labels
    for cluster in range(tally.k):
        if clusters[cluster].unmeasured:
            clusters[cluster].cost = 0.0
    n_stale = 0
    for first in range(0, len(labels), MASK_BITS):
        stale = 0
        for bit in range(min(MASK_BITS, len(labels) - first)):
            stale |= clusters[labels[np.uint64(first + bit)]].unmeasured << bit
        while stale:
            row = first + trailing_zeros(stale)
            part.distances[row] = distance(part, row, labels[row])
            clusters[labels[row]].cost += part.weights[row] * part.distances[row]
            stale &= stale - 1
            n_stale += 1
    tally.sse = 0.0
    for cluster in range(tally.k):
        tally.sse += clusters[cluster].cost
        clusters[cluster].unmeasured = False
    tally.work += 0.7 * len(labels) + n_stale * (3 + 2 * tally.distance_work)
    return tally.sse


@kernel
def fill(part: Partition, empty: int) -> None:
    """Give an empty cluster the row that costs most where it is."""
    measure(part)
    costliest, highest = 0, -np.inf
    for row in range(len(part.labels)):
        cost = part.weights[row] * part.distances[row] if can_spare(part, row) else -1.0
        if cost > highest and part.clusters[part.labels[row]].count > 1:
            costliest, highest = row, cost
    move(part, costliest, empty)
    for cluster in range(part.tally[0].k):
        part.clusters[cluster].disturbed = True


@routine
def fill_empty(part: Partition) -> None:
    for cluster in range(part.tally[0].k):
        if part.clusters[cluster].count == 0:
            fill(part, cluster)


@routine
def copy(source: Partition, target: Partition) -> None:
    """Make `target` the same solution as `source`. Each keeps its own count of work."""
    work, words, copies = target.tally[0].work, source.memory, target.memory
    for word in range(len(words)):
        copies[word] = words[word]
    target.tally[0].work = work + 0.25 * len(words)
