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
from rechw.kernels.assignment import UNDERFLOW, Scores, score_error
from rechw.kernels.bookkeeping import row_cost
from rechw.kernels.partition import Partition, joining_cost, row_length, row_to_centers
from rechw.kernels.sweeps import HARTIGAN, cost_of_joining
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
    part: Partition, start: int, scores: Scores, inverse_masses: Array, lengths: Array
) -> None:
    """From row `start` on, list each row's own cluster and those that are cheapest to join.

    `inverse_masses` and `lengths` are those of the partition, as float32 in the scores' units.
    """
    for place in range(len(scores.products)):
        row, square = start + place, scores.row_squares[place]
        costs, shortlist, own = scores.products[place], part.shortlists[row], part.labels[row]
        weight, length = part.weights[row], row_length(part, row) * scores.scale
        for first in range(0, len(costs), LANES):
            squares = load(costs, first) + load(scores.center_squares, first) + square
            ratios = load(inverse_masses, first) * weight
            store(costs, first, joining_cost(part, squares, ratios, load(lengths, first), length))
        shortlist[0] = own
        for attempt in range(2):
            if own < len(costs):
                costs[own] = np.inf
            least, left_out = _list_cheapest(costs, shortlist)
            error = score_error(square + UNDERFLOW, least, scores.epsilon)
            if attempt or left_out - least > joining_cost(part, error, 0.0, length, length):
                break
            # The products cannot tell the list from the rest. In this unit, float32 can.
            unit = row_cost(part, row, own) + 1e-300
            row_to_centers(part, row)
            for cluster in range(part.tally[0].k):
                away = float(part.scratch[cluster])
                costs[cluster] = cost_of_joining(part, row, cluster, away, HARTIGAN) / unit
