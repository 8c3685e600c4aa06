"""From a search's solution to centres and labels that keep the contract."""

import zlib
from typing import NamedTuple

import numpy as np

from rechw.api.numbering import by_falling_size
from rechw.assign import Assigner
from rechw.lengths import row_squares
from rechw.local import LocalSearch
from rechw.local.solution import Solution
from rechw.objective import OUTLIER
from rechw.points.frame import Frame
from rechw.points.magnitudes import magnitude
from rechw.points.sums import cluster_means
from rechw.result import Array
from rechw.validation import is_sparse, result_dtype
from rechw.workers import Workers

# Rounded centres need not come to rest as exact ones do, nor whole rows trimmed by weight.
_MAX_LLOYD_ROUNDS = 100
# On evenly spaced rows, each round trims only a few other rows, so this many may be needed.
_MAX_ROUNDS = 1000
# Rounds that end above an earlier cost only follow the rounding, so few are allowed.
_MAX_STALLS = 10
# Where the rounding of the centres undoes a move, a gain of this share of the cost is rounding too.
_NEGLIGIBLE_GAIN = 2e-6
# The share of the cost that rounding the centres to float32 may add.
_MOST_ROUNDING = 1e-6


class Labelling(NamedTuple):
    """Centres in the precision of the rows, and what `predict` makes of the rows with them."""

    centers: Array
    labels: Array
    cost: float
    cut: float  # The highest squared distance among the rows kept; infinity without trimming.


def label_rows(frame: Frame, centers: Array, workers: Workers) -> Labelling:
    """Label and trim the frame's rows. A centre that gets none is moved onto a costly row."""
    rows, weights, k = frame.rows, frame.weights, len(centers)
    # A centre on a row keeps that row, so each round leaves fewer to move.
    for rounds_left in reversed(range(k + 1)):
        labels, distances = Assigner(centers).nearest(rows, workers)
        outliers, cut = frame.objective.outliers(distances, weights)
        labels[outliers] = OUTLIER
        empty = np.flatnonzero(np.bincount(labels + 1, minlength=k + 1)[1:] == 0)
        if not (len(empty) and rounds_left):
            break
        costs = weights * distances
        is_worthy = (labels != OUTLIER) & (distances > 0)
        costliest = rows[np.lexsort((distances, costs, is_worthy))[::-1][: len(empty)]]
        centers = centers.copy()
        centers[empty] = costliest.toarray() if is_sparse(rows) else costliest
    distances[outliers] = 0
    return Labelling(centers, labels, float((weights * distances).sum()), cut)


def one_center_for_each(frame: Frame, k: int) -> Labelling:
    """For a frame of at most k rows, all distinct.

    Spare centres repeat the row that is listed last, as a tie between equals goes to the first.
    """
    rows = frame.rows.toarray() if is_sparse(frame.rows) else frame.rows
    rows = rows.astype(result_dtype(rows), copy=False)
    spare = np.full(k - len(rows), by_falling_size(rows, frame.weights)[-1])
    labels = np.arange(len(rows), dtype=np.int32)
    return Labelling(
        rows[np.r_[labels, spare]], labels, 0.0, 0.0 if frame.objective.trim else np.inf
    )


def widen_if_coarse(frame: Frame, solution: Solution, workers: Workers) -> None:
    """Make the frame give float64 centres, if rounding these to float32 would cost too much."""
    # Rows that were scaled to unit length have been rounded as coarsely themselves.
    if frame.center_dtype != np.float32 or not frame.objective.ignores_origin:
        return
    exact, rounded = solution.centers + frame.origin, frame.outward(solution.centers)
    losses, limit = row_squares(exact - rounded), _MOST_ROUNDING * solution.cost
    if not losses.max() * frame.weights.sum() > limit > 0:
        return
    if (losses[solution.labels] * frame.weights).sum() <= limit:
        return
    # Some of that may be the search's own rounding, so compare the two on the rows.
    fine, coarse = (label_rows(frame, each, workers).cost for each in (exact, rounded))
    if coarse > fine * (1 + _MOST_ROUNDING):
        frame.center_dtype = np.dtype(np.float64)


def finish(
    frame: Frame, solution: Solution, local_search: LocalSearch, workers: Workers
) -> tuple[Labelling, bool]:
    """Label the rows by a solution, and say whether those labels are a local optimum.

    A converged solution's own labels can differ from the nearest centres': on ties, in the rows to
    trim, and by rounding. The local search then goes on from the new labels.
    """
    if not solution.converged:
        return label_rows(frame, frame.outward(solution.centers), workers), False
    points = frame.points_for(solution.centers, solution.labels, solution.cost)
    k = len(solution.centers)

    def improved(labels: Array) -> Solution:
        return local_search.improve(points, points.partition(labels, k, workers=workers), workers)

    if points is not frame.points:
        solution = improved(solution.labels)
    seen: set[int] = set()
    lowest, n_stalls = np.inf, 0
    for _ in range(_MAX_ROUNDS):
        found = label_rows(frame, frame.outward(solution.centers), workers)
        if not solution.converged or np.array_equal(found.labels, solution.labels):
            return found, solution.converged
        n_stalls += found.cost > lowest * (1 + 1e-12)  # A light row's gain may not show in the sum.
        lowest = min(lowest, found.cost)
        if (checksum := zlib.crc32(found.labels.data)) in seen or n_stalls > _MAX_STALLS:
            break
        seen.add(checksum)
        solution = improved(found.labels)

    # Rounding the centres undoes the last moves, so look for means that keep their labels.
    found, is_stable = _at_rounded_means(frame, found, workers)
    part = points.partition(found.labels, k, workers=workers)
    least_gain = _NEGLIGIBLE_GAIN * points.measure(part, workers)
    return found, is_stable and not local_search.has_move(points, part, least_gain, workers)


def _at_rounded_means(frame: Frame, found: Labelling, workers: Workers) -> tuple[Labelling, bool]:
    """Lloyd's iterations in the precision of the rows, and whether they came to rest."""

    def centers_of(found: Labelling) -> Array:
        means, _ = cluster_means(frame.rows, frame.weights, found.labels, found.centers)
        return frame.objective.centers(means).astype(found.centers.dtype)

    for _ in range(_MAX_LLOYD_ROUNDS):
        before, found = found, label_rows(frame, centers := centers_of(found), workers)
        if np.array_equal(found.labels, before.labels):
            return found, np.array_equal(found.centers, centers)
    # A very light row on a tie can go back and forth, and change only the last bit of the means.
    last_bit = 2 * np.finfo(np.float64).eps * magnitude(found.centers)
    return found, bool(magnitude(centers_of(found) - found.centers) <= last_bit)
