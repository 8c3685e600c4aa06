"""The passes over the rows that the seedings share.

They use a partition, `bench`, as scratch space: its slots hold the candidate rows, and its
`row_costs` hold each row's squared distance to the nearest seed so far, which `labels` names.
"""

import numpy as np

from rechw._numba import kernel, routine
from rechw._numba.simd import LANES, load, store, where_less
from rechw.kernels.bookkeeping import add, add_rows, clear, fill_empty, measure, settle, settle_all
from rechw.kernels.partition import Partition, distance, row_to_centers
from rechw.kernels.sweeps import iterate_lloyd
from rechw.result import Array


@routine
def _place(bench: Partition, row: int, slot: int) -> None:
    clear(bench, slot)
    add(bench, row, slot, 1)
    settle(bench, slot)


@kernel
def rate(bench: Partition, candidates: Array) -> None:
    """Put in `spare` how far the SSE would fall with each candidate row as one more seed."""
    bench.tally[0].k = len(candidates)
    gains = bench.spare
    for slot in range(len(candidates)):
        _place(bench, candidates[slot], slot)
        gains[slot] = 0
    for row in range(len(bench.row_costs)):
        row_to_centers(bench, row)
        for first in range(0, len(candidates), LANES):
            gain = (bench.row_costs[row] - load(bench.scratch, first)) * bench.weights[row]
            store(gains, first, load(gains, first) + where_less(gain, 0, 0, gain))


@kernel
def adopt(bench: Partition, seed: int, cumulative: Array) -> None:
    """Add a row to the seeds, and accumulate weight times squared distance along the rows."""
    _place(bench, seed, 0)
    number = np.uint32(bench.tally[0].n_seeds)
    bench.tally[0].n_seeds += 1
    running = 0.0
    for row in range(len(bench.row_costs)):
        known, new = bench.row_costs[row], distance(bench, row, 0)
        bench.labels[row] = number if new < known else bench.labels[row]
        bench.row_costs[row] = min(known, new)
        running += bench.weights[row] * bench.row_costs[row]
        cumulative[row] = running


@kernel
def extend_seeds(
    bench: Partition, draws: Array, cumulative: Array, candidates: Array, seeds: Array
) -> None:
    """Rounds of k-means++: each adopts the best of the rows that one line of `draws` picks."""
    for turn in range(len(draws)):
        for slot in range(len(candidates)):
            mark = draws[turn, slot] * cumulative[-1]
            low, high = 0, len(cumulative) - 1
            while low < high:
                middle = (low + high) // 2
                low, high = (low, middle) if cumulative[middle] > mark else (middle + 1, high)
            candidates[slot] = low
        best = 0
        if len(candidates) > 1:
            rate(bench, candidates)
            for slot in range(len(candidates)):
                if bench.spare[slot] > bench.spare[best]:
                    best = slot
        seeds[turn] = candidates[best]
        adopt(bench, candidates[best], cumulative)


@kernel
def seed_and_iterate(
    part: Partition, draws: Array, cumulative: Array, seeds: Array, tolerance: float
) -> None:
    """Plain k-means++ from the row `seeds[0]`, then Lloyd, in one call: `refine` makes hundreds."""
    for row in range(len(part.row_costs)):
        part.row_costs[row] = np.inf
    adopt(part, seeds[0], cumulative)
    extend_seeds(part, draws, cumulative, seeds[:1], seeds[1:])
    clear(part, 0)
    part.tally[0].k = len(seeds)
    add_rows(part, 0, len(part.labels))
    settle_all(part)
    fill_empty(part)
    measure(part)
    iterate_lloyd(part, 100, tolerance)
