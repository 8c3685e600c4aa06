"""Distances from rows to given centres: what `predict`, `score` and `transform` are made of."""

import numpy as np

from rechw._numba.simd import LANES, padded
from rechw.kernels.assignment import (
    assign_directly,
    assign_from_products,
    assign_sparse,
    distances_from_products,
)
from rechw.limits import require_memory
from rechw.points.products import Products, recentered, unit_scale
from rechw.points.sparse import csr_arrays, row_squares
from rechw.result import Array
from rechw.validation import Matrix, is_sparse, read_only
from rechw.workers import Workers, row_blocks, single_threaded_blas

# Magnitudes whose squares, summed over any data set, stay well inside float64.
SAFE_MAGNITUDES = 2.0**-300, 2.0**300


def safe_scale(magnitude: float) -> float:
    """The power of two that brings a magnitude among the safe ones; 1 if it is there."""
    low, high = SAFE_MAGNITUDES
    if magnitude >= high:
        return unit_scale(magnitude) * high  # No further, which leaves room for small values.
    return unit_scale(magnitude) if magnitude <= low else 1.0


def nearest(X: Matrix, centers: Array, workers: Workers) -> tuple[Array, Array]:
    """Each row's nearest centre (int32) and its squared distance to it (float64)."""
    return _nearest(X, centers, workers, needs_distances=True)


def nearest_labels(X: Matrix, centers: Array, workers: Workers) -> Array:
    """The labels of `nearest`, a little sooner."""
    return _nearest(X, centers, workers, needs_distances=False)[0]


def _nearest(
    X: Matrix, centers: Array, workers: Workers, needs_distances: bool
) -> tuple[Array, Array]:
    X, centers, scale = _in_safe_range(X, centers)
    labels, distances = np.empty(X.shape[0], np.int32), np.empty(X.shape[0])
    if is_sparse(X):
        assign = _assign_sparse
    elif X.shape[1] <= 4 or (X.shape[1] <= 32 and centers.size <= 128 * X.itemsize):
        assign = _assign_directly
    else:
        assign, distances = _assign_by_products, distances[: None if needs_distances else 0]
    assign(X, centers, labels, distances, workers)
    if scale != 1:
        with np.errstate(over="ignore"):
            distances = distances / scale / scale
    return labels, distances


def _in_safe_range(X: Matrix, centers: Array) -> tuple[Matrix, Array, float]:
    centers = np.ascontiguousarray(centers, np.float64)
    scale = safe_scale(max(centers.max(), -centers.min()))
    if scale != 1:
        X, centers = X.astype(np.float64) * scale, centers * scale
    return X if is_sparse(X) else read_only(X), read_only(centers), scale


def _assign_directly(
    X: Array, centers: Array, labels: Array, distances: Array, workers: Workers
) -> None:
    order = np.lexsort(centers.T[::-1]).astype(np.uint32)

    def assign(block: slice) -> None:
        tile = np.zeros((X.shape[1] + 2, LANES))
        assign_directly(X[block], centers, order, tile, labels[block], distances[block])

    workers.map(assign, row_blocks(len(X), 2**22 // (centers.size + 4 * len(centers) + 100)))


def _assign_by_products(
    X: Array, centers: Array, labels: Array, distances: Array, workers: Workers
) -> None:
    if len(X) <= 8:
        # Preparing the centres would take longer than these rows. Equal scores leave all in doubt.
        scores, squares = np.zeros((len(X) + 1, padded(len(centers))), np.float32), np.zeros(len(X))
        assign_from_products(X, centers, scores, scores[-1], squares, 0.0, labels, distances)
        return
    products = Products(centers)

    def assign(block: slice, crosses: Array, squares: Array) -> None:
        assign_from_products(
            X[block],
            centers,
            crosses,
            products.center_squares,
            squares,
            products.epsilon,
            labels[block],
            distances[block],
        )

    products.for_blocks(X, assign, workers)


def _assign_sparse(
    X: Matrix, centers: Array, labels: Array, distances: Array, workers: Workers
) -> None:
    rows = csr_arrays(X)
    squares = np.full(padded(len(centers)), np.inf)
    squares[: len(centers)] = np.einsum("ij,ij->i", centers, centers)
    lines, used = rows.columns, centers
    if 4 * X.nnz < X.shape[1]:
        lines, used = (
            read_only(np.arange(X.nnz, dtype=np.uint32)),
            centers[:, rows.columns[: X.nnz]],
        )
    factors = np.zeros((used.shape[1], len(squares)))
    factors[:, : len(centers)] = used.T

    def assign(block: slice) -> None:
        some, scores = rows._replace(starts=rows.starts[block.start :]), np.empty(len(squares))
        assign_sparse(
            some, lines, factors, centers, squares, scores, labels[block], distances[block]
        )

    row_work = len(squares) * (1 + X.nnz // X.shape[0])
    workers.map(assign, row_blocks(X.shape[0], 2**22 // row_work))


def center_distances(X: Matrix, centers: Array, workers: Workers) -> Array:
    """(N, K) Euclidean distances, in the precision of X."""
    shape, dtype = (X.shape[0], len(centers)), X.dtype
    require_memory(shape[0] * shape[1] * dtype.itemsize, f"A {shape[0]:,} x {shape[1]:,} table")
    X, centers, scale = _in_safe_range(X, centers)
    origin = np.zeros(X.shape[1]) if is_sparse(X) else centers[0].copy()
    moved, center_squares = recentered(centers, origin, 1.0, np.float64)
    factors = np.multiply(moved.T, -2, order="C")
    table = np.empty(shape, dtype)

    def fill(block: slice) -> None:
        rows = X[block]
        if is_sparse(X):
            squared, squares, rows = rows @ factors, row_squares(rows), csr_arrays(rows)
        else:
            near_origin, squares = recentered(rows, origin, 1.0, np.float64)
            squared = near_origin @ factors
        distances_from_products(rows, centers, center_squares, squares, squared)
        np.divide(np.sqrt(squared, out=squared), scale, out=table[block])

    width = len(centers) + (0 if is_sparse(X) else X.shape[1])
    with single_threaded_blas():
        workers.map(fill, row_blocks(shape[0], max(128, 2**17 // width)))
    return table
