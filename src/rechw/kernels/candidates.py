"""The clusters that each row may go to under size limits, and what it would cost at each.

`prices` is (C,), in the partition's precision, with NaN in the slots that are not in use.
"""

import numpy as np

from rechw._numba import inline, kernel
from rechw._numba.simd import LANES, filled, lane_numbers, load, store
from rechw.kernels.argmin import first_least, keep_lesser
from rechw.kernels.bookkeeping import reassign, row_cost, settle
from rechw.kernels.partition import Partition, joining_cost, row_length, row_to_centers
from rechw.result import Array


@inline
def costs_at_centers(part: Partition, row: int) -> None:
    """Put in `scratch` what a row costs at each centre, for each unit of its weight."""
    row_to_centers(part, row)
    scratch, length = part.scratch, row_length(part, row)
    for first in range(0, part.tally[0].k, LANES):
        away, lengths = load(scratch, first), load(part.lengths, first)
        store(scratch, first, joining_cost(part, away, filled(scratch, 0), lengths, length))


@inline
def least_in_scratch(part: Partition) -> tuple[int, float]:
    scratch = part.scratch
    numbers = best_numbers = lane_numbers(scratch)
    best = filled(scratch, np.inf)
    for first in range(0, part.tally[0].k, LANES):
        best, best_numbers = keep_lesser(load(scratch, first), numbers, best, best_numbers)
        numbers += LANES
    return first_least(best, best_numbers)


@kernel
def list_candidates(
    part: Partition, start: int, prices: Array, candidates: Array, flows: Array, gaps: Array
) -> None:
    """For the rows from `start`: keep the candidates that hold a flow, and add the cheapest others.

    A gap is how much more the row would pay at the best of those, against its costs at both.
    """
    scratch, width = part.scratch, flows.shape[1]
    for line in range(len(flows)):
        costs_at_centers(part, start + line)
        for first in range(0, part.tally[0].k, LANES):
            store(scratch, first, load(scratch, first) + load(prices, first))
        n_held = 0
        for slot in range(width):
            flow = flows[line, slot]
            if flow > 0:
                flows[line, slot] = 0.0
                candidates[line, n_held], flows[line, n_held] = candidates[line, slot], flow
                n_held += 1
        own = candidates[line, 0]
        at_home, gaps[line] = scratch[own], -np.inf
        for slot in range(width):
            if slot >= n_held:
                cluster, least = least_in_scratch(part)
                candidates[line, slot] = cluster if least < np.inf else own
                if slot == 1 and least < np.inf:
                    costs = abs(least - prices[cluster]) + abs(at_home - prices[own])
                    gaps[line] = (least - at_home) / (costs + 1e-300)
            scratch[candidates[line, slot]] = np.inf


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
