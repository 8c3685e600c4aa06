"""Rows to cluster, and how well a result agrees with their true clusters."""

from collections.abc import Callable
from copy import copy
from functools import cached_property
from typing import Any, Self

import numpy as np

from rechw import metrics
from rechw.assign import Assigner
from rechw.errors import InputError
from rechw.experiments.journal import digest
from rechw.metrics.labels import as_labels
from rechw.points.sums import cluster_sums
from rechw.result import Array
from rechw.validation import as_cluster_count, as_matrix, as_weights
from rechw.workers import Workers

UNKNOWN = -1


class Dataset:
    """Rows to cluster, with whatever is known of their true clusters.

    Args:
        X: (N, D) dense or sparse.
        k: The number of clusters. Default: as many as `centers` or `labels` has.
        labels: (N,) the true cluster of each row, or "" where it is unknown.
        centers: (K, D) the true centres. Without `labels`, each row belongs to its nearest.
        sample_weight: (N,) each row's weight in the SSE. The other indices count rows.
    """

    def __init__(
        self,
        X: Any,
        k: int | None = None,
        *,
        labels: Any = None,
        centers: Any = None,
        sample_weight: Any = None,
    ) -> None:
        self.X = as_matrix(X)
        n_rows, n_columns = self.X.shape
        self.weights = None if sample_weight is None else as_weights(sample_weight, n_rows)
        self.centers = None if centers is None else as_matrix(centers, "centers")
        self.labels = None if labels is None else _true_numbers(labels, n_rows)
        if self.centers is not None:
            if self.centers.shape[1] != n_columns:
                raise InputError(
                    f"the true centres have {self.centers.shape[1]} columns; X has {n_columns}"
                )
            k = len(self.centers) if k is None else k
            if self.labels is None:
                self.labels = self.assign(self.centers)
        if k is None:
            if self.labels is None:
                raise InputError("the number of clusters is needed where there are no true labels")
            k = int(self.labels.max()) + 1
        self.k = as_cluster_count(k, n_rows)

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the rows, K, the truth and the weights."""
        return digest([self.X, self.k, self.labels, self.centers, self.weights])

    def with_k(self, k: int) -> Self:
        """The same rows and truth, to be put into `k` clusters."""
        other = copy(self)
        other.k = as_cluster_count(k, self.X.shape[0])
        vars(other).pop("fingerprint", None)
        return other

    def with_own_rows(self) -> Self:
        """The same data set with a writable copy of the rows, for code that may change them."""
        other = copy(self)
        other.X = self.X.copy()
        return other

    def assign(self, centers: Array) -> Array:
        """(N,) the nearest of `centers` to each row."""
        with Workers() as workers:
            return Assigner(centers).labels(self.X, workers)

    def true_centers(self) -> Array:
        """The given centres, or else the mean of each true cluster."""
        if self.centers is not None:
            return self.centers
        if self.labels is None:
            raise InputError("init=truth needs true labels or centres")
        return self.means(self.labels)

    def means(self, labels: Array) -> Array:
        """(K, D) the unweighted mean of each cluster. Rows labelled -1 are left out."""
        weights = as_weights(labels != UNKNOWN, len(labels))
        sums, sizes = cluster_sums(self.X, weights, labels.clip(0), int(labels.max()) + 1)
        return sums / sizes.clip(1)[:, None]

    def agreement(self, index: Callable[[Array, Array], Any], labels: Array) -> Any:
        """`index(true labels, labels)` over the rows whose class is known. None without truth."""
        if self.labels is None:
            return None
        known = self.labels != UNKNOWN
        return index(self.labels[known], labels[known])

    def centroid_index(self, centers: Array, labels: Array) -> int | None:
        """The centroid index against the true centres, or its generalised form against labels."""
        if self.centers is not None:
            return metrics.centroid_index(self.centers, centers)
        return self.agreement(metrics.generalized_centroid_index, labels)


def _true_numbers(labels: Any, n_rows: int) -> Array:
    """(N,) class numbers from 0, with UNKNOWN for a blank label."""
    codes, names = as_labels(labels, n_rows)
    is_blank = np.array([name == "" for name in names.tolist()])
    if is_blank.all():
        raise InputError("every true label is blank")
    return np.where(is_blank, UNKNOWN, np.cumsum(~is_blank, dtype=np.int32) - 1)[codes]
