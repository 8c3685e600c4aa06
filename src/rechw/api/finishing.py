"""From the centres that a search found to a result that keeps the contract."""

from typing import NamedTuple

import numpy as np

from rechw.points.nearest import center_distances, nearest
from rechw.points.sums import offset_sums
from rechw.result import Array
from rechw.validation import Matrix, is_sparse
from rechw.workers import Workers

_MAX_REPAIRS = 300


class Assignment(NamedTuple):
    centers: Array
    labels: Array
    masses: Array
    inertia: float
    are_means: bool = False
    was_refilled: bool = False  # A cluster came out empty, so these are not the search's centres.


def assign(X: Matrix, weights: Array, centers: Array, workers: Workers) -> tuple[Assignment, Array]:
    """Label the rows as `predict` does. Also returns what each row adds to the SSE."""
    labels, costs = nearest(X, centers, workers)
    with np.errstate(over="ignore"):
        costs[weights == 0] = 0
        costs *= weights
        masses = np.bincount(labels, weights, minlength=len(centers))
        return Assignment(centers, labels, masses, float(costs.sum())), costs


def reconcile(
    X: Matrix, weights: Array, centers: Array, masses: Array | None, workers: Workers
) -> Assignment:
    """Label the rows, and leave no cluster empty.

    `masses` are those of a converged search. A tie, or the rounding of the centres to float32, can
    label a row differently than it did; the centres then follow until they are means again.
    """
    was_refilled = False
    for _ in range(_MAX_REPAIRS + len(centers)):
        found, costs = assign(X, weights, centers, workers)
        if not found.masses.all():
            empty = np.flatnonzero(found.masses == 0)
            rows = X[np.lexsort((weights, costs))[::-1][: len(empty)]]
            centers, was_refilled = centers.copy(), True
            centers[empty] = rows.toarray() if is_sparse(X) else rows
        elif masses is None or (np.abs(found.masses - masses) <= 1e-10 * masses).all():
            return found._replace(are_means=masses is not None, was_refilled=was_refilled)
        else:
            sums, masses = offset_sums(X, weights, found.labels, centers)
            centers = (centers + sums / masses[:, None]).astype(centers.dtype)
    return found


def by_falling_size(centers: Array, masses: Array) -> Array:
    """The order of the clusters: the heaviest first, and equal ones by their coordinates."""
    width = 2
    while True:
        keys = np.vstack([centers.T[:width][::-1], -masses])
        order = np.lexsort(keys)
        # Sorting on thousands of columns is slow, and the first few nearly always decide.
        if width >= centers.shape[1] or np.diff(keys[:, order]).any(axis=0).all():
            return order
        width *= 8


def like(start: Array, centers: Array, workers: Workers) -> Array:
    """The order of the clusters that keeps each as near as can be to its place in `start`."""
    start = start.astype(np.float64)
    order, _ = nearest(start, centers, workers)
    if len(np.unique(order)) == len(order):
        return order
    from scipy.optimize import linear_sum_assignment

    distances = center_distances(start, centers, workers)
    return linear_sum_assignment((distances / (distances.max() or 1)) ** 2)[1]


def renumbered(found: Assignment, order: Array) -> Assignment:
    labels = np.argsort(order).astype(np.int32).take(found.labels)
    return found._replace(centers=found.centers[order], labels=labels, masses=found.masses[order])
