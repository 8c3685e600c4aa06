"""The means, masses and squared errors of labelled rows, which several indices share."""

from functools import cached_property
from typing import Any

import numpy as np

from rechw.errors import InputError
from rechw.forks import delaying_forks
from rechw.lengths import row_squares
from rechw.limits import require_memory
from rechw.metrics.labels import as_labels
from rechw.metrics.rescaling import safe_weights
from rechw.result import Array
from rechw.validation import Matrix, as_matrix, is_sparse
from rechw.workers import row_blocks

EPSILON = float(np.finfo(np.float64).eps)

# A difference this many times smaller than its terms has lost too many digits, and is recomputed.
MAX_CANCELLATION = 1e4


class LabelledRows:
    """Checked rows with their labels and weights. All arithmetic is float64.

    Attributes:
        X: (N, D) dense or sparse rows.
        codes: (N,) cluster numbers from 0 to `k` - 1.
        names: (K,) the caller's label for each cluster number.
        weights: (N,) the caller's weights times `weight_scale`, so that their sums cannot overflow.
        masses: (K,) each cluster's total of `weights`.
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

        Long sums far from the origin lose digits, so a second pass adds the rows' mean offset.
        """
        with delaying_forks():
            from rechw.points.sums import cluster_sums, offset_sums

        require_memory(32 * self.k * self.X.shape[1], f"The means of {self.k:,} clusters")
        shares = self.weights / np.where(self.masses > 0, self.masses, 1)[self.codes]
        with np.errstate(over="ignore", invalid="ignore"):
            means = cluster_sums(self.X, shares, self.codes, self.k)[0]
            residuals = offset_sums(self.X, shares, self.codes, means)[0]
            return np.add(means, residuals, out=means, where=np.isfinite(residuals))

    @cached_property
    def errors(self) -> Array:
        """(N,) the squared distance from each row to its cluster's mean."""
        return squared_errors(self.X, self.means, self.codes)

    def total(self, errors: Array) -> float:
        """The weighted sum of (N,) `errors`. A row of weight 0 adds 0, even if its error is inf."""
        with np.errstate(over="ignore"):
            return float((self.weights * np.where(self.weights > 0, errors, 0)).sum())


def as_centers(centers: Any, name: str, n_columns: int | None = None) -> Array:
    """Checked (K, D) dense float64 centres. Errors call the argument `name`."""
    matrix = as_matrix(centers, name)
    if n_columns not in (None, matrix.shape[1]):
        raise InputError(f"{name} must have {n_columns} columns; got {matrix.shape[1]}")
    return as_matrix((matrix.toarray() if is_sparse(matrix) else matrix).astype(np.float64))


@np.errstate(over="ignore", invalid="ignore")
def squared_errors(X: Matrix, centers: Array, codes: Array) -> Array:
    """(N,) the squared distance from each row to `centers[codes]`."""
    errors = np.empty(X.shape[0])
    if not is_sparse(X):
        for block in row_blocks(len(X), 2**16 // X.shape[1]):
            errors[block] = row_squares(X[block] - centers.take(codes[block], axis=0))
        return errors
    rows = np.arange(len(errors)).repeat(np.diff(X.indptr))
    facing = centers[codes[rows], X.indices]
    norms = row_squares(centers)[codes]
    errors[:] = np.bincount(rows, (X.data - facing) ** 2, len(errors))
    errors += norms - np.bincount(rows, facing**2, len(errors))
    cancelled = np.flatnonzero((errors * MAX_CANCELLATION < norms) | ~np.isfinite(errors))
    for block in row_blocks(len(cancelled), 2**20 // X.shape[1]):
        chosen = cancelled[block]
        errors[chosen] = row_squares(X[chosen].toarray() - centers[codes[chosen]])
    return errors
