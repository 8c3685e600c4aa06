"""Each row's mean distance to its own cluster and to the nearest other."""

from collections.abc import Callable

import numpy as np

from rechw.blas import single_threaded_blas
from rechw.kernels import silhouette as kernels
from rechw.limits import require_memory
from rechw.metrics.magnitudes import in_safe_range, safe_scale
from rechw.metrics.partition import squared_norms
from rechw.result import Array
from rechw.validation import Matrix, is_sparse
from rechw.workers import Workers, row_blocks

# Above this, matrix products beat direct differences, and centres rule out few clusters.
MAX_DIRECT_COLUMNS = 16
# Wide rows are kept as float64 up to this size. The rest are converted again for each tile.
MAX_KEPT_BYTES = 2**28

# The distances between two blocks of rows, by the blocks' numbers.
Tiles = Callable[[int, int], Array]


def mean_distances(X: Matrix, rows: Array, sizes: Array, workers: Workers) -> tuple[Array, Array]:
    """Both distances for X[rows], which lists clusters of `sizes` in turn, in an arbitrary unit."""
    codes = np.arange(len(sizes)).repeat(sizes)
    starts = np.r_[0, np.cumsum(sizes)]
    own, other = np.zeros(len(rows)), np.full(len(rows), np.inf)
    if not is_sparse(X) and X.shape[1] <= MAX_DIRECT_COLUMNS:
        _by_differences(_columns(X, rows), codes, starts, own, other, workers)
    else:
        blocks = row_blocks(len(rows), int(np.clip(len(rows) // 12, 128, 512)))
        tiles = (_sparse_tiles if is_sparse(X) else _dense_tiles)(X, rows, blocks)
        _by_products(tiles, blocks, codes, starts, own, other, workers)
    return own * (sizes / np.maximum(sizes - 1, 1))[codes], other


def _reader(X: Array, rows: Array) -> Callable[[slice], Array]:
    """Gives blocks of X[rows] as float64 near the origin, in a safe range."""
    scale = safe_scale(X if len(rows) == len(X) else X[rows])
    # A median, unlike a mean, is not dragged off by outliers.
    spaced = np.sort(X[rows[:: len(rows) // 16 + 1]], axis=0)
    origin = spaced[len(spaced) // 2].astype(np.float64) * scale

    def read(block: slice) -> Array:
        points = X[rows[block]].astype(np.float64, copy=False)
        if scale != 1:
            points *= scale
        points -= origin
        return points

    return read


def _columns(X: Array, rows: Array) -> Array:
    """X[rows] transposed, and padded with zeros to an even number of columns."""
    require_memory(8 * len(rows) * X.shape[1], "The silhouette")
    columns, read = np.zeros((X.shape[1] + X.shape[1] % 2, len(rows))), _reader(X, rows)
    for block in row_blocks(len(rows), 4096):
        columns[: X.shape[1], block] = read(block).T
    return columns


def _by_differences(
    columns: Array, codes: Array, starts: Array, own: Array, other: Array, workers: Workers
) -> None:
    means = np.ascontiguousarray(
        (np.add.reduceat(columns, starts[:-1], axis=1) / np.diff(starts)).T
    )

    def measure(block: slice) -> None:
        bounds, squares = np.empty(len(means)), np.zeros(1024)
        kernels.scan_clusters(
            columns, codes, starts, means, block.start, block.stop, bounds, squares, own, other
        )

    workers.map(measure, row_blocks(len(codes), min(2**26 // columns.size, 512)))


def _by_products(
    tiles: Tiles,
    blocks: list[slice],
    codes: Array,
    starts: Array,
    own: Array,
    other: Array,
    workers: Workers,
) -> None:
    """Each tile of the distance matrix is computed once, and serves its rows and its columns.

    Tiles on one anti-diagonal share no rows, so they run side by side. Taking the anti-diagonals
    in turn shows every row the clusters in order, so it needs one running sum and not K.
    """
    state = codes, starts, np.zeros(len(codes)), own, other

    def add(pair: tuple[int, int]) -> None:
        i, j = pair
        tile = tiles(i, j)
        kernels.add_to_rows(tile, blocks[i].start, blocks[j].start, *state)
        if i != j:
            kernels.add_to_columns(tile, blocks[i].start, blocks[j].start, *state)

    last = len(blocks) - 1
    with single_threaded_blas():
        for total in range(2 * last + 1):
            workers.map(add, [(i, total - i) for i in range(max(0, total - last), total // 2 + 1)])


def _dense_tiles(X: Array, rows: Array, blocks: list[slice]) -> Tiles:
    read = _reader(X, rows)
    kept = [read(block) for block in blocks if 8 * block.stop * X.shape[1] <= MAX_KEPT_BYTES]

    def points(i: int) -> Array:
        return kept[i] if i < len(kept) else read(blocks[i])

    norms = [squared_norms(points(i)) for i in range(len(blocks))]

    def distances(i: int, j: int) -> Array:
        left = points(i)
        right = left if i == j else points(j)
        tile = left @ right.T
        kernels.dense_distances(tile, left, right, norms[i], norms[j])
        return tile

    return distances


def _sparse_tiles(X: Matrix, rows: Array, blocks: list[slice]) -> Tiles:
    def arrays(matrix: Matrix) -> tuple[Array, Array, Array]:
        return matrix.data, matrix.indices.astype(np.uint32), matrix.indptr.astype(np.uint32)

    points = _sparse_points(X, rows)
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


def _sparse_points(X: Matrix, rows: Array) -> Matrix:
    """A float64 copy without the empty columns, of which hashed features have millions."""
    points = in_safe_range(X[rows].astype(np.float64))[0]
    used, columns = np.unique(points.indices, return_inverse=True)
    return type(points)((points.data, columns, points.indptr), (len(rows), max(len(used), 1)))
