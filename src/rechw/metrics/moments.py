"""The mean and the sum of squares of every column, in each cluster."""

from typing import Any, NamedTuple

import numpy as np

from rechw.blas import single_threaded_blas
from rechw.metrics.labelled_rows import MAX_CANCELLATION
from rechw.result import Array
from rechw.validation import Matrix, is_sparse
from rechw.workers import row_blocks


class Moments(NamedTuple):
    """The weight, column means and column sums of squares of a group, or of each of several."""

    mass: Any
    mean: Array
    scatter: Array

    @single_threaded_blas()
    def pooled(self) -> "Moments":
        """The moments of the union of several groups."""
        mass = self.mass.sum()
        origin = self.mean[np.argmax(self.mass)]
        offsets = self.mean - origin
        shift = self.mass @ offsets / mass
        offsets -= shift
        between = self.mass @ np.square(offsets, out=offsets)
        return Moments(mass, origin + shift, self.scatter.sum(axis=0) + between)


def cluster_moments(X: Matrix, weights: Array, members: list[Array]) -> Moments:
    """The moments of K clusters, given each one's row numbers in `members`.

    They have the shapes (K,), (K, D) and (K, D). A cluster of no weight has zeros.
    """
    k, n_columns = len(members), X.shape[1]
    moments = Moments(np.zeros(k), np.zeros((k, n_columns)), np.zeros((k, n_columns)))
    measure = _sparse_moments if is_sparse(X) else _dense_moments
    for j, rows in enumerate(members):
        if (rows := rows[weights[rows] > 0]).size:
            moments.mass[j], moments.mean[j], moments.scatter[j] = measure(X, weights, rows)
    return moments


def _sparse_moments(X: Matrix, weights: Array, rows: Array) -> Moments:
    cluster, weights = X[rows].astype(np.float64), weights[rows]
    mass = weights.sum()
    mean, squares = weights @ cluster / mass, weights @ cluster.power(2)
    scatter = squares - mass * mean**2
    if (cancelled := np.flatnonzero(scatter * MAX_CANCELLATION < squares)).size:
        _, mean[cancelled], scatter[cancelled] = _dense_moments(
            cluster[:, cancelled], weights, np.arange(len(rows))
        )
    return Moments(mass, mean, scatter)


def _dense_moments(X: Matrix, weights: Array, rows: Array) -> Moments:
    parts = []
    for block in row_blocks(len(rows), max(256, 2**16 // X.shape[1])):
        some = rows[block]
        values = X[some].toarray() if is_sparse(X) else X.take(some, axis=0)
        parts.append(_block_moments(values, weights[some]))
    return (
        parts[0] if len(parts) == 1 else Moments(*map(np.array, zip(*parts, strict=True))).pooled()
    )


@single_threaded_blas()
def _block_moments(rows: Array, weights: Array) -> Moments:
    mass = weights.sum()
    # Columns become rows, which NumPy runs along much faster when there are few of them.
    columns = np.asarray(rows.T, np.float64, order="C" if rows.shape[1] < 16 else "K")
    # Offsets from one of the rows are exactly 0 in a constant column, and precise far from 0.
    origin = columns[:, weights.argmax()].copy()
    columns -= origin[:, None]
    shift = columns @ weights / mass
    columns -= shift[:, None]
    return Moments(mass, origin + shift, np.square(columns, out=columns) @ weights)
