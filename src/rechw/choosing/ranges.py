"""Which K to try: the first range, and a longer one if the groups outnumber it."""

import math
from typing import Any

import numpy as np

from rechw.assign import Assigner
from rechw.choosing.curves import peaks
from rechw.choosing.scan import Scan, scan
from rechw.choosing.valleys import Valleys, ValleyTest
from rechw.errors import InputError
from rechw.points.base import Points
from rechw.points.frame import as_points
from rechw.result import Array
from rechw.validation import as_cluster_count, as_count, as_matrix
from rechw.workers import Workers

MAX_K = 1000
USUAL_MAX_K = 128
# Each combination of categories is separated from the others, and so is each repeated text. For
# tables that have either, a longer range would only count those.
SHORT_MAX_K = 12
_FEWEST_ROWS_PER_CLUSTER = 3
# Noise can move the peak of a rising index this far back from the end of the range.
_NEAR_END = 0.9
# So many clusters of the largest K are searched for groups of their own, up to so many.
_N_PROBED, _PROBE_MAX_K = 3, 12


def first_range(min_k: Any, max_k: Any, n_rows: int, is_short: bool) -> range:
    """The K to try, after checking the caller's bounds or choosing a default `max_k`."""
    min_k = as_cluster_count(as_count(min_k, "min_k"), n_rows)
    if max_k is None:
        usual = SHORT_MAX_K if is_short else min(max(64, math.isqrt(n_rows)), USUAL_MAX_K)
        usual = min(usual, n_rows // _FEWEST_ROWS_PER_CLUSTER)
        max_k = min(max(usual, 2 * min_k), n_rows, max(min_k, MAX_K))
    max_k = as_count(max_k, "max_k", least=min_k)
    if max_k > min(n_rows, MAX_K):
        limit = f"there are only {n_rows} rows" if n_rows < MAX_K else f"the limit is {MAX_K:,}"
        raise InputError(f"max_k is {max_k:,}, but {limit}")
    return range(min_k, max_k + 1)


def longer_range(tried: range, n_rows: int) -> range | None:
    """A range up to twice as long as `tried`, or None if that is at its limit."""
    last = min(2 * tried[-1], n_rows // _FEWEST_ROWS_PER_CLUSTER, MAX_K)
    return range(tried.start, last + 1) if last > tried[-1] else None


def has_more_groups(
    points: Points,
    found: Scan,
    valleys: dict[int, Valleys],
    rng: np.random.Generator,
    workers: Workers,
) -> bool:
    """Whether an index points at the end of the range, and a cluster there still holds groups."""
    last, favourite = int(found.ks[-1]), peaks(found.ks, found.silhouette)[:1]
    # The indices rise on uniform noise too, but there the density is level between centres. With
    # several groups to a cluster, centres lie between groups, and the valleys turn into ridges.
    if not any(
        k >= _NEAR_END * last and (abs(each.z) if k in favourite else each.z) >= math.sqrt(k)
        for k, each in valleys.items()
    ):
        return False
    labels, squares = Assigner(found.centers[last]).nearest(points.rows, workers)
    costliest = np.argsort(-np.bincount(labels, points.weights * squares))[:_N_PROBED]
    return any(_holds_groups(points, np.flatnonzero(labels == j), rng, workers) for j in costliest)


def _holds_groups(points: Points, rows: Array, rng: np.random.Generator, workers: Workers) -> bool:
    """Whether these `rows` of `points`, taken alone, have a clear K."""
    last = min(_PROBE_MAX_K, len(rows) // _FEWEST_ROWS_PER_CLUSTER)
    if last < 2:
        return False
    inner = as_points(as_matrix(points.rows[rows]), points.weights[rows], points.objective)
    found = scan(inner, range(1, last + 1), rng, workers, lambda done: None)
    test = ValleyTest(inner.rows, inner.weights, rng)
    return any(test(found.centers[k], workers).is_clear for k in sorted(found.proposed))
