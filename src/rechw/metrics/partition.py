"""The means, masses and squared errors of labelled rows, which several indices share."""

from functools import cached_property
from typing import Any

import numpy as np

from rechw.errors import InputError
from rechw.forks import delaying_forks
from rechw.limits import require_memory
from rechw.metrics.labels import as_labels
from rechw.metrics.magnitudes import safe_weights
from rechw.result import Array
from rechw.validation import Matrix, as_matrix, is_sparse
from rechw.workers import row_blocks

EPSILON = float(np.finfo(np.float64).eps)

# The most by which cancellation may magnify the rounding error of `squared_errors`.
MAX_CANCELLATION = 1e4


class Partition:
    """Checked rows, labels and weights. All arithmetic is float64.

    `weights` and `masses` are the caller's times `weight_scale`.
    """

    def __init__(self, X: Any, labels: Any, sample_weight: Any = None) -> None:
        self.X = as_matrix(X)
        self.codes, self.names = as_labels(labels, self.X.shape[0])
        self.weights, self.weight_scale = safe_weights(sample_weight, self.X.shape[0])
        self.k = len(self.names)
        self.masses = np.bincount(self.codes, self.weights, self.k)

    @cached_property
    def means(self) -> Array:
        """(K, D) cluster means. A cluster of no weight has its mean at the origin.

        Long sums far from the origin lose digits, which the mean of the residuals restores.
        """
        require_memory(32 * self.k * self.X.shape[1], f"The means of {self.k:,} clusters")
        shares = self.weights / np.where(self.masses > 0, self.masses, 1)[self.codes]
        means = _sparse_means if is_sparse(self.X) else _dense_means
        return means(self.X, shares, self.codes, self.k)

    @cached_property
    def errors(self) -> Array:
        """(N,) the squared distance from each row to its cluster's mean."""
        return squared_errors(self.X, self.means, self.codes)

    def total(self, errors: Array) -> float:
        """The sum of `errors` by `weights`. A row of no weight adds nothing, however far it is."""
        with np.errstate(over="ignore"):
            return float((self.weights * np.where(self.weights > 0, errors, 0)).sum())


def as_centers(centers: Any, name: str, n_columns: int | None = None) -> Array:
    """(K, D) dense float64 centres."""
    matrix = as_matrix(centers, name)
    if n_columns not in (None, matrix.shape[1]):
        raise InputError(f"{name} must have {n_columns} columns; got {matrix.shape[1]}")
    return as_matrix((matrix.toarray() if is_sparse(matrix) else matrix).astype(np.float64))


@np.errstate(over="ignore", invalid="ignore")
def _dense_means(X: Array, shares: Array, codes: Array, k: int) -> Array:
    with delaying_forks():
        from rechw.points.sums import cluster_sums, offset_sums

    means = cluster_sums(X, shares, codes, k)[0]
    residuals = offset_sums(X, shares, codes, means)[0]
    return np.add(means, residuals, out=means, where=np.isfinite(residuals))


@np.errstate(over="ignore")
def _sparse_means(X: Matrix, shares: Array, codes: Array, k: int) -> Array:
    if not shares.all():
        counted = np.flatnonzero(shares)
        X, shares, codes = X[counted], shares[counted], codes[counted]
    lengths = np.diff(X.indptr)
    cells = (codes * np.int64(X.shape[1])).repeat(lengths) + X.indices
    shares, sizes = shares.repeat(lengths), np.bincount(codes)[codes].repeat(lengths)
    # Only a column that has no zero in a cluster can be far from the origin there.
    full = np.flatnonzero(np.bincount(cells)[cells] == sizes)
    means = np.bincount(cells, shares * X.data, k * X.shape[1]).astype(np.float64, copy=False)
    residuals = shares[full] * (X.data[full] - means[cells[full]])
    means += np.bincount(cells[full], np.where(np.isfinite(residuals), residuals, 0), len(means))
    return means.reshape(k, -1)


@np.errstate(over="ignore", invalid="ignore")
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
    cancelled = np.flatnonzero((errors * MAX_CANCELLATION < norms) | ~np.isfinite(errors))
    for block in row_blocks(len(cancelled), 2**20 // X.shape[1]):
        chosen = cancelled[block]
        errors[chosen] = squared_norms(X[chosen].toarray() - centers[codes[chosen]])
    return errors


def squared_norms(rows: Array) -> Array:
    return np.einsum("ij,ij->i", rows, rows)
