"""Finding each row's nearest centres among given ones.

Fast scores propose, and where they are too close to call, float64 differences decide. Exact ties
go to the centre with the lower coordinates, so the answer does not depend on the centres' order.
"""

from typing import Any

import numpy as np

from rechw._numba import inline, kernel, routine, specialized
from rechw._numba.simd import LANES, filled, lane_numbers, load, store, total, where_less
from rechw.kernels.argmin import first_least, keep_lesser
from rechw.kernels.dense import distances_to_lanes, squared_distance
from rechw.kernels.dotted import CANCELLATION, Csr, sparse_distance
from rechw.result import Array

# Beside a far centre, float32 scores can be so small that underflow takes their digits.
UNDERFLOW = 1e-30


def _exact_dense(rows: Array, row: int, centers: Array, cluster: int) -> float:
    return squared_distance(rows, row, centers, cluster)


def _exact_sparse(rows: Csr, row: int, centers: Array, cluster: int) -> float:
    return sparse_distance(rows, row, centers, cluster, 1.0)


@specialized(lambda rows, *_: _exact_dense if hasattr(rows, "ndim") else _exact_sparse)
def _exact(rows: Any, row: int, centers: Array, cluster: int) -> Any:
    """The squared distance from a dense or a sparse row to a float64 centre."""


@routine
def _break_tie(rows: Any, row: int, centers: Array, scores: Array, limit: float) -> int:
    nearest, least = 0, np.inf
    for cluster in range(len(centers)):
        if not scores[cluster] > limit:
            squares = _exact(rows, row, centers, cluster)
            column = 0
            if squares == least:
                last = centers.shape[1] - 1
                while column < last and centers[cluster, column] == centers[nearest, column]:
                    column += 1
            if squares < least or (
                squares == least and centers[cluster, column] < centers[nearest, column]
            ):
                nearest, least = cluster, squares
    return nearest


@inline
def doubt(square: float, score: float, epsilon: float) -> float:
    """The error in scores |c|^2 - 2 x.c near `score`, for a row x of squared length `square`."""
    return epsilon * (9 * square + 4 * abs(score))


@inline
def _nearest(
    rows: Any, row: int, centers: Array, scores: Array, square: float, epsilon: float
) -> int:
    """The nearest centre, given scores that order the centres up to their `doubt`."""
    numbers = best_numbers = lane_numbers(scores)
    best = filled(scores, np.inf)
    for first in range(0, len(scores), LANES):
        best, best_numbers = keep_lesser(load(scores, first), numbers, best, best_numbers)
        numbers += LANES
    nearest, least = first_least(best, best_numbers)
    limit = least + doubt(square, least, epsilon)
    n_close = filled(scores, 0)
    for first in range(0, len(scores), LANES):
        n_close += where_less(filled(scores, limit), load(scores, first), 0, 1)
    return nearest if total(n_close) == 1 else _break_tie(rows, row, centers, scores, limit)


@kernel
def assign_directly(
    rows: Array, centers: Array, order: Array, tile: Array, labels: Array, distances: Array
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
            best, nearest = keep_lesser(squares, cluster, best, nearest)
        store(tile, (width, 0), nearest)
        store(tile, (width + 1, 0), best)
        for lane in range(n_lanes):
            labels[first + lane], distances[first + lane] = tile[width, lane], tile[width + 1, lane]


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
def assign_from_products(
    rows: Array,
    centers: Array,
    products: Array,
    center_squares: Array,
    row_squares: Array,
    epsilon: float,
    labels: Array,
    distances: Array,
) -> None:
    """For many columns. `products` holds -2 x.c, and `center_squares` is padded with infinity.

    `distances` may be empty, if they are not wanted.
    """
    for row in range(len(rows)):
        scores = products[row]
        for first in range(0, len(scores), LANES):
            store(scores, first, load(scores, first) + load(center_squares, first))
        labels[row] = _nearest(rows, row, centers, scores, row_squares[row] + UNDERFLOW, epsilon)
        if len(distances):
            distances[row] = squared_distance(rows, row, centers, labels[row])


@kernel
def assign_sparse(
    rows: Csr,
    lines: Array,
    factors: Array,
    centers: Array,
    center_squares: Array,
    scores: Array,
    labels: Array,
    distances: Array,
) -> None:
    """`factors[lines[entry]]` holds the centres' values in the column of a stored entry.

    `center_squares` is padded with infinity.
    """
    for row in range(len(labels)):
        square = 0.0
        for first in range(0, len(scores), LANES):
            dots, square = filled(scores, 0), 0.0
            for entry in range(np.uint64(rows.starts[row]), np.uint64(rows.starts[row + 1])):
                dots += load(factors, (lines[entry], first)) * rows.values[entry]
                square += rows.values[entry] * rows.values[entry]
            store(scores, first, load(center_squares, first) - dots * 2)
        labels[row] = label = _nearest(rows, row, centers, scores, square, 1e-14)
        distances[row] = square + scores[label]
        if distances[row] < 100 * CANCELLATION * square:
            distances[row] = sparse_distance(rows, row, centers, label, 1.0)


@kernel
def distances_from_products(
    rows: Any, centers: Array, center_squares: Array, row_squares: Array, products: Array
) -> None:
    """Turn -2 x.c into squared distances, by direct differences where too much would cancel."""
    for row in range(len(products)):
        limit, n_close = CANCELLATION * row_squares[row], 0
        for cluster in range(len(centers)):
            products[row, cluster] += center_squares[cluster] + row_squares[row]
            n_close += products[row, cluster] < limit
        for cluster in range(len(centers) if n_close else 0):
            if products[row, cluster] < limit:
                products[row, cluster] = _exact(rows, row, centers, cluster)
