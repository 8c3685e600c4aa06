"""Listing, for each row, the few clusters that it could join most cheaply."""

import numpy as np

from rechw._numba import inline, kernel
from rechw._numba.simd import (
    LANES,
    filled,
    lane_numbers,
    load,
    lowest,
    store,
    where_equal,
    where_less,
)
from rechw.kernels.argmin import first_least, keep_lesser
from rechw.kernels.assignment import UNDERFLOW, doubt
from rechw.kernels.dense import squared_distance
from rechw.kernels.sweeps import joining_cost
from rechw.result import Array


@inline
def _list_cheapest(costs: Array, shortlist: Array) -> tuple[float, float]:
    """Fill `shortlist[1:]`. Returns the least cost, and a lower bound on all that are left out.

    Each lane offers only its two cheapest, which takes no branch. A third is seldom missed.
    """
    numbers = best_numbers = next_numbers = lane_numbers(costs)
    best = next_best = filled(costs, np.inf)
    for first in range(0, len(costs), LANES):
        values = load(costs, first)
        losers = where_less(values, best, best, values)
        loser_numbers = where_less(values, best, best_numbers, numbers)
        next_best, next_numbers = keep_lesser(losers, loser_numbers, next_best, next_numbers)
        best, best_numbers = keep_lesser(values, numbers, best, best_numbers)
        numbers += LANES
    least, least_second = lowest(best), lowest(next_best)
    for place in range(1, len(shortlist)):
        cluster, cost = first_least(best, best_numbers)
        shortlist[place] = cluster if cost < np.inf else shortlist[0]
        best = where_equal(best_numbers, cluster, next_best, best)
        next_best = where_equal(best_numbers, cluster, np.inf, next_best)
        best_numbers = where_equal(best_numbers, cluster, next_numbers, best_numbers)
    return least, min(least_second, lowest(best))


@kernel
def draw_up_shortlists(
    rows: Array,
    centers: Array,
    products: Array,
    center_squares: Array,
    row_squares: Array,
    epsilon: float,
    weights: Array,
    lightness: Array,
    shortlists: Array,
) -> None:
    """List the clusters that are cheapest to join, after the own one that each list starts with."""
    for row in range(len(rows)):
        costs, shortlist = products[row], shortlists[row]
        for first in range(0, len(costs), LANES):
            squares = load(costs, first) + load(center_squares, first) + row_squares[row]
            store(costs, first, joining_cost(squares, weights[row], load(lightness, first)))
        for attempt in range(2):
            costs[shortlist[0]] = np.inf
            least, left_out = _list_cheapest(costs, shortlist)
            if attempt or left_out - least > doubt(row_squares[row] + UNDERFLOW, least, epsilon):
                break
            # The products cannot tell the list from the rest. In this unit, float32 can.
            unit = squared_distance(rows, row, centers, shortlist[0]) + 1e-300
            for cluster in range(len(centers)):
                exact = squared_distance(rows, row, centers, cluster) / unit
                costs[cluster] = joining_cost(exact, weights[row], lightness[cluster])
