"""Finds the number of natural groups in the data, or else suggests a useful K."""

import math
import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from rechw.choosing.curves import bends, cost_and_silhouette, peaks
from rechw.choosing.solutions import centers_by_k
from rechw.choosing.suggestion import Scorer
from rechw.choosing.valleys import Valleys, ValleyTest
from rechw.errors import InputError
from rechw.forks import delaying_forks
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

if TYPE_CHECKING:
    from rechw.tables.features import Features

MAX_K = 1000
_DEFAULT_MAX_K = 128
# Each combination of categories is separated from the others, and so is each repeated text. For
# tables that have either, a longer range would only count those.
_SHORT_MAX_K = 12
_PEAKS_PER_INDEX = 2
# An alternative is at most this share of the recommended K. A nearer K, such as 48 beside 50, is
# the same grouping with a few groups merged by mistake.
_COARSER = 0.8


@dataclass(frozen=True, eq=False)
class KChoice:
    """A recommended K, and the evidence. The arrays have one entry for each K in `ks`.

    Attributes:
        k: The number of natural groups, or None if there is no clear one.
        suggested: The K to use: `k`, or else a small one whose clusters are stable and not tiny.
        reason: Why, in a sentence or two.
        alternatives: Smaller K whose clusters are separated too: groups of the groups.
        ks: The K that were tried, rising.
        sse: The SSE over all rows. It never rises with K.
        explained: The share of the variance that the clusters explain.
        silhouette: The mean silhouette, of a sample above 1,000 rows. NaN for K = 1.
        calinski_harabasz: The Calinski–Harabasz index. NaN for K = 1.
        bend: The elbow's measure: the fall of log SSE from K - 1 to K, divided by the largest of
            the next three falls. NaN for K = 1 and for the last K.
        centers: The (K, D) centres for each K, which `init` accepts.
        valleys: The valley test of each K that an index proposed.
        stability: The stability of the least stable cluster, for each K where it was measured.
        notices: How a table was read and prepared.
    """

    k: int | None
    suggested: int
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
    stability: dict[int, float]
    notices: tuple[str, ...] = ()

    @property
    def verdict(self) -> str:
        """The recommendation or the suggestion, in one line."""
        if self.k:
            return f"Recommended: K = {self.k}"
        return f"No clear K. Suggested: K = {self.suggested}"

    @property
    def advice(self) -> str:
        """Text that says whether `suggested` counts natural groups or is a useful division."""
        if self.k:
            return f"K = {self.k} was chosen, as the rows fall into natural groups. {self.reason}"
        return (
            f"K = {self.suggested} was chosen as a useful division: the rows show no natural "
            "groups, and of the small K this one best combines distinct and stable clusters."
        )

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
    metric: str | None = None,
    sample_weight: Any = None,
    n_jobs: int | None = None,
    random_state: Any = None,
    progress: Callable[[float], None] | None = None,
    **options: Any,
) -> KChoice:
    """Cluster X for every K from `min_k` to `max_k`, and return a `KChoice` that suggests one.

    The silhouette, Calinski–Harabasz and the elbow each propose the K of their two highest peaks.
    A proposal is clear if there are fewer rows between neighbouring centres than near them. The
    clear proposal with the most separated clusters is recommended.

    Args:
        X: (N, D) rows, dense or sparse, which are taken as they are; or a frame or a file, which
            is prepared as by `cluster_table`.
        max_k: By default √N, kept between 64 and 128, with at least three rows to a cluster.
            For a table with categories or text, 12.
        min_k: The smallest K to try.
        metric: "euclidean", or "cosine" to judge the rows' directions. `sse` then sums 1 - cos.
        sample_weight: (N,) row weights. The silhouette counts each row of positive weight once.
        n_jobs: Threads. The result does not depend on them.
        random_state: A seed or a NumPy generator.
        progress: Called with the share of the work that is done.
        **options: For a table: the options of `cluster_table` that read and prepare it.
    """
    running = {"min_k": min_k, "n_jobs": n_jobs, "random_state": random_state, "progress": progress}
    is_table = isinstance(X, str | os.PathLike) or hasattr(X, "columns") or hasattr(X, "cells")
    if not (is_table or options):
        return _choose(
            X, max_k, metric=metric or "euclidean", sample_weight=sample_weight, **running
        )
    with delaying_forks():
        from rechw.tables.features import read_features

    features = read_features(X, metric=metric, **options)
    if sample_weight is not None:
        if features.weights is not None:
            raise InputError("give either sample_weight or a column of weights")
        weights = as_weights(sample_weight, len(features.kept))[features.kept]
        features = replace(features, weights=weights)
    return choose_for(features, max_k, metric=metric, **running)


def choose_for(
    features: "Features", max_k: int | None = None, *, min_k: int = 1, **options: Any
) -> KChoice:
    """`choose_k` for a prepared table."""
    is_auto_scaled = features.scaling.method == "auto"
    has_categories = is_auto_scaled and any(each.is_share for each in features.encoder.features)
    options["metric"] = options.get("metric") or features.usual_metric
    choice = _choose(
        features.scaled,
        max_k,
        min_k=min_k,
        sample_weight=features.weights,
        usual_max_k=_SHORT_MAX_K if has_categories or features.text else _DEFAULT_MAX_K,
        is_auto_scaled=is_auto_scaled,
        has_categories=has_categories,
        **options,
    )
    return replace(choice, notices=tuple(features.notices))


def _choose(
    X: Any,
    max_k: int | None,
    *,
    min_k: Any,
    metric: str,
    sample_weight: Any,
    n_jobs: Any = None,
    random_state: Any = None,
    progress: Any = None,
    usual_max_k: int = _DEFAULT_MAX_K,
    is_auto_scaled: bool = False,
    has_categories: bool = False,
) -> KChoice:
    """`choose_k` for a matrix. The last three arguments describe the table that it came from."""
    X = as_matrix(X)
    weights = as_weights(sample_weight, X.shape[0])
    objective = BY_METRIC[as_choice(metric, "metric", METRICS)]()
    rng, report = as_generator(random_state), progress or (lambda fraction: None)
    with Workers(n_jobs) as workers:
        X, counted, fixed_cost = objective.counted(X, weights, workers)
        reduction = Reduction(X, counted, objective, merge_duplicates=False)
        points, n_rows = reduction.frame.points, reduction.frame.points.n_rows
        wanted = _range(min_k, max_k, n_rows, usual_max_k)
        require_memory(8 * sum(wanted) * X.shape[1], f"Keeping the centres of {len(wanted)} fits")

        # The bend at the smallest K needs the SSE before it.
        solved = range(max(1, wanted.start - 1), wanted.stop)
        solutions = centers_by_k(points, solved, rng, workers, lambda done: report(0.6 * done))
        if len(solutions[-1]) < wanted.start:
            raise InputError(f"min_k is {min_k}, but only {len(solutions[-1])} rows are distinct")
        sse, silhouettes = cost_and_silhouette(
            points, solutions, rng, workers, lambda done: report(0.6 + 0.35 * done)
        )
        centers = {len(each): each for each in solutions if len(each) in wanted}
        ks = np.array(list(centers))
        total = sse[0] if solved.start == 1 else points.measure(points.partition(0, 1), workers)
        sse, silhouettes, bend = (curve[-len(ks) :] for curve in (sse, silhouettes, bends(sse)))
        harabasz = variance_ratio(total - sse, sse, n_rows, ks)
        indices = (silhouettes, harabasz, bend)
        proposed = {k for index in indices for k in peaks(ks, index)[:_PEAKS_PER_INDEX]}
        test = ValleyTest(points.rows, points.weights, rng)
        tested = set(centers) - {1} if has_categories else proposed
        valleys = {k: test(centers[k], workers) for k in sorted(tested)}
        clear = [k for k in valleys if valleys[k].is_clear]
        by_k = dict(zip(centers, silhouettes, strict=True))
        scorer = Scorer(points, centers, by_k, is_auto_scaled, metric, rng, workers)
        if has_categories:  # Counting separated clusters would always favour more of them.
            best = scorer.best(clear)
        else:
            merits = {k: (valleys[k].separated - valleys[k].joined, valleys[k].z) for k in clear}
            best = max(clear, key=merits.__getitem__, default=None)
        suggested = best or scorer.best_small()

    report(1.0)
    return KChoice(
        k=best,
        suggested=suggested,
        stability=scorer.stability,
        reason=_reason(best, valleys, ks, is_exhaustive=not sse[-1] or ks[-1] < wanted[-1])
        + " Gaps between categories count too." * bool(best and has_categories),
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


def _range(min_k: Any, max_k: Any, n_rows: int, usual_max_k: int) -> range:
    """The K to try, after checking the caller's bounds or choosing a default `max_k`."""
    min_k = as_cluster_count(as_count(min_k, "min_k"), n_rows)
    if max_k is None:
        usual = min(n_rows // 3, max(64, math.isqrt(n_rows)), usual_max_k)
        max_k = min(max(usual, 2 * min_k), n_rows, max(min_k, MAX_K))
    max_k = as_count(max_k, "max_k", least=min_k)
    if max_k > min(n_rows, MAX_K):
        limit = f"there are only {n_rows} rows" if n_rows < MAX_K else f"the limit is {MAX_K:,}"
        raise InputError(f"max_k is {max_k:,}, but {limit}")
    return range(min_k, max_k + 1)


def _reason(k: int | None, valleys: dict[int, Valleys], ks: Array, is_exhaustive: bool) -> str:
    """Why k, or no K, is recommended. `is_exhaustive` says that no larger K is possible."""
    if k is None and any(found.is_clear for found in valleys.values()):
        return "Every K whose clusters are measurably apart has a tiny one."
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
