"""Finding the nearest centres from 8-bit scores, whose error is bounded.

A row x is stored as a scale times whole numbers, and so is each centre c. Their score is off by
at most |c| times the row's error, by the Cauchy-Schwarz inequality.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from rechw._numba import inline, kernel, routine, trailing_zeros
from rechw._numba.byte_products import PANEL, TILE_ROWS, tile_products
from rechw._numba.simd import LANES, filled, lanes_below, load, lowest, store, where_less
from rechw.kernels.assignment import UNDERFLOW, is_better, score_error
from rechw.kernels.engines.dense import squared_distance
from rechw.kernels.neighbours import insert_sorted
from rechw.result import Array

# The label of a row whose list of candidates was too short to settle it.
UNSETTLED = -1
# Of a score that is put together in float32.
_EPSILON = 1e-6


class Panels(NamedTuple):
    """K centres in panels, padded to C with centres whose `squares` are infinite."""

    codes: Array  # (C / PANEL, 4 + W, PANEL) bytes, as `tile_products` takes them.
    factors: Array  # (C,) float32: -2 times the scale.
    squares: Array  # (C,) float32: |c|^2 and any bias.
    lengths: Array  # (C,) float32: |c|.


class Codes(NamedTuple):
    """B rows, padded to a multiple of TILE_ROWS, and to W columns."""

    codes: Array  # (B, W) uint8
    scales: Array  # (B,)
    losses: Array  # (B,) how far rounding has moved the row.
    squares: Array  # (B,) |x|^2


@kernel
def quantize(rows: Array, limit: int, offset: int, out: Codes) -> None:
    """Round float32 rows, of at least 16 columns, to whole numbers within the limit."""
    width = rows.shape[1]
    for row in range(len(rows)):
        negated = filled(rows, 0)
        for start in range(0, width, LANES):
            values = load(rows, (row, min(start, width - LANES)))
            values = where_less(values, 0, values, 0 - values)
            negated = where_less(values, negated, values, negated)
        scale = max(-lowest(negated), np.float32(1e-18)) / np.float32(limit)
        inverse = np.float32(1) / scale
        loss = np.float32(0)
        values = rows[row]
        codes = out.codes[row]
        for column in range(width):
            code = np.rint(values[column] * inverse)
            codes[column] = np.int32(code) + np.int32(offset)
            loss += (values[column] * inverse - code) ** 2
        out.scales[row], out.losses[row] = scale, scale * (1.001 * math.sqrt(loss) + 1e-3)


@inline
def _address(array: Array, line: int) -> int:
    return np.int64(array.ctypes.data) + line * array.strides[0]  # type: ignore[return-value]


@kernel
def multiply_tile(instructions: Any, codes: Array, panels: Array, out: Array) -> None:
    """The sums for the first tile of rows and the first panel."""
    tile_products(
        instructions, _address(codes, 0), codes.shape[1], _address(panels, 0), _address(out, 0)
    )


@routine
def _list_below(scores: Array, first: int, limit: float, best: Array, clusters: Array) -> None:
    for start in range(0, PANEL, LANES):
        lanes = lanes_below(load(scores, start), limit)
        while lanes:
            place = start + trailing_zeros(lanes)
            if scores[place] < best[-1]:
                insert_sorted(scores[place], first + place, best, clusters)
            lanes &= lanes - 1


@kernel
def list_lowest_scores(
    instructions: Any,
    rows: Codes,
    panels: Panels,
    row_errors: Array,
    tile: Array,
    limits: Array,
    best: Array,
    lists: Array,
) -> None:
    """Fill each row's list with the centres of the lowest scores, and `best` with those scores.

    With `row_errors` other than 0, the scores are lower bounds, and a centre that cannot be the
    nearest is left out.

    `best` and `limits` start as infinities. `tile` is (TILE_ROWS, PANEL) scratch.
    """
    width = rows.codes.shape[1]
    for panel in range(len(panels.codes)):
        first = panel * PANEL
        for start in range(0, len(lists), TILE_ROWS):
            tile_products(
                instructions,
                _address(rows.codes, start),
                width,
                _address(panels.codes, panel),
                _address(tile, 0),
            )
            for line in range(np.uint64(min(TILE_ROWS, len(lists) - start))):
                row = np.uint64(start) + line
                least = upper = filled(tile, np.inf)
                for place in range(0, PANEL, LANES):
                    scores = load(tile, (line, place)) * load(panels.factors, first + place)
                    scores = scores * rows.scales[row] + load(panels.squares, first + place)
                    errors = load(panels.lengths, first + place) * row_errors[row]
                    store(tile, (line, place), scores - errors)
                    least = where_less(scores - errors, least, scores - errors, least)
                    upper = where_less(scores + errors, upper, scores + errors, upper)
                if lanes_below(least, limits[row]):
                    if row_errors[row]:
                        highest = lowest(upper)
                        highest += score_error(rows.squares[row] + UNDERFLOW, highest, _EPSILON)
                        limits[row] = min(limits[row], highest)
                    _list_below(tile[line], first, limits[row], best[row], lists[row])
                    limits[row] = min(limits[row], best[row, -1])


@kernel
def settle_candidates(
    rows: Array,
    centers: Array,
    bias: Array,
    row_squares: Array,
    scale: float,
    limits: Array,
    best: Array,
    lists: Array,
    labels: Array,
    distances: Array,
) -> None:
    """Choose among bounded candidates by float64 differences. `distances` may be empty."""
    for row in range(len(rows)):
        labels[row], least, limit = UNSETTLED, np.inf, limits[row]
        if not (best[row, 0] <= limit < np.inf and best[row, 0] > -np.inf):
            continue
        if best[row, 1] > limit and not len(distances):
            labels[row] = lists[row, 0]
            continue
        nearest = lists[row, 0]
        for place in range(best.shape[1]):
            if best[row, place] > limit:
                labels[row] = nearest
                break
            cluster = lists[row, place]
            squares = squared_distance(rows, row, centers, cluster)
            if is_better(centers, cluster, squares + bias[cluster], nearest, least):
                nearest, least = cluster, squares + bias[cluster]
                score = least * scale * scale - row_squares[row]
                limit = min(
                    limit, score + score_error(row_squares[row] + UNDERFLOW, score, 4 * _EPSILON)
                )
                if len(distances):
                    distances[row] = squares
