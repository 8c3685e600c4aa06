"""The two engines that keep no centres, and get distances from dot products with cluster sums."""

import math
from typing import Any, NamedTuple

import numpy as np

from rechw._numba import inline, routine
from rechw._numba.simd import LANES, filled, load, lowest, store, where_less
from rechw.kernels.partition import Partition, row_to_centers
from rechw.result import Array

# A float64 distance below this share of the row's squared length has lost half of its digits.
CANCELLATION = 1e-7


class Csr(NamedTuple):
    """Sparse rows with sorted columns."""

    starts: Array  # (N + 1,)
    columns: Array
    values: Array


@inline
def _from_dot(part: Partition, row: int, cluster: int, dot: float) -> float:
    engine = part.engine
    cross = dot * part.inverse_masses[cluster]
    return engine.row_squares[row] + engine.center_squares[cluster] - cross - cross


@inline
def _grow_square(part: Partition, row: int, cluster: int, weight: float, dot: float) -> None:
    part.clusters[cluster].square += weight * (2 * dot + weight * part.engine.row_squares[row])


class _Dotted:
    """What does not depend on how the dot products are got."""

    @staticmethod
    def center_to_centers(part: Partition, cluster: int) -> None:
        # The mean distance from a cluster's rows exceeds that from its centre by its own variance.
        tally, scratch, spare = part.tally[0], part.scratch, part.spare
        for other in range(tally.k):
            spare[other] = 0
        for row in range(len(part.labels)):
            if part.labels[row] == cluster:
                row_to_centers(part, row)
                for first in range(0, tally.k, LANES):
                    store(
                        spare, first, load(spare, first) + load(scratch, first) * part.weights[row]
                    )
        for other in range(tally.k):
            scratch[other] = max(
                0.0, (spare[other] - spare[cluster]) * part.inverse_masses[cluster]
            )
        tally.work += (
            0.5 * len(part.labels) + part.clusters[cluster].count * tally.k * tally.distance_work
        )

    @staticmethod
    def update_mean(part: Partition, cluster: int) -> None:
        record = part.clusters[cluster]
        part.engine.center_squares[cluster] = record.square / (record.mass * record.mass)

    @staticmethod
    def square_of_mean(part: Partition, cluster: int) -> float:
        return max(0.0, part.engine.center_squares[cluster])

    @staticmethod
    def movement(part: Partition, cluster: int) -> float:
        # An estimate: in many dimensions the steps of a centre are nearly at right angles.
        return math.sqrt(part.clusters[cluster].squared_steps)


class _GramArrays(NamedTuple):
    products: Array  # (N, N)
    row_squares: Array  # (N,)
    center_squares: Array  # (C,)


class Gram(_GramArrays, _Dotted):
    """For few rows of many columns. A row is seen as its dot products with all rows.

    A cluster's sum then holds its dot product with every row: a distance is O(1), a move O(N).
    """

    @staticmethod
    def distance(part: Partition, row: int, cluster: int) -> float:
        return max(0.0, _from_dot(part, row, cluster, part.sums[cluster, row]))

    @staticmethod
    def row_to_centers(part: Partition, row: int) -> None:
        engine, scratch, k = part.engine, part.scratch, part.tally[0].k
        for cluster in range(k):
            scratch[cluster] = part.sums[cluster, row]
        for first in range(0, k, LANES):
            cross = load(scratch, first) * load(part.inverse_masses, first)
            squares = load(engine.center_squares, first) + engine.row_squares[row] - cross * 2
            store(scratch, first, where_less(squares, 0, 0, squares))

    @staticmethod
    def rows_to_centers(part: Partition, first: int, clusters: Array) -> None:
        engine, table, batch = part.engine, part.table, part.batch[first:]
        for lane in range(LANES):
            part.tile[0, lane] = engine.row_squares[batch[lane]]
        for place in range(len(clusters)):
            cluster = clusters[place]
            for lane in range(LANES):
                table[place, lane] = part.sums[cluster, batch[lane]]
        for place in range(len(clusters)):
            cluster = clusters[place]
            cross = load(table, (place, 0)) * part.inverse_masses[cluster]
            squares = load(part.tile, (0, 0)) + engine.center_squares[cluster] - cross * 2
            store(table, (place, 0), where_less(squares, 0, 0, squares))

    @staticmethod
    def accumulate(part: Partition, row: int, cluster: int, weight: float) -> None:
        products, sums = part.engine.products, part.sums
        _grow_square(part, row, cluster, weight, sums[cluster, row])
        factor = np.float32(weight)
        for other in range(len(products)):
            sums[cluster, other] += factor * products[row, other]

    @staticmethod
    def square_of_sum(part: Partition, cluster: int) -> float:
        square = 0.0
        for row in range(len(part.labels)):
            square += part.weights[row] * part.sums[cluster, row] * (part.labels[row] == cluster)
        return square

    @staticmethod
    def distance_error(part: Partition, row: int, squared_distance: float) -> float:
        return part.tally[0].epsilon * (squared_distance + part.engine.row_squares[row])


@inline
def _sparse_dot(part: Partition, row: int, cluster: int) -> float:
    rows, dot = part.engine.rows, 0.0
    for entry in range(rows.starts[row], rows.starts[row + 1]):
        dot += rows.values[entry] * part.sums[cluster, rows.columns[entry]]
    return dot


@inline
def _term(part: Partition, entry: int, first: int) -> Any:
    rows, place = part.engine.rows, np.uint64(entry)
    return load(part.sums, (first, rows.columns[place])) * rows.values[place]


@inline
def _sparse_dots(part: Partition, row: int, first: int) -> Any:
    """With the sums of 16 clusters. One running total would wait for each addition in turn."""
    start, stop = part.engine.rows.starts[row], part.engine.rows.starts[row + 1]
    a = b = c = d = filled(part.scratch, 0)
    while start + 4 <= stop:
        a += _term(part, start, first)
        b += _term(part, start + 1, first)
        c += _term(part, start + 2, first)
        d += _term(part, start + 3, first)
        start += 4
    for entry in range(start, stop):
        a += _term(part, entry, first)
    return (a + b) + (c + d)


@routine
def _direct_distance(part: Partition, row: int, cluster: int) -> float:
    """The squared distance by direct differences. It visits every column, so it is kept rare."""
    rows, inverse_mass = part.engine.rows, part.inverse_masses[cluster]
    entry, squares = np.int64(rows.starts[row]), 0.0
    for column in range(part.sums.shape[1]):
        gap = part.sums[cluster, column] * inverse_mass
        if entry < rows.starts[row + 1] and rows.columns[entry] == column:
            gap -= rows.values[entry]
            entry += 1
        squares += gap * gap
    part.tally[0].work += 2 * part.sums.shape[1]
    return squares


@inline
def _has_cancelled(part: Partition, row: int, squared_distance: float) -> bool:
    return squared_distance < part.engine.cancellation * part.engine.row_squares[row]


class _SparseArrays(NamedTuple):
    rows: Csr
    row_squares: Array  # (N,)
    center_squares: Array  # (C,)
    cancellation: float  # Distances below this share of `row_squares` are taken directly.


class Sparse(_SparseArrays, _Dotted):
    """For CSR rows. The sums are column-major, so each stored value meets 16 clusters at once."""

    @staticmethod
    def distance(part: Partition, row: int, cluster: int) -> float:
        squares = max(0.0, _from_dot(part, row, cluster, _sparse_dot(part, row, cluster)))
        if _has_cancelled(part, row, squares):
            return _direct_distance(part, row, cluster)
        return squares

    @staticmethod
    def row_to_centers(part: Partition, row: int) -> None:
        engine, scratch, k = part.engine, part.scratch, part.tally[0].k
        nearest = filled(scratch, np.inf)
        for first in range(0, k, LANES):
            cross = _sparse_dots(part, row, first) * load(part.inverse_masses, first)
            squares = load(engine.center_squares, first) + engine.row_squares[row] - cross * 2
            store(scratch, first, where_less(squares, 0, 0, squares))
            nearest = where_less(squares, nearest, squares, nearest)
        if _has_cancelled(part, row, max(0.0, lowest(nearest))):
            for cluster in range(k):
                if _has_cancelled(part, row, scratch[cluster]):
                    scratch[cluster] = _direct_distance(part, row, cluster)

    @staticmethod
    def rows_to_centers(part: Partition, first: int, clusters: Array) -> None:
        for lane in range(LANES):
            if lane == 0 or part.batch[first + lane] != part.batch[first + lane - 1]:
                row_to_centers(part, part.batch[first + lane])
            for place in range(len(clusters)):
                part.table[place, lane] = part.scratch[clusters[place]]

    @staticmethod
    def accumulate(part: Partition, row: int, cluster: int, weight: float) -> None:
        rows = part.engine.rows
        _grow_square(part, row, cluster, weight, _sparse_dot(part, row, cluster))
        for entry in range(rows.starts[row], rows.starts[row + 1]):
            part.sums[cluster, rows.columns[entry]] += weight * rows.values[entry]

    @staticmethod
    def square_of_sum(part: Partition, cluster: int) -> float:
        square = 0.0
        for column in range(part.sums.shape[1]):
            square += part.sums[cluster, column] ** 2
        return square

    @staticmethod
    def distance_error(part: Partition, row: int, squared_distance: float) -> float:
        square = part.engine.row_squares[row]
        if _has_cancelled(part, row, squared_distance):
            square = math.sqrt(square) * math.sqrt(squared_distance)
        return part.tally[0].epsilon * (squared_distance + square)
