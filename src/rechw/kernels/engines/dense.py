"""The two engines that take direct differences between dense rows and explicit centres."""

import math
from typing import Any, NamedTuple

import numpy as np

from rechw._numba import inline
from rechw._numba.compact import value_at, values_at
from rechw._numba.simd import (
    LANES,
    filled,
    interleave_high,
    interleave_low,
    lane_numbers,
    load,
    store,
    total,
    where_less,
)
from rechw.kernels.partition import Partition
from rechw.result import Array


@inline
def distances_to_lanes(rows: Array, row: int, columns: Array, first: int) -> Any:
    """A vector of squared distances from a row to 16 points, which `columns` holds transposed."""
    squares = filled(columns, 0)
    for column in range(rows.shape[1]):
        difference = load(columns, (column, first)) - value_at(rows, row, column)
        squares += difference * difference
    return squares


@inline
def _distances_across_centers(rows: Array, row: int, columns: Array, k: int, out: Array) -> None:
    for first in range(0, k, LANES):
        store(out, first, distances_to_lanes(rows, row, columns, first))


@inline
def _distances_along_rows(rows: Array, row: int, centers: Array, k: int, out: Array) -> None:
    """Squared distances to k centres. Four share each load of the row.

    The first vector counts only the columns that whole vectors would leave over.
    """
    width = rows.shape[1]
    n_odd = (width - 1) % LANES + 1
    counted = where_less(lane_numbers(out), n_odd, 1, 0)
    for first in range(0, k, 4):
        values = values_at(rows, row, 0)
        gap0 = (load(centers, (first, 0)) - values) * counted
        gap1 = (load(centers, (first + 1, 0)) - values) * counted
        gap2 = (load(centers, (first + 2, 0)) - values) * counted
        gap3 = (load(centers, (first + 3, 0)) - values) * counted
        sum0, sum1, sum2, sum3 = gap0 * gap0, gap1 * gap1, gap2 * gap2, gap3 * gap3
        for column in range(n_odd, width, LANES):
            values = values_at(rows, row, column)
            gap0 = load(centers, (first, column)) - values
            gap1 = load(centers, (first + 1, column)) - values
            gap2 = load(centers, (first + 2, column)) - values
            gap3 = load(centers, (first + 3, column)) - values
            sum0 += gap0 * gap0
            sum1 += gap1 * gap1
            sum2 += gap2 * gap2
            sum3 += gap3 * gap3
        out[first] = total(sum0)
        out[first + 1] = total(sum1)
        out[first + 2] = total(sum2)
        out[first + 3] = total(sum3)


@inline
def squared_distance(rows: Array, row: int, centers: Array, cluster: int) -> float:
    """In the precision of the finer of the two arrays."""
    gap = value_at(rows, row, 0) - centers[cluster, 0]
    squares = gap - gap
    for column in range(rows.shape[1]):
        gap = value_at(rows, row, column) - centers[cluster, column]
        squares += gap * gap
    return squares


@inline
def _place(place: int, last: int) -> Any:
    return np.uint64(min(place, last))


@inline
def _square(values: Any) -> Any:
    return values * values


@inline
def _interleave_four(a: Any, b: Any, c: Any, d: Any, tile: Array, line: int) -> None:
    """Store four vectors from `line` on, a lane from each in turn."""
    low, other_low = interleave_low(a, c), interleave_low(b, d)
    high, other_high = interleave_high(a, c), interleave_high(b, d)
    store(tile, (line, 0), interleave_low(low, other_low))
    store(tile, (line + 1, 0), interleave_high(low, other_low))
    store(tile, (line + 2, 0), interleave_low(high, other_high))
    store(tile, (line + 3, 0), interleave_high(high, other_high))


@inline
def _transpose(rows: Array, batch: Array, first: int, tile: Array) -> None:
    """Put each column of the 16 rows at `batch[first]` in one line of `tile`."""
    width = rows.shape[1]
    if width < LANES:
        for column in range(np.uint64(width)):
            for lane in range(np.uint64(LANES)):
                tile[column, lane] = value_at(rows, batch[np.uint64(first) + lane], column)
        return
    # Interleaving twice transposes a square. The lines after the columns hold it half way.
    for start in range(0, width, LANES):
        column = min(start, width - LANES)
        for n in range(4):
            a = values_at(rows, batch[first + n], column)
            b = values_at(rows, batch[first + n + 4], column)
            c = values_at(rows, batch[first + n + 8], column)
            d = values_at(rows, batch[first + n + 12], column)
            _interleave_four(a, b, c, d, tile, width + 4 * n)
        for n in range(4):
            a, b = load(tile, (width + n, 0)), load(tile, (width + n + 4, 0))
            c, d = load(tile, (width + n + 8, 0)), load(tile, (width + n + 12, 0))
            _interleave_four(a, b, c, d, tile, column + 4 * n)


class _Dense:
    """What does not depend on the direction of the vectors."""

    @staticmethod
    def rows_to_centers(part: Partition, first: int, clusters: Array) -> None:
        centers, tile, table = part.engine.centers, part.tile, part.table
        _transpose(part.engine.rows, part.batch, first, tile)
        # Six centres share each load of a column; more would not fit the registers of AVX2. Where
        # fewer are left, the last is repeated.
        last = len(clusters) - 1
        for start in range(0, last + 1, 6):
            p0, p1, p2 = _place(start, last), _place(start + 1, last), _place(start + 2, last)
            p3, p4, p5 = _place(start + 3, last), _place(start + 4, last), _place(start + 5, last)
            c0, c1, c2 = clusters[p0], clusters[p1], clusters[p2]
            c3, c4, c5 = clusters[p3], clusters[p4], clusters[p5]
            sum0 = sum1 = sum2 = sum3 = sum4 = sum5 = filled(table, 0)
            for column in range(np.uint64(centers.shape[1])):
                values = load(tile, (column, 0))
                sum0 += _square(values - centers[c0, column])
                sum1 += _square(values - centers[c1, column])
                sum2 += _square(values - centers[c2, column])
                sum3 += _square(values - centers[c3, column])
                sum4 += _square(values - centers[c4, column])
                sum5 += _square(values - centers[c5, column])
            store(table, (p0, 0), sum0)
            store(table, (p1, 0), sum1)
            store(table, (p2, 0), sum2)
            store(table, (p3, 0), sum3)
            store(table, (p4, 0), sum4)
            store(table, (p5, 0), sum5)

    @staticmethod
    def distance(part: Partition, row: int, cluster: int) -> float:
        return squared_distance(part.engine.rows, row, part.engine.centers, cluster)

    @staticmethod
    def accumulate(part: Partition, row: int, cluster: int, weight: float) -> None:
        rows, sums = part.engine.rows, part.sums
        for column in range(rows.shape[1]):
            sums[cluster, column] += weight * value_at(rows, row, column)

    @staticmethod
    def square_of_mean(part: Partition, cluster: int) -> float:
        square = 0.0
        for column in range(part.sums.shape[1]):
            square += part.sums[cluster, column] ** 2
        return square / part.clusters[cluster].mass ** 2

    @staticmethod
    def square_of_sum(part: Partition, cluster: int) -> float:
        return 0.0

    @staticmethod
    def movement(part: Partition, cluster: int) -> float:
        centers, anchors = part.engine.centers, part.engine.anchors
        moved = squared_distance(centers, cluster, anchors, cluster)
        for column in range(centers.shape[1]):
            anchors[cluster, column] = centers[cluster, column]
        return math.sqrt(moved)

    @staticmethod
    def distance_error(part: Partition, row: int, squared_distance: float) -> float:
        # A centre is rounded in proportion to its length, however near to it the row is.
        rows = part.engine.rows
        square = value_at(rows, row, 0) * value_at(rows, row, 0)
        for column in range(1, rows.shape[1]):
            square += value_at(rows, row, column) * value_at(rows, row, column)
        reach = math.sqrt(squared_distance) * math.sqrt(square)
        return part.tally[0].epsilon * (squared_distance + 0.25 * reach)


class _NarrowArrays(NamedTuple):
    rows: Array  # (N, D)
    centers: Array  # (C, D)
    anchors: Array  # (C, D) where each centre was when its movement was last asked for.
    columns: Array  # (D, C) the centres, transposed.


class Narrow(_NarrowArrays, _Dense):
    """For few columns: each vector holds one column of 16 centres."""

    @staticmethod
    def row_to_centers(part: Partition, row: int) -> None:
        engine = part.engine
        _distances_across_centers(engine.rows, row, engine.columns, part.tally[0].k, part.scratch)

    @staticmethod
    def center_to_centers(part: Partition, cluster: int) -> None:
        engine, k = part.engine, part.tally[0].k
        _distances_across_centers(engine.centers, cluster, engine.columns, k, part.scratch)

    @staticmethod
    def update_mean(part: Partition, cluster: int) -> None:
        centers, columns, sums = part.engine.centers, part.engine.columns, part.sums
        inverse_mass = 1.0 / part.clusters[cluster].mass
        for column in range(centers.shape[1]):
            centers[cluster, column] = columns[column, cluster] = (
                sums[cluster, column] * inverse_mass
            )


class _WideArrays(NamedTuple):
    rows: Array  # (N, D)
    centers: Array  # (C, D)
    anchors: Array  # (C, D)


class Wide(_WideArrays, _Dense):
    """For many columns: each vector holds 16 columns of one centre."""

    @staticmethod
    def row_to_centers(part: Partition, row: int) -> None:
        engine = part.engine
        _distances_along_rows(engine.rows, row, engine.centers, part.tally[0].k, part.scratch)

    @staticmethod
    def center_to_centers(part: Partition, cluster: int) -> None:
        centers = part.engine.centers
        _distances_along_rows(centers, cluster, centers, part.tally[0].k, part.scratch)

    @staticmethod
    def update_mean(part: Partition, cluster: int) -> None:
        centers, sums = part.engine.centers, part.sums
        inverse_mass = 1.0 / part.clusters[cluster].mass
        for column in range(centers.shape[1]):
            centers[cluster, column] = sums[cluster, column] * inverse_mass
