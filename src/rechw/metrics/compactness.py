"""Indices built on the sum of squared errors (SSE)."""

from typing import Any

import numpy as np

from rechw.errors import InputError
from rechw.metrics.partition import Partition, in_safe_range, squared_errors, squared_norms
from rechw.result import Array
from rechw.validation import as_matrix, as_weights, is_sparse


def sse(X: Any, labels: Any, centers: Any = None, *, sample_weight: Any = None) -> float:
    """The sum of squared distances from each row to its cluster's mean.

    With `centers` (K, D), distances go to those instead, and labels must be their row numbers.
    """
    partition = Partition(X, labels, sample_weight)
    if centers is None:
        return partition.sse
    centers, names = as_centers(centers, "centers", partition.X.shape[1]), partition.names
    if names.dtype.kind not in "iuf" or not np.isin(names, np.arange(len(centers))).all():
        raise InputError(f"labels must be row numbers of centers, from 0 to {len(centers) - 1}")
    errors = squared_errors(partition.X, centers[names.astype(np.intp)], partition.codes)
    return float((partition.weights * errors).sum())


def distortion(X: Any, labels: Any, centers: Any = None, *, sample_weight: Any = None) -> float:
    """The SSE divided by the number of rows, or by their total weight."""
    total = sse(X, labels, centers, sample_weight=sample_weight)
    return total / float(as_weights(sample_weight, len(labels)).sum())


def relative_sse(values: Any) -> Array:
    """relSS: each method's SSE divided by the lowest on the same sample, along the last axis."""
    sses = np.atleast_1d(np.asarray(values, np.float64))
    if sses.size == 0 or not (np.isfinite(sses) & (sses >= 0)).all():
        raise InputError("relative_sse needs at least one SSE, each finite and not negative")
    lowest = sses.min(axis=-1, keepdims=True)
    with np.errstate(divide="ignore"):
        return np.divide(sses, lowest, out=np.ones_like(sses), where=sses > lowest)


def calinski_harabasz(X: Any, labels: Any, *, sample_weight: Any = None) -> float:
    """The variance between clusters over that within them, each per degree of freedom.

    Higher is better. At a fixed K it falls as the SSE rises, so it serves only to choose K.
    It is NaN for one cluster or one row a cluster, and infinite when the SSE is 0.
    Degrees of freedom count the rows of positive weight, so the weights' unit does not matter.
    """
    partition = Partition(in_safe_range(as_matrix(X))[0], labels, sample_weight)
    n_rows, k = np.count_nonzero(partition.weights), np.count_nonzero(partition.masses)
    if not 1 < k < n_rows:
        return np.nan
    means, masses = partition.means, partition.masses
    offsets = means - means[masses.argmax()]
    between = masses @ squared_norms(offsets - np.average(offsets, axis=0, weights=masses))
    with np.errstate(divide="ignore", invalid="ignore"):
        return float(between / partition.sse * (n_rows - k) / (k - 1))


def as_centers(centers: Any, name: str, n_columns: int | None = None) -> Array:
    """(K, D) dense float64 centres."""
    matrix = as_matrix(centers, name)
    if n_columns not in (None, matrix.shape[1]):
        raise InputError(f"{name} must have {n_columns} columns; got {matrix.shape[1]}")
    return as_matrix((matrix.toarray() if is_sparse(matrix) else matrix).astype(np.float64))
