"""The clusters that each row may go to under size limits, and what it would cost at each.

`prices` is (C,), in the partition's precision, with NaN in the slots that are not in use.
"""

import numpy as np

from rechw._numba import inline, kernel
from rechw._numba.simd import LANES, filled, load, store
from rechw.kernels.argmin import keep_lesser
from rechw.kernels.bookkeeping import reassign, row_cost, settle
from rechw.kernels.partition import Partition, joining_cost, row_length, rows_to_centers
from rechw.result import Array


@inline
def _tabulate(part: Partition, start: int, n_lanes: int, prices: Array) -> None:
    """Put in `table` the cost plus price at each centre, for the rows from `start`, a lane each."""
    table, spare = part.table, len(part.clusters)
    for lane in range(LANES):
        part.batch[lane] = start + min(lane, n_lanes - 1)
    rows_to_centers(part, 0, part.numbers[: part.tally[0].k])
    for lane in range(LANES):
        table[spare, lane] = row_length(part, part.batch[lane])
    lengths, ratios = load(table, (spare, 0)), filled(table, 0)
    for cluster in range(part.tally[0].k):
        away, mean = load(table, (cluster, 0)), filled(table, part.lengths[cluster])
        costs = joining_cost(part, away, ratios, mean, lengths)
        store(table, (cluster, 0), costs + prices[cluster])


@kernel
def list_candidates(
    part: Partition, start: int, prices: Array, candidates: Array, flows: Array, gaps: Array
) -> None:
    """For the rows from `start`: keep the candidates that hold a flow, and add the cheapest others.

    A gap is how much more the row would pay at the best of those, against its costs at both.
    """
    table, spare, width = part.table, len(part.clusters), flows.shape[1]
    for first in range(0, len(flows), LANES):
        n_lanes = min(LANES, len(flows) - first)
        _tabulate(part, start + first, n_lanes, prices)
        for lane in range(n_lanes):
            line, n_held = np.uint64(first + lane), 0
            for slot in range(width):
                flow, cluster = flows[line, slot], candidates[line, slot]
                if flow > 0:
                    flows[line, slot] = 0.0
                    candidates[line, n_held], flows[line, n_held] = cluster, flow
                    table[spare + 2, lane], table[cluster, lane] = table[cluster, lane], np.inf
                    n_held += 1
            gaps[line] = -np.inf
        for slot in range(1, width):
            best, nearest = filled(table, np.inf), filled(table, 0)
            for other in range(np.uint64(part.tally[0].k)):
                best, nearest = keep_lesser(load(table, (other, 0)), other, best, nearest)
            store(table, (spare, 0), best)
            store(table, (spare + 1, 0), nearest)
            for lane in range(n_lanes):
                line, found = np.uint64(first + lane), np.uint32(table[spare + 1, lane])
                if flows[line, slot] == 0:
                    candidates[line, slot], table[found, lane] = found, np.inf
                    if slot == 1 and table[spare, lane] < np.inf:
                        away, at_home = table[spare, lane], table[spare + 2, lane]
                        both = abs(away - prices[found]) + abs(
                            at_home - prices[candidates[line, 0]]
                        )
                        gaps[line] = (away - at_home) / (both + 1e-300)


@kernel
def cost_candidates(
    part: Partition, rows: Array, candidates: Array, costs: Array, has_moved: Array
) -> None:
    """Write what the rows cost at those of their candidates whose centres have moved."""
    for line in range(len(rows)):
        for slot in range(costs.shape[1]):
            if has_moved[candidates[line, slot]]:
                costs[line, slot] = row_cost(part, rows[line], candidates[line, slot])


@kernel
def follow_flows(
    part: Partition, rows: Array, candidates: Array, flows: Array, has_moved: Array
) -> int:
    """Move each row to the cluster that holds most of it. Marks those changed; counts the moves."""
    for cluster in range(len(has_moved)):
        has_moved[cluster] = False
    n_moves = 0
    for line in range(len(rows)):
        largest = 0
        for slot in range(1, flows.shape[1]):
            if flows[line, slot] > flows[line, largest]:
                largest = slot
        own, target = part.labels[rows[line]], candidates[line, largest]
        if target != own:
            reassign(part, rows[line], target)
            has_moved[own] = has_moved[target] = True
            n_moves += 1
    for cluster in range(len(has_moved)):
        if has_moved[cluster]:
            settle(part, cluster)
    part.tally[0].moves += n_moves
    part.tally[0].work += n_moves * part.tally[0].move_work
    return n_moves
