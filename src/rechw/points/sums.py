"""The sum and the mass of each cluster."""

import numpy as np

from rechw.kernels.grouping import sum_by_label
from rechw.result import Array
from rechw.validation import Matrix, is_sparse, read_only


def cluster_sums(X: Matrix, weights: Array, labels: Array, k: int) -> tuple[Array, Array]:
    """(K, D) float64 weighted sums and (K,) masses, for labels in range(k)."""
    return offset_sums(X, weights, labels, np.zeros((k, X.shape[1])))


def offset_sums(X: Matrix, weights: Array, labels: Array, centers: Array) -> tuple[Array, Array]:
    """The sums of the rows' offsets from their centres, which keep their digits far from zero."""
    masses = np.bincount(labels, weights, minlength=len(centers))
    if is_sparse(X):
        shape = len(centers), len(labels)
        membership = type(X)((weights, (labels, np.arange(len(labels)))), shape=shape)
        return (membership @ X).toarray() - masses[:, None] * centers, masses
    sums, origins = np.zeros(centers.shape), np.array(centers, np.float64, order="C")
    sum_by_label(read_only(X), read_only(weights), np.array(labels, np.uint32), origins, sums)
    return sums, masses
