"""Exact nearest centres and distances, for any form of rows."""

from functools import cached_property

import numpy as np

from rechw._numba.byte_products import PANEL
from rechw._numba.simd import LANES, padded
from rechw.assign.products import Products
from rechw.assign.quantized import MAX_COLUMNS, QuantizedCenters, checked_instruction_set
from rechw.assign.sparse import SparseCenters
from rechw.blas import single_threaded_blas
from rechw.kernels.assignment import (
    Scores,
    assign_directly,
    assign_from_scores,
    distances_from_products,
)
from rechw.kernels.neighbours import list_nearest
from rechw.kernels.quantized import UNSETTLED, settle_candidates
from rechw.limits import require_memory
from rechw.points.magnitudes import magnitude, recentered, squaring_scale
from rechw.result import Array
from rechw.validation import Matrix, as_floats, is_compact, is_sparse, read_only, result_dtype
from rechw.workers import Workers, row_blocks

# With fewer values in the centres, rounding the rows would take longer than it saves.
_LEAST_QUANTIZED = 2**14
# The rows whose codes stay in the cache while the centres pass by.
_QUANTIZED_BLOCK = 768
# A row with more centres within the error of its 8-bit scores goes on to float32.
_N_CANDIDATES = 24
# Compact rows become floats this many values at a time.
_CONVERTED_VALUES = 2**22


class Assigner:
    """(K, D) centres, prepared once for comparing with any number of rows.

    With a (K,) `bias`, the nearest centre is that with the least squared distance plus bias. The
    distances that are returned leave it out.

    An exact tie goes to the centre with the lower coordinates.
    """

    def __init__(self, centers: Array, bias: Array | None = None) -> None:
        if centers.dtype != np.float32:
            centers = centers.astype(np.float64, copy=False)
        self._scale = squaring_scale(magnitude(centers))
        self._given = np.ascontiguousarray(centers if self._scale == 1 else centers * self._scale)
        self._bias = np.zeros(len(centers))
        if bias is not None:
            self._bias += (bias - bias.min()) * self._scale * self._scale

    def nearest(self, X: Matrix, workers: Workers, squared: bool = True) -> tuple[Array, Array]:
        """Each row's nearest centre (int32) and its squared or plain distance to it (float64)."""
        labels, distances = self._assign(X, workers, needs_distances=True)
        if not squared:
            return labels, np.sqrt(distances) / self._scale
        if self._scale != 1:
            with np.errstate(over="ignore"):
                distances = distances / self._scale / self._scale
        return labels, distances

    def labels(self, X: Matrix, workers: Workers) -> Array:
        """The labels of `nearest`, a little sooner."""
        return self._assign(X, workers, needs_distances=False)[0]

    def top(self, X: Array, count: int, workers: Workers) -> Array:
        """(N, count) int32: the nearest centres of dense rows, nearest first.

        The order is that of rounded scores, so centres at nearly equal distances may be swapped.
        """
        X, lists = self._scaled(X), np.empty((len(X), count), np.int32)

        products, quantized = self.products, self._quantized_for(X)

        def rank(block: slice) -> None:
            rows = np.arange(block.start, block.stop)
            if quantized:
                moved, squares = products.moved(X[block])
                _, best, lists[block] = quantized.candidates(moved, squares, count, False)
                # Rounding to 8 bits changes a score by about a thousandth of the squared length.
                rows = rows[~(best[:, -1] - best[:, 0] > 0.01 * squares) | np.isinf(best[:, -1])]
            for part in products.blocks(len(rows)):
                some, found = read_only(X[rows[part]]), lists[rows[part]]
                list_nearest(some, self._centers, products.scores(some), np.empty(count), found)
                lists[rows[part]] = found

        with single_threaded_blas():
            workers.map(rank, row_blocks(len(X), _QUANTIZED_BLOCK))
        return lists

    def distances(self, X: Matrix, workers: Workers) -> Array:
        """(N, K) Euclidean distances, in the precision of X."""
        n_rows, k = X.shape[0], len(self._centers)
        require_memory(n_rows * k * result_dtype(X).itemsize, f"A {n_rows:,} x {k:,} table")
        table = np.empty((n_rows, k), result_dtype(X))

        def fill(block: slice) -> None:
            table[block] = self._distances(X[block])

        with single_threaded_blas():
            workers.map(fill, self._table_blocks(X))
        return table

    @cached_property
    def _centers(self) -> Array:
        """In float64, for exact distances."""
        return read_only(self._given.astype(np.float64, copy=False))

    @cached_property
    def products(self) -> Products:
        return Products(self._given, self._bias)

    @cached_property
    def _sparse(self) -> SparseCenters:
        return SparseCenters(self._centers, self._bias)

    @cached_property
    def _about_first(self) -> tuple[Array, Array]:
        """-2 times the centres, transposed, and their squared lengths, about the first of them."""
        moved, squares = recentered(self._centers, self._centers[0].copy(), 1.0, np.float64)
        return np.multiply(moved.T, -2, order="C"), squares

    def _scaled(self, X: Matrix) -> Matrix:
        X = X if self._scale == 1 else X.astype(np.float64) * self._scale
        return X if is_sparse(X) else read_only(X)

    def _assign(self, X: Matrix, workers: Workers, needs_distances: bool) -> tuple[Array, Array]:
        if is_compact(X):
            blocks = row_blocks(len(X), _CONVERTED_VALUES // X.shape[1])
            found = [
                self._assign(as_floats(X[block]), workers, needs_distances) for block in blocks
            ]
            return np.hstack([labels for labels, _ in found]), np.hstack(
                [each for _, each in found]
            )
        X = self._scaled(X)
        labels, distances = np.empty(X.shape[0], np.int32), np.empty(X.shape[0])
        if is_sparse(X):
            self._sparse.assign(X, labels, distances, workers)
        elif X.shape[1] <= 4 or (X.shape[1] <= 32 and self._centers.size <= 128 * X.itemsize):
            self._assign_directly(X, labels, distances, workers)
        else:
            self._assign_by_scores(X, labels, distances[: None if needs_distances else 0], workers)
        return labels, distances

    def _assign_directly(self, X: Array, labels: Array, distances: Array, workers: Workers) -> None:
        centers = self._centers
        order = np.lexsort(centers.T[::-1]).astype(np.uint32)

        def assign(block: slice) -> None:
            tile = np.zeros((X.shape[1] + 2, LANES))
            assign_directly(
                X[block], centers, self._bias, order, tile, labels[block], distances[block]
            )

        workers.map(assign, row_blocks(len(X), 2**22 // (centers.size + 4 * len(centers) + 100)))

    def _assign_by_scores(
        self, X: Array, labels: Array, distances: Array, workers: Workers
    ) -> None:
        centers, bias = self._centers, self._bias
        if len(X) <= 8 and "products" not in vars(self):
            # Preparing the centres would take longer than these rows. Equal scores are all ties.
            zeros = np.zeros((len(X) + 1, padded(len(centers))), np.float32)
            scores = Scores(zeros[:-1], zeros[-1], np.zeros(len(X)), 1.0, 0.0)
            assign_from_scores(X, centers, bias, scores, labels, distances)
            return
        products, quantized = self.products, self._quantized_for(X)

        def by_products(block: slice) -> None:
            scores = products.scores(X[block])
            assign_from_scores(X[block], centers, bias, scores, labels[block], distances[block])

        def by_bytes(block: slice) -> None:
            rows = np.arange(block.start, block.stop)
            # Both ways give the same answer, so it does not matter which blocks are seen first.
            if quantized and quantized.saves_time:
                moved, squares = products.moved(X[block])
                found = quantized.candidates(moved, squares, _N_CANDIDATES, True)
                settle_candidates(
                    X[block],
                    centers,
                    bias,
                    squares,
                    products.scale,
                    *found,
                    labels[block],
                    distances[block],
                )
                rows = rows[labels[block] == UNSETTLED]
                quantized.record(*found[:2], len(rows))
            for part in products.blocks(len(rows)):
                some = read_only(X[rows[part]])
                own_labels, own_distances = np.empty(len(some), np.int32), np.empty(len(some))
                assign_from_scores(
                    some, centers, bias, products.scores(some), own_labels, own_distances
                )
                labels[rows[part]] = own_labels
                if len(distances):
                    distances[rows[part]] = own_distances

        with single_threaded_blas():
            if quantized and quantized.saves_time:
                n_blocks = -(-len(X) // _QUANTIZED_BLOCK)
                workers.map(by_bytes, row_blocks(len(X), -(-len(X) // n_blocks)))
            else:
                workers.map(by_products, products.blocks(len(X)))

    def _quantized_for(self, X: Array) -> QuantizedCenters | None:
        """The centres in 8 bits, if that is possible and would save time on these rows."""
        k, n_columns = self._given.shape
        is_large = k >= 2 * PANEL and k * n_columns >= _LEAST_QUANTIZED and len(X) >= PANEL
        return self._quantized if is_large and 32 <= n_columns <= MAX_COLUMNS else None

    @cached_property
    def _quantized(self) -> QuantizedCenters | None:
        if (instructions := checked_instruction_set()) is None:
            return None
        products = self.products
        centers = products.centers[: len(self._given)]
        quantized = QuantizedCenters(
            instructions, centers, products.squares, products.biased_squares
        )
        return quantized if quantized.is_usable else None

    def _table_blocks(self, X: Matrix) -> list[slice]:
        width = len(self._centers) + (0 if is_sparse(X) else X.shape[1])
        return row_blocks(X.shape[0], max(128, 2**17 // width))

    def _distances(self, X: Matrix) -> Array:
        """(B, K) float64 distances for one block of rows."""
        X = self._scaled(as_floats(X))
        if is_sparse(X):
            table = self._sparse.squared_distances(X)
        else:
            factors, center_squares = self._about_first
            moved, squares = recentered(X, self._centers[0].copy(), 1.0, np.float64)
            table = moved @ factors
            distances_from_products(X, self._centers, center_squares, squares, table)
        np.sqrt(table, out=table)
        return table if self._scale == 1 else table / self._scale
