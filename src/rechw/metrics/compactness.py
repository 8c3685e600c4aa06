"""Indices built on the sum of squared errors (SSE)."""

from typing import Any

import numpy as np

from rechw.blas import single_threaded_blas
from rechw.errors import InputError
from rechw.lengths import row_squares
from rechw.metrics.labelled_rows import LabelledRows, as_centers, squared_errors
from rechw.metrics.rescaling import in_safe_range
from rechw.result import Array
from rechw.validation import as_matrix


def sse(X: Any, labels: Any, centers: Any = None, *, sample_weight: Any = None) -> float:
    """The sum of squared distances from each row to its cluster's mean.

    With `centers` (K, D), distances go to those instead, and labels must be their row numbers.
    """
    labelled = LabelledRows(X, labels, sample_weight)
    return labelled.total(_errors(labelled, centers)) / labelled.weight_scale


def distortion(X: Any, labels: Any, centers: Any = None, *, sample_weight: Any = None) -> float:
    """The SSE divided by the number of rows, or by their total weight."""
    labelled = LabelledRows(X, labels, sample_weight)
    return labelled.total(_errors(labelled, centers)) / float(labelled.masses.sum())


def _errors(labelled: LabelledRows, centers: Any) -> Array:
    if centers is None:
        return labelled.errors
    centers, names = as_centers(centers, "centers", labelled.X.shape[1]), labelled.names
    if names.dtype.kind not in "iuf" or not np.isin(names, np.arange(len(centers))).all():
        raise InputError(f"labels must be row numbers of centers, from 0 to {len(centers) - 1}")
    return squared_errors(labelled.X, centers[names.astype(np.intp)], labelled.codes)


def relative_sse(values: Any) -> Array:
    """relSS: each method's SSE divided by the lowest on the same sample, along the last axis."""
    sses = np.atleast_1d(np.asarray(values, np.float64))
    if sses.size == 0 or not (np.isfinite(sses) & (sses >= 0)).all():
        raise InputError("relative_sse needs at least one SSE, each finite and not negative")
    lowest = sses.min(axis=-1, keepdims=True)
    with np.errstate(divide="ignore", over="ignore"):
        return np.divide(sses, lowest, out=np.ones_like(sses), where=sses > lowest)


@single_threaded_blas()
def calinski_harabasz(X: Any, labels: Any, *, sample_weight: Any = None) -> float:
    """The variance between clusters over that within them, each per degree of freedom.

    Higher is better. At a fixed K it falls as the SSE rises, so it serves only to choose K.
    It is NaN for one cluster or one row a cluster, and infinite when the SSE is 0.
    Degrees of freedom count the rows of positive weight, so the weights' unit does not matter.
    """
    labelled = LabelledRows(in_safe_range(as_matrix(X))[0], labels, sample_weight)
    n_rows, k = np.count_nonzero(labelled.weights), np.count_nonzero(labelled.masses)
    means, masses = labelled.means, labelled.masses
    offsets = means - means[masses.argmax()]
    offsets -= masses @ offsets / masses.sum()
    between, within = masses @ row_squares(offsets), labelled.total(labelled.errors)
    return float(variance_ratio(between, within, int(n_rows), k))


@np.errstate(divide="ignore", over="ignore", invalid="ignore")
def variance_ratio(between: Any, within: Any, n_rows: int, k: Any) -> Any:
    """Calinski–Harabasz from the two sums of squares, for one K or an array of them."""
    return np.where((k > 1) & (k < n_rows), between / within * (n_rows - k) / (k - 1), np.nan)
