"""The sum and the mass of each cluster."""

import numpy as np

from rechw.kernels.grouping import sum_by_label
from rechw.result import Array
from rechw.validation import Matrix, is_sparse, read_only


def cluster_sums(X: Matrix, weights: Array, labels: Array, k: int) -> tuple[Array, Array]:
    """(K, D) float64 weighted sums and (K,) masses, for labels in range(k)."""
    masses = np.bincount(labels, weights, minlength=k)
    if is_sparse(X):
        membership = type(X)((weights, (labels, np.arange(len(labels)))), shape=(k, len(labels)))
        return (membership @ X).toarray(), masses
    sums = np.zeros((k, X.shape[1]))
    sum_by_label(read_only(X), read_only(weights), np.array(labels, np.uint32), sums)
    return sums, masses
