"""Each row's mean distance to its own cluster and to the nearest other."""

from collections.abc import Callable

import numpy as np

from rechw.blas import single_threaded_blas
from rechw.kernels import silhouette as kernels
from rechw.lengths import row_squares
from rechw.limits import require_memory
from rechw.metrics.rescaling import in_safe_range, safe_scale
from rechw.result import Array
from rechw.validation import Matrix, is_sparse
from rechw.workers import Workers, row_blocks

# Above this, matrix products beat direct differences, and centres rule out few clusters.
MAX_DIRECT_COLUMNS = 16
# Wide rows are kept as float64 up to this size. The rest are converted again for each tile.
MAX_KEPT_BYTES = 2**28

# The distances between two blocks of rows, by the blocks' numbers.
Tiles = Callable[[int, int], Array]


def mean_distances(
    X: Matrix, rows: Array, sizes: Array, measured: Array, workers: Workers
) -> tuple[Array, Array]:
    """For each of X[rows[measured]], its mean distance to its own cluster and to the nearest other.

    `rows` lists the clusters one after another, `sizes` gives their lengths, and `measured` is a
    mask. Both results are multiplied by the same unknown factor, which cancels in the silhouette.
    """
    codes = np.arange(len(sizes)).repeat(sizes)
    starts = np.r_[0, np.cumsum(sizes)]
    first = 0
    if not measured.all():  # The kernels measure runs of rows, so these are repeated at the end.
        first, rows, codes = len(rows), np.r_[rows, rows[measured]], np.r_[codes, codes[measured]]
    own, other = np.zeros(len(rows)), np.full(len(rows), np.inf)
    if not is_sparse(X) and X.shape[1] <= MAX_DIRECT_COLUMNS:
        _by_differences(_columns(X, rows), first, codes, starts, own, other, workers)
    else:
        length = int(np.clip(len(rows) // 12, 128, 512))
        blocks = _blocks(0, first, length) + _blocks(first, len(rows), length)
        tiles = (_sparse_tiles if is_sparse(X) else _dense_tiles)(X, rows, blocks)
        _by_products(tiles, blocks, first, codes, starts, own, other, workers)
    return (own * (sizes / np.maximum(sizes - 1, 1))[codes])[first:], other[first:]


def _blocks(start: int, stop: int, length: int) -> list[slice]:
    return [slice(start + b.start, start + b.stop) for b in row_blocks(stop - start, length)]


def _reader(X: Array, rows: Array) -> Callable[[slice], Array]:
    """A function that returns a block of X[rows] as float64, centred and safe to square."""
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
    columns: Array,
    first: int,
    codes: Array,
    starts: Array,
    own: Array,
    other: Array,
    workers: Workers,
) -> None:
    """Fill `own` and `other` from row `first` on by subtracting rows, skipping far clusters."""
    means = np.ascontiguousarray(
        (np.add.reduceat(columns[:, : starts[-1]], starts[:-1], axis=1) / np.diff(starts)).T
    )

    def measure(block: slice) -> None:
        bounds, squares = np.empty(len(means)), np.zeros(1024)
        kernels.scan_clusters(
            columns, codes, starts, means, block.start, block.stop, bounds, squares, own, other
        )

    workers.map(measure, _blocks(first, len(codes), min(2**26 // columns.size, 512)))


def _by_products(
    tiles: Tiles,
    blocks: list[slice],
    first: int,
    codes: Array,
    starts: Array,
    own: Array,
    other: Array,
    workers: Workers,
) -> None:
    """Fill `own` and `other` from tiles of the distance matrix, computing each pair of rows once.

    Tiles on one anti-diagonal share no rows, so they can run in parallel. Taking the anti-diagonals
    in turn gives each row its distances cluster by cluster, so it needs one running sum and not K.
    If `first` is above 0, only the rows from there on are measured, against those before it.
    """
    state = codes, starts, np.zeros(len(codes)), own, other

    def add(pair: tuple[int, int]) -> None:
        i, j = pair
        tile = tiles(i, j)
        kernels.add_to_rows(tile, blocks[i].start, blocks[j].start, *state)
        if i != j:
            kernels.add_to_columns(tile, blocks[i].start, blocks[j].start, *state)

    def add_across(i: int) -> None:
        for j in range(n_before):
            kernels.add_to_rows(tiles(i, j), blocks[i].start, blocks[j].start, *state)

    last, n_before = len(blocks) - 1, sum(block.start < first for block in blocks)
    with single_threaded_blas():
        if first:
            workers.map(add_across, range(n_before, len(blocks)))
            return
        for total in range(2 * last + 1):
            workers.map(add, [(i, total - i) for i in range(max(0, total - last), total // 2 + 1)])


def _dense_tiles(X: Array, rows: Array, blocks: list[slice]) -> Tiles:
    read = _reader(X, rows)
    kept = [read(block) for block in blocks if 8 * block.stop * X.shape[1] <= MAX_KEPT_BYTES]

    def points(i: int) -> Array:
        return kept[i] if i < len(kept) else read(blocks[i])

    norms = [row_squares(points(i)) for i in range(len(blocks))]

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
