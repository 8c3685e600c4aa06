"""Finds the number of natural groups in the data, or else suggests a useful K."""

import itertools
import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from rechw.choosing.curves import peaks
from rechw.choosing.lone_categories import lone_categories
from rechw.choosing.ranges import first_range, has_more_groups, longer_range
from rechw.choosing.scan import Scan, scan
from rechw.choosing.suggestion import Scorer
from rechw.choosing.valleys import Valleys, ValleyTest
from rechw.errors import InputError
from rechw.forks import delaying_forks
from rechw.limits import memory_limit, require_memory
from rechw.methods import METRICS
from rechw.objective import BY_METRIC
from rechw.points.reduction import Reduction
from rechw.result import Array
from rechw.validation import as_choice, as_generator, as_matrix, as_weights
from rechw.workers import Workers

if TYPE_CHECKING:
    from rechw.tables.features import Features

# An alternative is at most this share of the recommended K. A nearer K, such as 48 beside 50, is
# the same grouping with a few groups merged by mistake.
_COARSER = 0.8


@dataclass(frozen=True, eq=False)
class KChoice:
    """A recommended K, and the evidence. The arrays have one entry for each K in `ks`.

    Attributes:
        k: The number of natural groups, or None if there is no clear one.
        suggested: The K to use: `k`, or else a number of overlapping groups, or else a small K
            whose clusters are stable and not tiny.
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
        overlapping: Whether `suggested` counts groups that overlap too much to be clear.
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
    overlapping: bool = False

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
        if self.overlapping:
            return (
                f"K = {self.suggested} was chosen, as the rows seem to form that many overlapping "
                "groups: no cluster need stand apart, but overall the rows thin out between them."
            )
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
            That doubles, up to 1,000, while the groups seem to outnumber it. For a table with
            categories or text, 12.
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
    described = features.encoder.features
    lone = lone_categories(features.scaled, features.weights, described) if has_categories else []
    choice = _choose(
        features.scaled,
        max_k,
        min_k=min_k,
        sample_weight=features.weights,
        is_lone=np.array([each.column in lone for each in described]) if lone else None,
        is_short=has_categories or bool(features.text),
        is_auto_scaled=is_auto_scaled,
        has_categories=has_categories,
        **options,
    )
    reason = choice.reason
    if choice.k and has_categories and {e.column for e in described if e.is_share} - set(lone):
        reason += " Gaps between categories count too."
    if lone:
        reason += f" Categories unrelated to every other column make no groups: {', '.join(lone)}."
    return replace(choice, reason=reason, notices=tuple(features.notices))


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
    is_lone: Array | None = None,
    is_short: bool = False,
    is_auto_scaled: bool = False,
    has_categories: bool = False,
) -> KChoice:
    """`choose_k` for a matrix. The last four arguments describe the table that it came from.

    `is_lone` marks the dimensions whose gaps are no evidence, and `is_short` asks for few K.
    """
    X = as_matrix(X)
    weights = as_weights(sample_weight, X.shape[0])
    objective = BY_METRIC[as_choice(metric, "metric", METRICS)]()
    rng, report = as_generator(random_state), progress or (lambda fraction: None)
    with Workers(n_jobs) as workers:
        X, counted, fixed_cost = objective.counted(X, weights, workers)
        reduction = Reduction(X, counted, objective, merge_duplicates=False)
        points, n_rows = reduction.frame.points, reduction.frame.points.n_rows
        wanted = first_range(min_k, max_k, n_rows, is_short)
        require_memory(
            _memory_for(wanted, X.shape[1]), f"Keeping the centres of {len(wanted)} fits"
        )
        ignored = None if is_lone is None else reduction.inward(is_lone[None])[0] != 0
        for stage in itertools.count():
            found = scan(points, wanted, rng, workers, _stage(report, stage))
            centers, ks, sse = found.centers, found.ks, found.sse
            test = ValleyTest(points.rows, points.weights, rng, ignored)
            tested = set(centers) - {1} if has_categories else found.proposed
            valleys = {k: test(centers[k], workers) for k in sorted(tested)}
            is_exhaustive = not sse[-1] or ks[-1] < wanted[-1]
            may_grow = max_k is None and not (is_short or is_exhaustive)
            longer = longer_range(wanted, n_rows) if may_grow else None
            # The shorter range's answer is better than running out of memory.
            if not longer or _memory_for(longer, X.shape[1]) > memory_limit() / 4:
                break
            if not has_more_groups(points, found, valleys, rng, workers):
                break
            wanted = longer
        clear = [k for k in valleys if valleys[k].is_clear]
        by_k = dict(zip(centers, found.silhouette, strict=True))
        scorer = Scorer(points, centers, by_k, is_auto_scaled, metric, rng, workers)
        if has_categories:  # Counting separated clusters would always favour more of them.
            best = scorer.best(clear)
        else:
            merits = {k: (valleys[k].separated - valleys[k].joined, valleys[k].z) for k in clear}
            best = max(clear, key=merits.__getitem__, default=None)
        overlapping = None if best or is_short else _overlapping_k(found, test, scorer, workers)
        suggested = best or overlapping or scorer.best_small()

    report(1.0)
    return KChoice(
        k=best,
        suggested=suggested,
        stability=scorer.stability,
        reason=_reason(best, valleys, ks, is_exhaustive),
        overlapping=overlapping is not None,
        alternatives=tuple(
            k for k in clear if k <= _COARSER * (best or 0) and not valleys[k].joined
        ),
        ks=ks,
        sse=np.array([reduction.outward_cost(cost) for cost in sse]) + fixed_cost,
        explained=np.maximum(0, found.total - sse) / (found.total or 1),
        silhouette=found.silhouette,
        calinski_harabasz=found.calinski_harabasz,
        bend=found.bend,
        centers={
            k: reduction.outward(reduction.frame.outward(each)) for k, each in centers.items()
        },
        valleys=valleys,
    )


def _memory_for(ks: range, n_columns: int) -> int:
    """The bytes that the centres for all `ks` take."""
    return 8 * sum(ks) * n_columns


def _stage(report: Callable[[float], None], number: int) -> Callable[[float], None]:
    """Reports the progress of scan `number`, from 0. Each takes most of the share that is left."""
    return lambda done: report(1 - 0.05**number * (1 - 0.95 * done))


def _overlapping_k(found: Scan, test: ValleyTest, scorer: Scorer, workers: Workers) -> int | None:
    """Calinski–Harabasz's favourite, if it is a peak beyond the small K and has faint valleys."""
    for k in peaks(found.ks, found.calinski_harabasz)[:1]:
        is_candidate = scorer.small[-1] < k < found.ks[-1] and scorer.is_even(k)
        if is_candidate and test.has_faint_valleys(found.centers[k], workers):
            return k
    return None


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
