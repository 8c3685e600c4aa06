"""Each row's mean distance to its own cluster and to the nearest other, in O(N·D) memory."""

from collections.abc import Callable

import numpy as np

from rechw.kernels import silhouette as kernels
from rechw.metrics.partition import Partition, in_safe_range, squared_norms
from rechw.result import Array
from rechw.validation import Matrix, is_sparse, require_memory
from rechw.workers import Workers, row_blocks, single_threaded_blas

# Above this, matrix products beat direct differences, and centres rule out few clusters.
MAX_DIRECT_COLUMNS = 16


def mean_distances(X: Matrix, rows: Array, sizes: Array, workers: Workers) -> tuple[Array, Array]:
    """Both distances for X[rows], which lists clusters of `sizes` in turn, in an arbitrary unit."""
    points = _sparse_points(X, rows) if is_sparse(X) else _dense_points(X, rows)
    codes = np.arange(len(sizes)).repeat(sizes)
    starts = np.r_[0, np.cumsum(sizes)]
    own, other = np.zeros(len(rows)), np.full(len(rows), np.inf)
    is_narrow = not is_sparse(X) and X.shape[1] <= MAX_DIRECT_COLUMNS
    (_by_differences if is_narrow else _by_products)(points, codes, starts, own, other, workers)
    return own * (sizes / np.maximum(sizes - 1, 1))[codes], other


def _dense_points(X: Array, rows: Array) -> Array:
    """A float64 copy near the origin. A median, unlike a mean, is not dragged off by outliers."""
    require_memory(16 * len(rows) * X.shape[1], "The silhouette")
    points = X[rows].astype(np.float64, copy=False)
    spaced = np.sort(points[:: len(rows) // 16 + 1], axis=0)
    points -= spaced[len(spaced) // 2]
    return in_safe_range(points)[0]


def _sparse_points(X: Matrix, rows: Array) -> Matrix:
    """A float64 copy without the empty columns, of which hashed features have millions."""
    points = in_safe_range(X[rows].astype(np.float64))[0]
    used, columns = np.unique(points.indices, return_inverse=True)
    return type(points)((points.data, columns, points.indptr), (len(rows), max(len(used), 1)))


def _by_differences(
    points: Array, codes: Array, starts: Array, own: Array, other: Array, workers: Workers
) -> None:
    means = Partition(points, codes).means
    columns = np.zeros((points.shape[1] + points.shape[1] % 2, len(points)))
    columns[: points.shape[1]] = points.T

    def measure(block: slice) -> None:
        bounds, squares = np.empty(len(means)), np.zeros(1024)
        kernels.scan_clusters(
            columns, codes, starts, means, block.start, block.stop, bounds, squares, own, other
        )

    workers.map(measure, row_blocks(len(points), min(2**26 // points.size, 512)))


def _by_products(
    points: Matrix, codes: Array, starts: Array, own: Array, other: Array, workers: Workers
) -> None:
    """Each tile of the distance matrix is computed once, and serves its rows and its columns.

    Tiles on one anti-diagonal share no rows, so they run side by side. Taking the anti-diagonals
    in turn shows every row the clusters in order, so it needs one running sum and not K.
    """
    blocks = row_blocks(len(codes), int(np.clip(len(codes) // 12, 128, 512)))
    distances = (_sparse_tiles if is_sparse(points) else _dense_tiles)(points, blocks)
    state = codes, starts, np.zeros(len(codes)), own, other

    def add(pair: tuple[int, int]) -> None:
        i, j = pair
        tile = distances(i, j)
        kernels.add_to_rows(tile, blocks[i].start, blocks[j].start, *state)
        if i != j:
            kernels.add_to_columns(tile, blocks[i].start, blocks[j].start, *state)

    last = len(blocks) - 1
    with single_threaded_blas():
        for total in range(2 * last + 1):
            workers.map(add, [(i, total - i) for i in range(max(0, total - last), total // 2 + 1)])


def _dense_tiles(points: Array, blocks: list[slice]) -> Callable[[int, int], Array]:
    norms = squared_norms(points)

    def distances(i: int, j: int) -> Array:
        left, right = blocks[i], blocks[j]
        tile = points[left] @ points[right].T
        kernels.dense_distances(tile, points[left], points[right], norms[left], norms[right])
        return tile

    return distances


def _sparse_tiles(points: Matrix, blocks: list[slice]) -> Callable[[int, int], Array]:
    def arrays(matrix: Matrix) -> tuple[Array, Array, Array]:
        return matrix.data, matrix.indices.astype(np.uint32), matrix.indptr.astype(np.uint32)

    require_memory(4 * len(blocks) * points.shape[1] + 24 * points.nnz, "The silhouette")
    norms = points.power(2).sum(axis=1)
    by_row = [arrays(points[block]) for block in blocks]
    by_column = [arrays(points[block].tocsc()) for block in blocks]

    def distances(i: int, j: int) -> Array:
        left_norms, right_norms = norms[blocks[i]], norms[blocks[j]]
        tile = np.zeros((len(left_norms), len(right_norms)))
        kernels.sparse_distances(tile, by_row[i], by_row[j], by_column[j], left_norms, right_norms)
        return tile

    return distances
