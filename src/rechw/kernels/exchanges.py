"""Hartigan's rule under size limits: moving one row, or swapping two, at their exact cost."""

from typing import Any

import numpy as np

from rechw._numba import inline, kernel, routine
from rechw._numba.simd import LANES, filled, lane_numbers, load, store
from rechw.kernels.argmin import first_least, keep_lesser
from rechw.kernels.bookkeeping import can_leave, move
from rechw.kernels.neighbours import insert_sorted
from rechw.kernels.partition import (
    Partition,
    distance,
    distance_error,
    joining_cost,
    row_length,
    row_to_centers,
)
from rechw.kernels.sweeps import HARTIGAN, cost_of_joining, cost_of_staying
from rechw.result import Array

# A row that might go from one cluster to another. No swap costs less than its two bounds.
EXIT = np.dtype([("row", "i8"), ("source", "i8"), ("target", "i8"), ("bound", "f8")], align=True)
# A cluster's load, its limits, and what each unit of load beyond them is charged.
SIZE = np.dtype([("size", "f8"), ("least", "f8"), ("most", "f8"), ("penalty", "f8")], align=True)


@inline
def _costs_at_centers(part: Partition, row: int) -> None:
    """Put in `scratch` what a row costs at each centre, for each unit of its weight."""
    row_to_centers(part, row)
    scratch, length = part.scratch, row_length(part, row)
    for first in range(0, part.tally[0].k, LANES):
        away, lengths = load(scratch, first), load(part.lengths, first)
        store(scratch, first, joining_cost(part, away, filled(scratch, 0), lengths, length))


@inline
def _least_in_scratch(part: Partition) -> tuple[int, float]:
    scratch = part.scratch
    numbers = best_numbers = lane_numbers(scratch)
    best = filled(scratch, np.inf)
    for first in range(0, part.tally[0].k, LANES):
        best, best_numbers = keep_lesser(load(scratch, first), numbers, best, best_numbers)
        numbers += LANES
    return first_least(best, best_numbers)


@kernel
def list_exits(
    part: Partition, rows: Array, prices: Array, pulls: Array, allowances: Array, exits: Array
) -> int:
    """List the exits whose bound is below their target's allowance, for rows of equal weight.

    A bound is the rise in cost plus price, less the most that the two centres could save by
    following: each cluster's pull times the row's cost there. Returns how many exits there are,
    which may be more than were written.
    """
    scratch, count = part.scratch, 0
    for row in rows:
        _costs_at_centers(part, row)
        own = part.labels[row]
        at_home = scratch[own] * (1 + pulls[own]) + prices[own]
        for first in range(0, part.tally[0].k, LANES):
            costs = load(scratch, first)
            bounds = costs - costs * load(pulls, first) + load(prices, first)
            store(scratch, first, bounds - load(allowances, first))
        scratch[own] = np.inf
        while True:
            target, least = _least_in_scratch(part)
            if not least < at_home:
                break
            if count < len(exits):
                found = exits[count]
                found.row, found.source, found.target = row, own, target
                found.bound = least - at_home + allowances[target]
            scratch[target] = np.inf
            count += 1
    return count


@kernel
def list_nearest_exits(
    order: Array, candidates: Array, costs: Array, prices: Array, scratch: Any, exits: Array
) -> int:
    """From each cluster to each other, list the rows that would pay least more. Returns the count.

    Each line of `candidates` starts with the row's own cluster, by which `order` groups the lines.
    `scratch` holds a (K, L) table of infinities, one of integers, and K integers. The exits name
    lines, and have at most L for each pair of clusters.
    """
    gaps, lines, targets = scratch
    count = n_targets = 0
    for place in range(len(order)):
        line = order[place]
        source = candidates[line, 0]
        for slot in range(1, candidates.shape[1]):
            target = candidates[line, slot]
            gap = costs[line, slot] + prices[target] - (costs[line, 0] + prices[source])
            if target != source and gap < gaps[target, -1]:
                if gaps[target, 0] == np.inf:
                    targets[n_targets] = target
                    n_targets += 1
                insert_sorted(gap, line, gaps[target], lines[target])
        if place + 1 == len(order) or candidates[order[place + 1], 0] != source:
            for target in targets[:n_targets]:
                for rank in range(gaps.shape[1]):
                    if gaps[target, rank] < np.inf:
                        found = exits[count]
                        found.row, found.source, found.target = lines[target, rank], source, target
                        found.bound, gaps[target, rank] = -np.inf, np.inf
                        count += 1
            n_targets = 0
    return count


@routine
def _rise(part: Partition, row: int, target: int) -> float:
    """At most how much moving a row would raise the cost, whatever the rounding."""
    at_home, away = float(distance(part, row, part.labels[row])), float(distance(part, row, target))
    joining = cost_of_joining(part, row, target, away, HARTIGAN)
    error = distance_error(part, row, at_home) + distance_error(part, row, away)
    part.tally[0].work += 20 + 12 * part.tally[0].distance_work
    return part.weights[row] * (joining - cost_of_staying(part, row, at_home, HARTIGAN) + error)


@inline
def _charge(sizes: Array, cluster: int, added: float) -> float:
    record = sizes[cluster]
    beyond = max(record.size + added - record.most, record.least - record.size - added)
    return record.penalty * beyond if beyond > 0 else 0.0


@routine
def _added_charge(sizes: Array, source: int, target: int, load: float) -> float:
    before = _charge(sizes, source, 0.0) + _charge(sizes, target, 0.0)
    return _charge(sizes, source, -load) + _charge(sizes, target, load) - before


@kernel
def exchange(
    part: Partition, exits: Array, partners: Array, loads: Array, sizes: Array, first: int
) -> int:
    """Make the moves and swaps that lower the cost plus the charges. Returns their number.

    `partners` has a line for each exit from `first` on: the range of the exits that lead the
    opposite way, which are in the order of their bounds.
    """
    n_made = 0
    for line in range(len(partners)):
        way = exits[first + line]
        row, source, target = way.row, way.source, way.target
        if part.labels[row] != source or not can_leave(part, row):
            continue
        rise, partner, has_left = _rise(part, row, target), -1, False
        least = rise + _added_charge(sizes, source, target, loads[row])
        for place in range(partners[line, 0], partners[line, 1]):
            if way.bound + exits[place].bound >= 0:
                break
            other = exits[place].row
            charge = _added_charge(sizes, source, target, loads[row] - loads[other])
            if part.labels[other] != target or other == row or charge == np.inf:
                continue
            if not has_left:
                move(part, row, target)
                has_left = True
            if can_leave(part, other):
                total = rise + _rise(part, other, source) + charge
                if total < least:
                    least, partner = total, other
        if least < 0:
            if not has_left:
                move(part, row, target)
            if partner >= 0:
                move(part, partner, source)
            shifted = loads[row] - (loads[partner] if partner >= 0 else 0.0)
            sizes[source].size -= shifted
            sizes[target].size += shifted
            n_made += 1
        elif has_left:
            move(part, row, source)
    return n_made
