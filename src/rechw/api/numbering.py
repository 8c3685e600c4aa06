"""The order in which a result lists its clusters."""

import numpy as np

from rechw.assign import Assigner
from rechw.forks import delaying_forks
from rechw.objective import OUTLIER
from rechw.result import Array
from rechw.workers import Workers, row_blocks

# An optimal matching takes a table of this size squared, and time by its cube.
_MOST_MATCHED_AT_ONCE = 512


def by_falling_size(centers: Array, masses: Array) -> Array:
    """The order of the clusters: the heaviest first, and equal ones by their coordinates."""
    order = np.argsort(-masses, kind="stable")
    ends = np.flatnonzero(np.diff(masses[order], append=-1)) + 1
    starts = np.r_[0, ends[:-1]]
    for start, end in np.c_[starts, ends][ends - starts > 1]:
        tied = order[start:end]
        order[start:end] = tied[np.argsort(_sortable(centers[tied]), kind="stable")]
    return order


def _sortable(rows: Array) -> Array:
    """One string of bytes for each row, which sorts as the row's values do in turn."""
    bits = (rows.astype(np.float64) + 0.0).view(np.int64)
    keys = (bits ^ (bits >> 63 | np.int64(-(2**63)))).astype(">i8", order="C")
    return keys.view(f"V{keys[0].nbytes}").ravel()


def like(start: Array, centers: Array, workers: Workers) -> Array:
    """The order of the clusters that keeps each near to its place in `start`.

    Up to 512 clusters, the sum of the squared distances is the least possible. Beyond, pairs that
    are nearest to each other are matched first, and the rest in groups that lie side by side.
    """
    order = np.empty(len(start), np.intp)
    places, free = np.arange(len(start)), np.arange(len(start))
    while len(places):
        wanted = Assigner(centers[free]).labels(start[places], workers)
        if len(np.unique(wanted)) == len(wanted):
            order[places] = free[wanted]
            return order
        if len(places) <= _MOST_MATCHED_AT_ONCE:
            break
        suitors = Assigner(start[places]).labels(centers[free], workers)
        is_mutual = suitors[wanted] == np.arange(len(places))
        order[places[is_mutual]] = free[wanted[is_mutual]]
        places, free = places[~is_mutual], np.delete(free, wanted[is_mutual])
        if is_mutual.mean() < 0.25:
            break
    with delaying_forks():
        from scipy.optimize import linear_sum_assignment

    axis = np.ptp(centers[free], axis=0).argmax()
    places = places[np.argsort(start[places, axis], kind="stable")]
    free = free[np.argsort(centers[free, axis], kind="stable")]
    for group in row_blocks(len(places), _MOST_MATCHED_AT_ONCE):
        distances = Assigner(centers[free[group]]).distances(start[places[group]], workers)
        matches = linear_sum_assignment((distances / (distances.max() or 1)) ** 2)[1]
        order[places[group]] = free[group][matches]
    return order


def renumbered(labels: Array, order: Array) -> Array:
    """The labels for clusters that are listed in this order. OUTLIER stays as it is."""
    return np.append(np.argsort(order), OUTLIER).astype(np.int32).take(labels)
