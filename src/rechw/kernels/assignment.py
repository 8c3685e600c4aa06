"""Finding each row's nearest centres among given ones.

The nearest centre is that with the least squared distance plus its `bias`, which is not negative.
Fast scores propose, and where they are too close to call, float64 differences decide. Exact ties
go to the centre with the lower coordinates, so the answer does not depend on the centres' order.
"""

from typing import Any, NamedTuple

import numpy as np

from rechw._numba import inline, kernel, routine, specialized
from rechw._numba.simd import LANES, filled, lane_numbers, load, store, total, where_less
from rechw.kernels.argmin import first_least, keep_lesser
from rechw.kernels.engines.dense import distances_to_lanes, squared_distance
from rechw.kernels.engines.dotted import CANCELLATION, Csr
from rechw.result import Array

# Beside a far centre, float32 scores can be so small that underflow takes their digits.
UNDERFLOW = 1e-30


class Scores(NamedTuple):
    """The terms of the squared distances from B rows x to K centres c, both shifted and scaled."""

    products: Array  # (B, C) float32 -2 x.c, with C a multiple of the vector width.
    center_squares: Array  # (C,) float32 |c|^2, padded with infinity.
    row_squares: Array  # (B,) |x|^2
    scale: float
    epsilon: float  # The relative error of a product.


def _exact_dense(rows: Array, row: int, centers: Array, cluster: int) -> float:
    return squared_distance(rows, row, centers, cluster)


def _exact_sparse(rows: Csr, row: int, centers: Csr, cluster: int) -> float:
    entry, stop, squares = np.int64(rows.starts[row]), rows.starts[row + 1], 0.0
    for place in range(centers.starts[cluster], centers.starts[cluster + 1]):
        gap = centers.values[place]
        while entry < stop and rows.columns[entry] <= centers.columns[place]:
            if rows.columns[entry] == centers.columns[place]:
                gap -= rows.values[entry]
            else:
                squares += rows.values[entry] ** 2
            entry += 1
        squares += gap * gap
    for rest in range(entry, stop):
        squares += rows.values[rest] ** 2
    return squares


@specialized(lambda rows, *_: _exact_dense if hasattr(rows, "ndim") else _exact_sparse)
def _exact(rows: Any, row: int, centers: Any, cluster: int) -> Any:
    """The squared distance from a row to a float64 centre, both dense or both sparse."""


def _precedes_dense(centers: Array, one: int, other: int) -> bool:
    for column in range(centers.shape[1]):
        if centers[one, column] != centers[other, column]:
            return centers[one, column] < centers[other, column]
    return False


def _precedes_sparse(centers: Csr, one: int, other: int) -> bool:
    starts, columns, values = centers.starts, centers.columns, centers.values
    mine, theirs = starts[one], starts[other]
    while mine < starts[one + 1] and theirs < starts[other + 1]:
        if columns[mine] != columns[theirs]:
            return values[mine] < 0 if columns[mine] < columns[theirs] else values[theirs] > 0
        if values[mine] != values[theirs]:
            return values[mine] < values[theirs]
        mine, theirs = mine + 1, theirs + 1
    if mine < starts[one + 1]:
        return values[mine] < 0
    return theirs < starts[other + 1] and values[theirs] > 0


@specialized(lambda centers, *_: _precedes_dense if hasattr(centers, "ndim") else _precedes_sparse)
def _precedes(centers: Any, one: int, other: int) -> Any:
    """Whether one centre is lower than another in the first column in which they differ."""


@inline
def is_better(centers: Any, cluster: int, value: float, nearest: int, least: float) -> bool:
    """Whether a centre with this exact distance plus bias beats the nearest so far."""
    return value < least or (value == least and _precedes(centers, cluster, nearest))


@routine
def _break_tie(rows: Any, row: int, centers: Any, bias: Array, scores: Array, limit: float) -> int:
    nearest, least = 0, np.inf
    for cluster in range(len(bias)):
        if not scores[cluster] > limit:
            value = _exact(rows, row, centers, cluster) + bias[cluster]
            if is_better(centers, cluster, value, nearest, least):
                nearest, least = cluster, value
    return nearest


@inline
def score_error(square: float, score: float, epsilon: float) -> float:
    """The error in scores |c|^2 - 2 x.c near `score`, for a row x of squared length `square`."""
    return epsilon * (9 * square + 4 * abs(score))


@inline
def _nearest(
    rows: Any, row: int, centers: Any, bias: Array, scores: Array, square: float, epsilon: float
) -> int:
    """The nearest centre, given scores that order the centres up to their `score_error`."""
    numbers = best_numbers = lane_numbers(scores)
    best = filled(scores, np.inf)
    for first in range(0, len(scores), LANES):
        best, best_numbers = keep_lesser(load(scores, first), numbers, best, best_numbers)
        numbers += LANES
    nearest, least = first_least(best, best_numbers)
    limit = least + score_error(square, least, epsilon)
    n_close = filled(scores, 0)
    for first in range(0, len(scores), LANES):
        n_close += where_less(filled(scores, limit), load(scores, first), 0, 1)
    return nearest if total(n_close) == 1 else _break_tie(rows, row, centers, bias, scores, limit)


@kernel
def assign_directly(
    rows: Array,
    centers: Array,
    bias: Array,
    order: Array,
    tile: Array,
    labels: Array,
    distances: Array,
) -> None:
    """For few columns: 16 rows at a time are transposed into `tile`, which has two lines to spare.

    The centres are tried in `order`, and the first of equally near ones wins.
    """
    width = rows.shape[1]
    for first in range(0, len(rows), LANES):
        n_lanes = min(LANES, len(rows) - first)
        for lane in range(n_lanes):
            for column in range(width):
                tile[column, lane] = rows[np.uint64(first + lane), column]
        best, nearest = filled(tile, np.inf), filled(tile, order[0])
        for cluster in order:
            squares = distances_to_lanes(centers, cluster, tile, 0)
            best, nearest = keep_lesser(squares + bias[cluster], cluster, best, nearest)
        store(tile, (width, 0), nearest)
        store(tile, (width + 1, 0), best)
        for lane in range(n_lanes):
            row = first + lane
            labels[row], distances[row] = tile[width, lane], tile[width + 1, lane]
            if bias[labels[row]]:
                distances[row] = squared_distance(rows, row, centers, labels[row])


@kernel
def recenter(rows: Array, origin: Array, scale: Any, out: Array, squares: Array) -> None:
    """Write `(rows - origin) * scale` in the precision of `out`, and each row's squared length."""
    for row in range(len(rows)):
        square = scale - scale
        for column in range(rows.shape[1]):
            value = (rows[row, column] - origin[column]) * scale
            out[row, column] = value
            square += value * value
        squares[row] = square


@kernel
def assign_from_scores(
    rows: Array, centers: Array, bias: Array, scores: Scores, labels: Array, distances: Array
) -> None:
    """For many columns. `distances` may be empty, if they are not wanted."""
    for row in range(len(rows)):
        line, square = scores.products[row], scores.row_squares[row] + UNDERFLOW
        for first in range(0, len(line), LANES):
            store(line, first, load(line, first) + load(scores.center_squares, first))
        labels[row] = _nearest(rows, row, centers, bias, line, square, scores.epsilon)
        if len(distances):
            distances[row] = squared_distance(rows, row, centers, labels[row])


@kernel
def spread_by_column(centers: Csr, factors: Array) -> None:
    """Write sparse centres into the columns of a table of zeros."""
    for cluster in range(len(centers.starts) - 1):
        for entry in range(centers.starts[cluster], centers.starts[cluster + 1]):
            factors[centers.columns[entry], cluster] = centers.values[entry]


@kernel
def assign_sparse(
    rows: Csr,
    factors: Array,
    centers: Csr,
    bias: Array,
    center_squares: Array,
    scores: Array,
    labels: Array,
    distances: Array,
) -> None:
    """For sparse rows. `factors` is the centres transposed; `center_squares` includes the bias."""
    for row in range(len(labels)):
        square = 0.0
        for first in range(0, len(scores), LANES):
            dots, square = filled(scores, 0), 0.0
            for entry in range(np.uint64(rows.starts[row]), np.uint64(rows.starts[row + 1])):
                dots += load(factors, (rows.columns[entry], first)) * rows.values[entry]
                square += rows.values[entry] * rows.values[entry]
            store(scores, first, load(center_squares, first) - dots * 2)
        labels[row] = label = _nearest(rows, row, centers, bias, scores, square, 1e-14)
        distances[row] = square + scores[label] - bias[label]
        if distances[row] < 100 * CANCELLATION * (square + bias[label]):
            distances[row] = _exact(rows, row, centers, label)


@kernel
def distances_from_products(
    rows: Any, centers: Any, center_squares: Array, row_squares: Array, products: Array
) -> None:
    """Turn -2 x.c into squared distances, by direct differences where too much would cancel."""
    for row in range(len(products)):
        limit, n_close = CANCELLATION * row_squares[row], 0
        for cluster in range(len(center_squares)):
            products[row, cluster] += center_squares[cluster] + row_squares[row]
            n_close += products[row, cluster] < limit
        for cluster in range(len(center_squares) if n_close else 0):
            if products[row, cluster] < limit:
                products[row, cluster] = _exact(rows, row, centers, cluster)
