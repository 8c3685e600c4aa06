"""The elementary changes to a partition, which keep its sums, means and counts in step."""

from typing import Any

import numpy as np

from rechw._numba import inline, kernel, routine
from rechw.kernels.partition import (
    BATCH_ROWS,
    Partition,
    accumulate,
    distance,
    leaving_gain,
    mean_length,
    row_length,
    row_to_centers,
    update_mean,
)
from rechw.result import Array

# The bound of a row that the next sweep must visit.
DUE = -1.0


@inline
def signed(index: Any) -> Any:
    """Indices are unsigned where speed counts, as Numba checks signed ones for wrapping around."""
    return np.int64(index)


@routine
def clear(part: Partition, cluster: int) -> None:
    """Empty a slot, whatever the labels say."""
    record = part.clusters[cluster]
    record.mass = record.peak_mass = record.square = record.cost = 0.0
    record.count = 0
    part.inverse_masses[cluster] = np.nan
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
    record.is_stale, record.peak_mass = True, max(record.peak_mass, record.mass)
    part.merge_costs[cluster] = 0
    has_center = record.count > 0 and cluster != part.tally[0].outliers
    part.inverse_masses[cluster] = 1.0 / record.mass if has_center else np.nan
    update_mean(part, cluster)
    part.lengths[cluster] = mean_length(part, cluster)


@inline
def reassign(part: Partition, row: int, target: int) -> None:
    """Move a row, leaving both clusters for the caller to `settle`."""
    source = part.labels[row]
    add(part, row, source, -1)
    add(part, row, target, 1)
    part.labels[row], part.rivals[row], part.bounds[row] = target, source, DUE


@routine
def _add_up_one(part: Partition, cluster: int) -> None:
    n_rows = part.clusters[cluster].count
    clear(part, cluster)
    for row in range(len(part.labels) if n_rows else 0):
        if part.labels[row] == cluster:
            add(part, row, cluster, 1)
    part.tally[0].work += (n_rows > 0) * len(part.labels) / 2 + n_rows * part.tally[0].move_work


@routine
def move(part: Partition, row: int, target: int) -> None:
    """Move a row to another cluster."""
    source = part.labels[row]
    reassign(part, row, target)
    record = part.clusters[source]
    left = record.mass / record.peak_mass
    # What a far heavier cluster leaves behind is mostly its rounding error.
    if record.count == 0 or left * left * left * left < part.tally[0].epsilon:
        _add_up_one(part, source)
    settle(part, source)
    settle(part, target)
    part.tally[0].moves += 1
    part.tally[0].work += part.tally[0].move_work


@inline
def can_leave(part: Partition, row: int) -> bool:
    """Whether a row may move: its cluster must keep a mean that is more than rounding error."""
    tally, record = part.tally[0], part.clusters[part.labels[row]]
    if part.labels[row] == tally.outliers:
        return tally.cut < np.inf
    return record.count > 1 and record.mass - part.weights[row] > 1e-12 * record.mass


@inline
def open_cluster(part: Partition) -> int:
    """Take the next slot into use and return its number. Slots not in use are kept empty."""
    cluster = part.tally[0].k
    part.tally[0].k += 1
    part.clusters[cluster].is_disturbed = True
    return cluster


@kernel
def add_rows(part: Partition, start: int, stop: int) -> None:
    """Add a range of rows to the clusters that `labels` names, and make them due."""
    for row in range(start, stop):
        add(part, row, part.labels[row], 1)
        part.bounds[row] = DUE


@kernel
def settle_all(part: Partition) -> None:
    """Finish summing the clusters afresh, once `add_rows` has had all rows."""
    tally = part.tally[0]
    for cluster in range(tally.k):
        settle(part, cluster)
        part.clusters[cluster].squared_steps = np.inf
    if tally.outliers >= 0:
        settle(part, tally.outliers)
    tally.moves = 0
    tally.work += 0.3 * len(part.labels) * tally.move_work


@inline
def row_cost(part: Partition, row: int, cluster: int) -> float:
    """What a row costs at a cluster's centre, for each unit of its weight."""
    tally = part.tally[0]
    if cluster == tally.outliers:
        return tally.cut if tally.cut < np.inf else 0.0
    squared_distance = distance(part, row, cluster)
    return leaving_gain(part, squared_distance, 0.0, part.lengths[cluster], row_length(part, row))


@kernel
def measure_rows(part: Partition, start: int, stop: int) -> None:
    """Measure the rows of stale clusters in a range, and add their costs to those clusters'."""
    clusters, labels, batch, n_stale = part.clusters, part.labels, part.batch, 0
    for first in range(start, stop, BATCH_ROWS):
        count = np.uint64(0)
        for row in range(np.uint64(first), np.uint64(min(first + BATCH_ROWS, stop))):
            batch[count] = row
            count += np.uint64(clusters[labels[row]].is_stale)
        for place in range(count):
            stale = batch[place]
            part.row_costs[stale] = row_cost(part, stale, labels[stale])
            clusters[labels[stale]].cost += part.weights[stale] * part.row_costs[stale]
        n_stale += signed(count)
    part.tally[0].work += 0.7 * (stop - start) + n_stale * (3 + 5 * part.tally[0].distance_work)


@kernel
def measure(part: Partition) -> float:
    """Bring the costs of the rows and the clusters up to date, and return their total."""
    tally, clusters = part.tally[0], part.clusters
    for cluster in range(len(clusters)):
        if clusters[cluster].is_stale:
            clusters[cluster].cost = 0.0
    measure_rows(part, 0, len(part.labels))
    tally.cost = 0.0
    for cluster in range(len(clusters)):
        if cluster < tally.k or cluster == tally.outliers:
            tally.cost += clusters[cluster].cost
        clusters[cluster].is_stale = False
    return tally.cost


@kernel
def untrimmed_costs(part: Partition, costs: Array) -> None:
    """Write what each row costs at its centre, and each trimmed row at the cheapest one."""
    tally = part.tally[0]
    for row in range(len(costs)):
        if part.labels[row] != tally.outliers:
            costs[row] = row_cost(part, row, part.labels[row])
            continue
        row_to_centers(part, row)
        costs[row], length = np.inf, row_length(part, row)
        for cluster in range(tally.k):
            away = float(part.scratch[cluster])
            costs[row] = min(
                costs[row], leaving_gain(part, away, 0.0, part.lengths[cluster], length)
            )


@kernel
def fill(part: Partition, empty: int) -> None:
    """Give an empty cluster the row that costs most where it is."""
    measure(part)
    costliest, highest = 0, -np.inf
    for row in range(len(part.labels)):
        cost = part.weights[row] * part.row_costs[row] if can_leave(part, row) else -1.0
        own = part.labels[row]
        if own == part.tally[0].outliers:
            cost = -2.0
        if cost > highest and part.clusters[own].count > 1:
            costliest, highest = row, cost
    move(part, costliest, empty)
    for cluster in range(part.tally[0].k):
        part.clusters[cluster].is_disturbed = True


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
