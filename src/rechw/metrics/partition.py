"""The means, masses and squared errors of labelled rows, which several indices share."""

from functools import cached_property
from typing import Any

import numpy as np

from rechw.metrics.labels import as_labels
from rechw.result import Array
from rechw.validation import Matrix, as_matrix, as_weights, is_sparse, require_memory
from rechw.workers import row_blocks

EPSILON = float(np.finfo(np.float64).eps)

# The most by which cancellation may magnify the rounding error of `squared_errors`.
MAX_CANCELLATION = 1e4


class Partition:
    """Checked rows, labels and weights. All arithmetic is float64."""

    def __init__(self, X: Any, labels: Any, sample_weight: Any = None) -> None:
        self.X = as_matrix(X)
        self.codes, self.names = as_labels(labels, self.X.shape[0])
        self.weights = as_weights(sample_weight, self.X.shape[0])
        self.k = len(self.names)
        self.masses = np.bincount(self.codes, self.weights, self.k)

    @cached_property
    def means(self) -> Array:
        """(K, D) cluster means. A cluster of no weight has its mean at the origin."""
        from rechw.points.sums import cluster_sums  # Numba loads SciPy, so not at import.

        X, weights, codes, k = self.X, self.weights, self.codes, self.k
        require_memory(32 * k * X.shape[1], f"The means of {k:,} clusters")
        divisors = np.where(self.masses > 0, self.masses, 1)[:, None]
        means = cluster_sums(X, weights, codes, k)[0] / divisors
        if is_sparse(X):
            return means
        # Long sums far from the origin lose digits, which the mean of the residuals restores.
        residuals = np.zeros_like(means)
        for block in row_blocks(len(X), max(2**16 // X.shape[1], k)):
            offsets = X[block] - means.take(codes[block], axis=0)
            residuals += cluster_sums(offsets, weights[block], codes[block], k)[0]
        return means + residuals / divisors

    @cached_property
    def errors(self) -> Array:
        """(N,) the squared distance from each row to its cluster's mean."""
        return squared_errors(self.X, self.means, self.codes)

    @property
    def sse(self) -> float:
        return float((self.weights * self.errors).sum())


def in_safe_range(X: Matrix) -> tuple[Matrix, float]:
    """X times a power of two, and that factor. It is 1 unless squares would overflow or vanish."""
    from rechw.points.nearest import SAFE_MAGNITUDES
    from rechw.points.products import unit_scale

    values = X.data if is_sparse(X) else X
    magnitude = float(max(values.max(initial=0), -values.min(initial=0)))
    if magnitude == 0 or SAFE_MAGNITUDES[0] < magnitude < SAFE_MAGNITUDES[1]:
        return X, 1.0
    return X * unit_scale(magnitude), unit_scale(magnitude)


def squared_errors(X: Matrix, centers: Array, codes: Array) -> Array:
    """(N,) the squared distance from each row to `centers[codes]`."""
    errors = np.empty(X.shape[0])
    if not is_sparse(X):
        for block in row_blocks(len(X), 2**16 // X.shape[1]):
            errors[block] = squared_norms(X[block] - centers.take(codes[block], axis=0))
        return errors
    rows = np.arange(len(errors)).repeat(np.diff(X.indptr))
    facing = centers[codes[rows], X.indices]
    norms = squared_norms(centers)[codes]
    errors[:] = np.bincount(rows, (X.data - facing) ** 2, len(errors))
    errors += norms - np.bincount(rows, facing**2, len(errors))
    cancelled = np.flatnonzero(errors * MAX_CANCELLATION < norms)
    for block in row_blocks(len(cancelled), 2**20 // X.shape[1]):
        chosen = cancelled[block]
        errors[chosen] = squared_norms(X[chosen].toarray() - centers[codes[chosen]])
    return errors


def squared_norms(rows: Array) -> Array:
    return np.einsum("ij,ij->i", rows, rows)
