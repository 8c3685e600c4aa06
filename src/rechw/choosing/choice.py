"""Recommends one K of a sweep, or none."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from rechw.choosing.curves import bends, cost_and_silhouette, peaks
from rechw.choosing.sweep import centers_by_k
from rechw.choosing.valleys import Valleys, ValleyTest
from rechw.errors import InputError
from rechw.limits import require_memory
from rechw.methods import METRICS
from rechw.metrics.compactness import variance_ratio
from rechw.objective import BY_METRIC
from rechw.points.reduction import Reduction
from rechw.result import Array
from rechw.validation import (
    as_choice,
    as_cluster_count,
    as_count,
    as_generator,
    as_matrix,
    as_weights,
)
from rechw.workers import Workers

MAX_K = 1000
_PEAKS_PER_INDEX = 2
_COARSER = 0.8  # 48 clusters beside 50 are the same answer with two mistakes, not an alternative.


@dataclass(frozen=True, eq=False)
class KChoice:
    """A recommended K, and the evidence. The arrays have one entry for each K in `ks`.

    Attributes:
        k: The recommendation, or None if there is no clear K.
        reason: Why, in a sentence or two.
        alternatives: Smaller K whose clusters are separated too: groups of the groups.
        ks: The K that were tried, rising.
        sse: The SSE over all rows. It never rises with K.
        explained: The share of the variance that the clusters explain.
        silhouette: The mean silhouette, of a sample above 1,000 rows. NaN for K = 1.
        calinski_harabasz: The Calinski–Harabasz index. NaN for K = 1.
        bend: How many times more the log of the SSE falls on reaching this K than at any of the
            next three. NaN for K = 1 and for the last K.
        centers: The (K, D) centres for each K, which `init` accepts.
        valleys: The valley test of each K that an index proposed.
    """

    k: int | None
    reason: str
    alternatives: tuple[int, ...]
    ks: Array
    sse: Array
    explained: Array
    silhouette: Array
    calinski_harabasz: Array
    bend: Array
    centers: dict[int, Array]
    valleys: dict[int, Valleys]

    @property
    def favourites(self) -> dict[str, int | None]:
        """The K that each index prefers on its own, whether or not there are groups."""
        indices = {
            "silhouette": self.silhouette,
            "calinski_harabasz": self.calinski_harabasz,
            "elbow": self.bend,
        }
        return {name: next(iter(peaks(self.ks, values)), None) for name, values in indices.items()}


def choose_k(
    X: Any,
    max_k: int | None = None,
    *,
    min_k: int = 1,
    metric: str = "euclidean",
    sample_weight: Any = None,
    n_jobs: int | None = None,
    random_state: Any = None,
    progress: Callable[[float], None] | None = None,
) -> KChoice:
    """Cluster X for every K from `min_k` to `max_k`, and recommend one or none.

    The silhouette, Calinski–Harabasz and the elbow each propose their two best peaks. A proposal
    is clear if the rows thin out between its neighbouring clusters. Of the clear ones, that with
    the most separated clusters wins.

    Args:
        X: (N, D) rows, dense or sparse.
        max_k: By default √N, kept between 64 and 128, with at least three rows to a cluster.
        min_k: The smallest K to try.
        metric: "euclidean", or "cosine" to judge the rows' directions. `sse` then sums 1 - cos.
        sample_weight: (N,) row weights. The silhouette counts each row of positive weight once.
        n_jobs: Threads. The result does not depend on them.
        random_state: A seed or a NumPy generator.
        progress: Called with the share of the work that is done.
    """
    X = as_matrix(X)
    weights = as_weights(sample_weight, X.shape[0])
    objective = BY_METRIC[as_choice(metric, "metric", METRICS)]()
    rng, report = as_generator(random_state), progress or (lambda fraction: None)
    with Workers(n_jobs) as workers:
        X, counted, fixed_cost = objective.counted(X, weights, workers)
        reduction = Reduction(X, counted, objective, merge_duplicates=False)
        points, n_rows = reduction.frame.points, reduction.frame.points.n_rows
        wanted = _range(min_k, max_k, n_rows)
        require_memory(8 * sum(wanted) * X.shape[1], f"Keeping the centres of {len(wanted)} fits")

        # The bend at the smallest K needs the SSE before it.
        swept = range(max(1, wanted.start - 1), wanted.stop)
        solutions = centers_by_k(points, swept, rng, workers, lambda done: report(0.6 * done))
        if len(solutions[-1]) < wanted.start:
            raise InputError(f"min_k is {min_k}, but only {len(solutions[-1])} rows are distinct")
        sse, silhouettes = cost_and_silhouette(
            points, solutions, rng, workers, lambda done: report(0.6 + 0.35 * done)
        )
        centers = {len(each): each for each in solutions if len(each) in wanted}
        ks = np.array(list(centers))
        total = sse[0] if swept.start == 1 else points.measure(points.partition(0, 1), workers)
        sse, silhouettes, bend = (curve[-len(ks) :] for curve in (sse, silhouettes, bends(sse)))
        harabasz = variance_ratio(total - sse, sse, n_rows, ks)
        indices = (silhouettes, harabasz, bend)
        proposed = {k for index in indices for k in peaks(ks, index)[:_PEAKS_PER_INDEX]}
        test = ValleyTest(points.rows, points.weights, rng)
        valleys = {k: test(centers[k], workers) for k in sorted(proposed)}

    clear = [k for k in valleys if valleys[k].is_clear]
    best = max(clear, key=lambda k: valleys[k].separated - valleys[k].joined, default=None)
    report(1.0)
    return KChoice(
        k=best,
        reason=_reason(best, valleys, ks, is_exhaustive=not sse[-1]),
        alternatives=tuple(
            k for k in clear if k <= _COARSER * (best or 0) and not valleys[k].joined
        ),
        ks=ks,
        sse=np.array([reduction.outward_cost(cost) for cost in sse]) + fixed_cost,
        explained=np.maximum(0, total - sse) / (total or 1),
        silhouette=silhouettes,
        calinski_harabasz=harabasz,
        bend=bend,
        centers={
            k: reduction.outward(reduction.frame.outward(each)) for k, each in centers.items()
        },
        valleys=valleys,
    )


def _range(min_k: Any, max_k: Any, n_rows: int) -> range:
    min_k = as_cluster_count(as_count(min_k, "min_k"), n_rows)
    if max_k is None:
        usual = min(n_rows // 3, max(64, min(math.isqrt(n_rows), 128)))
        max_k = min(max(usual, 2 * min_k), n_rows, max(min_k, MAX_K))
    max_k = as_count(max_k, "max_k", least=min_k)
    if max_k > min(n_rows, MAX_K):
        limit = f"there are only {n_rows} rows" if n_rows < MAX_K else f"the limit is {MAX_K:,}"
        raise InputError(f"max_k is {max_k:,}, but {limit}")
    return range(min_k, max_k + 1)


def _reason(k: int | None, valleys: dict[int, Valleys], ks: Array, is_exhaustive: bool) -> str:
    if k is None:
        return (
            f"No K from {ks[0]} to {ks[-1]} gives clusters that are measurably apart. "
            "The rows may form one cloud, or be too few to tell."
        )
    found = valleys[k]
    count = f"All {k}" if found.separated == k else f"{found.separated} of the {k}"
    valley = (
        "almost no rows lie half way between centres"
        if found.depth > 0.99
        else f"the rows are {found.depth:.0%} sparser between centres than at them"
    )
    count = "Both" if found.separated == k == 2 else count
    reason = f"{count} clusters stand apart from their nearest neighbour: {valley}."
    if k == ks[-1] and not is_exhaustive:
        reason += " This is the largest K tried, so there may be more."
    return reason
