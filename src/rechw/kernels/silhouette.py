"""Sums of distances from rows to clusters. Rows are sorted by cluster, which `starts` bound.

`own` gets a row's mean distance to its cluster, itself included, and `other` the least such mean
over the other clusters. Inner loops run over slices from 0, which is what lets them vectorise.
"""

import math

from rechw._numba import inline, kernel, routine
from rechw.result import Array

# Values, indices and pointers of a compressed sparse matrix.
Compressed = tuple[Array, Array, Array]

# |x|² + |y|² - 2x·y has lost too many digits when it is below this share of |x|² + |y|².
CANCELLED = 1e-6


@kernel
def scan_clusters(
    columns: Array,
    codes: Array,
    starts: Array,
    means: Array,
    first: int,
    stop: int,
    bounds: Array,
    squares: Array,
    own: Array,
    other: Array,
) -> None:
    """Measure rows `first` to `stop` directly. `columns` is (D, N), padded to an even D.

    The mean distance to a cluster is at least the distance to its mean, which rules most out.
    """
    for row in range(first, stop):
        closest = 0
        for cluster in range(len(means)):
            square = 0.0
            for column in range(means.shape[1]):
                square += (columns[column, row] - means[cluster, column]) ** 2
            bounds[cluster] = math.inf if cluster == codes[row] else square
            if bounds[cluster] < bounds[closest]:
                closest = cluster
        best = _mean_distance(columns, row, starts, closest, squares)
        for cluster in range(len(means)):
            if cluster != closest and bounds[cluster] < best * best:
                best = min(best, _mean_distance(columns, row, starts, cluster, squares))
        own[row] = _mean_distance(columns, row, starts, codes[row], squares)
        other[row] = best


@routine
def _mean_distance(columns: Array, row: int, starts: Array, cluster: int, squares: Array) -> float:
    """Two columns at a time. `squares` is scratch space, all zeros before and after."""
    total = 0.0
    for start in range(starts[cluster], starts[cluster + 1], len(squares)):
        stop = min(start + len(squares), starts[cluster + 1])
        for column in range(0, len(columns), 2):
            x, y = columns[column, row], columns[column + 1, row]
            xs, ys = columns[column][start:stop], columns[column + 1][start:stop]
            if column + 2 < len(columns):
                for i in range(len(xs)):
                    squares[i] += (xs[i] - x) ** 2 + (ys[i] - y) ** 2
            else:
                for i in range(len(xs)):
                    total += math.sqrt(squares[i] + (xs[i] - x) ** 2 + (ys[i] - y) ** 2)
                    squares[i] = 0.0
    return total / (starts[cluster + 1] - starts[cluster])


@kernel
def dense_distances(
    tile: Array, left: Array, right: Array, left_norms: Array, right_norms: Array
) -> None:
    """Turn the dot products in `tile` into distances."""
    for i in range(len(tile)):
        if _take_roots(tile[i], left_norms[i], right_norms):
            for j in range(len(right_norms)):
                if tile[i, j] < 0:
                    square = 0.0
                    for column in range(left.shape[1]):
                        square += (left[i, column] - right[j, column]) ** 2
                    tile[i, j] = math.sqrt(square)


@kernel
def sparse_distances(
    tile: Array,
    left: Compressed,
    right: Compressed,
    right_by_column: Compressed,
    left_norms: Array,
    right_norms: Array,
) -> None:
    """Fill a `tile` of zeros with distances."""
    values, columns, pointers = left
    right_values, right_rows, right_pointers = right_by_column
    for i in range(len(tile)):
        for entry in range(pointers[i], pointers[i + 1]):
            value, column = values[entry], columns[entry]
            for match in range(right_pointers[column], right_pointers[column + 1]):
                tile[i, right_rows[match]] += value * right_values[match]
        if _take_roots(tile[i], left_norms[i], right_norms):
            for j in range(len(right_norms)):
                if tile[i, j] < 0:
                    tile[i, j] = _sparse_distance(left, i, right, j)


@inline
def _take_roots(dots: Array, norm: float, norms: Array) -> int:
    """Dot products to distances. Cancelled ones become -1, and are counted."""
    n_cancelled = 0
    for j in range(len(dots)):
        square = norm + norms[j] - 2 * dots[j]
        is_cancelled = square < CANCELLED * (norm + norms[j])
        root = math.sqrt(abs(square))
        dots[j] = -1.0 if is_cancelled else root
        n_cancelled += is_cancelled
    return n_cancelled


@routine
def _sparse_distance(left: Compressed, i: int, right: Compressed, j: int) -> float:
    left_values, left_columns, left_pointers = left
    right_values, right_columns, right_pointers = right
    a, a_stop = left_pointers[i], left_pointers[i + 1]
    b, b_stop = right_pointers[j], right_pointers[j + 1]
    square = 0.0
    while a < a_stop or b < b_stop:
        in_left = a < a_stop and (b == b_stop or left_columns[a] <= right_columns[b])
        in_right = b < b_stop and (a == a_stop or right_columns[b] <= left_columns[a])
        square += ((left_values[a] if in_left else 0) - (right_values[b] if in_right else 0)) ** 2
        a += in_left
        b += in_right
    return math.sqrt(square)


@kernel
def add_to_rows(
    tile: Array,
    top: int,
    left: int,
    codes: Array,
    starts: Array,
    running: Array,
    own: Array,
    other: Array,
) -> None:
    """Add a tile, whose corner is at (`top`, `left`), to the sums of the points down its side."""
    right = left + tile.shape[1]
    for row in range(top, top + len(tile)):
        for cluster in range(codes[left], codes[right - 1] + 1):
            part = tile[row - top][max(starts[cluster] - left, 0) : starts[cluster + 1] - left]
            total = 0.0
            for j in range(len(part)):
                total += part[j]
            running[row] += total
            if starts[cluster + 1] <= right:
                _finish_cluster(row, cluster, codes, starts, running, own, other)


@kernel
def add_to_columns(
    tile: Array,
    top: int,
    left: int,
    codes: Array,
    starts: Array,
    running: Array,
    own: Array,
    other: Array,
) -> None:
    """Add the same tile to the sums of the points along its top."""
    sums = running[left : left + tile.shape[1]]
    for i in range(len(tile)):
        for j in range(len(sums)):
            sums[j] += tile[i, j]
        cluster = codes[top + i]
        if top + i + 1 == starts[cluster + 1]:
            for row in range(left, left + len(sums)):
                _finish_cluster(row, cluster, codes, starts, running, own, other)


@inline
def _finish_cluster(
    row: int, cluster: int, codes: Array, starts: Array, running: Array, own: Array, other: Array
) -> None:
    mean = running[row] / (starts[cluster + 1] - starts[cluster])
    running[row] = 0.0
    if cluster == codes[row]:
        own[row] = mean
    else:
        other[row] = min(other[row], mean)
