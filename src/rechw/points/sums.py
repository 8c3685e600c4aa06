"""The sum and the mass of each cluster."""

import numpy as np

from rechw.kernels.grouping import sum_by_label
from rechw.result import Array
from rechw.validation import Matrix, as_floats, is_sparse, read_only
from rechw.workers import row_blocks


def cluster_sums(X: Matrix, weights: Array, labels: Array, k: int) -> tuple[Array, Array]:
    """(K, D) float64 weighted sums and (K,) masses, for labels in range(k)."""
    return offset_sums(X, weights, labels, np.zeros((k, X.shape[1])))


def offset_sums(X: Matrix, weights: Array, labels: Array, centers: Array) -> tuple[Array, Array]:
    """The sums of the rows' offsets from their centres, which keep their digits far from zero."""
    masses = np.bincount(labels, weights, minlength=len(centers))
    origins = np.array(centers, np.float64, order="C")
    if is_sparse(X):
        return _sparse_offset_sums(X, weights, labels, origins, masses), masses
    sums = np.zeros(centers.shape)
    weights, labels = read_only(weights), np.array(labels, np.uint32)
    for block in row_blocks(len(X), 2**22 // X.shape[1]):
        sum_by_label(read_only(as_floats(X[block])), weights[block], labels[block], origins, sums)
    return sums, masses


def _sparse_offset_sums(
    X: Matrix, weights: Array, labels: Array, origins: Array, masses: Array
) -> Array:
    counts = np.diff(X.indptr)
    cells = np.repeat(labels.astype(np.intp) * X.shape[1], counts) + X.indices
    weights = np.repeat(weights, counts)
    sums = np.bincount(cells, weights * (X.data - origins.ravel()[cells]), origins.size)
    sums = sums.reshape(origins.shape).astype(np.float64, copy=False)
    if origins.any():
        # The mass of the rows with no value in a column is exactly 0 if there are none.
        without = masses[:, None] - np.bincount(cells, weights, origins.size).reshape(sums.shape)
        sums -= without * origins
    return sums


def cluster_means(X: Matrix, weights: Array, labels: Array, near: Array) -> tuple[Array, Array]:
    """Each cluster's float64 mean and its mass, given points `near` the means.

    Rows with a negative label are left out. An empty cluster's mean is its row of `near`.
    """
    if labels.min() < 0:
        weights, labels = np.where(labels < 0, 0.0, weights), labels.clip(0)
    offsets, masses = offset_sums(X, weights, labels, near)
    offsets /= np.where(masses > 0, masses, 1.0)[:, None]
    offsets += near
    return offsets, masses
