"""Optimal runs of sorted values, where each run costs its SSE plus a penalty.

Position i is the border before value i. The best last border never moves left as the end moves
right (the costs are Monge), so a block of ends is solved by divide and conquer. A run's cost is
joined from its parts on either side of a pivot. Every sum has terms of one sign only, so nothing
cancels, whatever the offset and the weights.
"""

from typing import NamedTuple

import numpy as np

from rechw._numba import inline, kernel, routine
from rechw.kernels.bookkeeping import signed
from rechw.result import Array

# The values of a block cost at most this share of the penalty, so they seldom hold a whole run.
_BLOCK_COST = 0.25


class Line(NamedTuple):
    """N values with their weights, and the (N + 1,) tables of the dynamic programme."""

    values: Array  # Rising.
    weights: Array
    totals: Array  # The least cost of the values before each position, with penalties,
    starts: Array  # and where its last run starts.
    # For the values between each position and the pivot:
    costs: Array
    inverse_masses: Array
    offsets: Array  # The distance of their mean from the pivot.


@routine
def _summarise(line: Line, pivot: int, last: int, most: float) -> int:
    """Describe the runs from the pivot to each position up to `last`, on either side of it.

    It stops before a run that costs more than `most`, and returns the last position described.
    """
    values, step = line.values, 1 if last > pivot else -1
    origin = previous = values[min(pivot, len(values) - 1)]
    mass = inverse_mass = cost = about_origin = about_end = 0.0
    for position in range(pivot + step, last + step, step):
        index, place = np.uint64(min(position, position - step)), np.uint64(position)
        value, weight = values[index], line.weights[index]
        about_end += mass * abs(value - previous)
        gap, previous = about_end * inverse_mass, value
        inverse_mass = 1.0 / (mass + weight)
        cost += gap * gap * (mass * weight * inverse_mass)
        if cost > most:
            return position - step
        mass += weight
        about_origin += weight * abs(value - origin)
        line.costs[place], line.inverse_masses[place] = cost, inverse_mass
        line.offsets[place] = about_origin * inverse_mass
    return last


@inline
def _choose_start(line: Line, end: int, low: int, high: int, penalty: float) -> None:
    """Give a run that ends after the pivot its best start from `low` to `high`, both before it."""
    place = np.uint64(end)
    offset, inverse_mass = line.offsets[place], line.inverse_masses[place]
    least, best = np.inf, low
    for start in range(np.uint64(low), np.uint64(high + 1)):
        gap = line.offsets[start] + offset
        total = gap * gap / (line.inverse_masses[start] + inverse_mass)
        total += line.totals[start] + line.costs[start]
        if total < least:
            least, best = total, signed(start)
    line.totals[place], line.starts[place] = least + line.costs[place] + penalty, best


@routine
def _solve_block(line: Line, pivot: int, last: int, penalty: float) -> None:
    """Solve the ends after the pivot, up to `last`, as if no run started between them."""
    starts = line.starts
    line.costs[pivot], line.inverse_masses[pivot], line.offsets[pivot] = 0.0, np.inf, 0.0
    _choose_start(line, last, starts[pivot], pivot, penalty)
    stride = 1
    while 2 * stride < last - pivot:
        stride *= 2
    while stride:
        for end in range(pivot + stride, last, 2 * stride):
            low, high = starts[np.uint64(end - stride)], starts[np.uint64(min(end + stride, last))]
            _choose_start(line, end, low, high, penalty)
        stride //= 2


@routine
def _last_solved(line: Line, pivot: int, end: int, penalty: float) -> int:
    """An end up to which a block was solved rightly. The runs that lead to it are described.

    If no start within the block suits an end, then none suits an earlier end.
    """
    while True:
        _summarise(line, end, line.starts[end], np.inf)
        least, best = line.totals[end] - penalty, end
        for start in range(pivot + 1, end):
            total = line.totals[np.uint64(start)] + line.costs[np.uint64(start)]
            if total < least:
                least, best = total, start
        if best == end:
            return end
        end = best


@kernel
def extend_runs(line: Line, solved: int, goal: int, penalty: float) -> int:
    """Solve from the position `solved` on, at least until `goal`. Returns the position reached."""
    line.totals[0], line.starts[0] = 0.0, 0
    while solved < goal:
        last = _summarise(line, solved, len(line.values), _BLOCK_COST * penalty)
        _solve_block(line, solved, last, penalty)
        solved = _last_solved(line, solved, last, penalty)
    return solved


@kernel
def trace_borders(starts: Array) -> int:
    """Write the borders of the best runs over the end of `starts`. Returns the number of runs."""
    border = place = len(starts) - 1
    while border:
        starts[place], border = border, starts[border]
        place -= 1
    starts[place] = 0
    return len(starts) - 1 - place


@kernel
def measure_runs(line: Line, borders: Array, means: Array) -> float:
    """Write the mean of each run, and return the SSE of all."""
    values, weights, cost = line.values, line.weights, 0.0
    for run in range(len(borders) - 1):
        start, stop = np.uint64(borders[run]), np.uint64(borders[run + 1])
        # About the heaviest value, as its weight would magnify any rounding of the mean.
        origin, heaviest = 0.0, 0.0
        for index in range(start, stop):
            if weights[index] > heaviest:
                origin, heaviest = values[index], weights[index]
        mass = moment = square = 0.0
        for index in range(start, stop):
            mass += weights[index]
            moment += weights[index] * (values[index] - origin)
            square += weights[index] * (values[index] - origin) ** 2
        means[run] = origin + moment / mass
        cost += square - moment * (moment / mass)
    return cost


@kernel
def label_by_run(column: Array, firsts: Array, labels: Array) -> None:
    """Find each value's run, by a binary search without branches among the runs' first values."""
    for row in range(len(column)):
        run, count = 0, len(firsts)
        while count > 1:
            half = count // 2
            run += half * (firsts[np.uint64(run + half)] <= column[row])
            count -= half
        labels[row] = run
