"""`rechw.kmeans`: every method behind one plain function."""

import time
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from rechw.api.finishing import Assignment, assign, by_falling_size, like, reconcile, renumbered
from rechw.api.options import checked_options, hartigan_finish, run_method
from rechw.errors import FewDistinctRowsWarning, InputError
from rechw.limits import require_memory
from rechw.local import LocalSearch
from rechw.local.solution import Solution
from rechw.methods import LOCAL_SEARCHES
from rechw.points.duplicates import distinct_rows, has_more_distinct_rows_than, seems_repetitive
from rechw.points.frame import Frame
from rechw.result import Array, Result, Run, Step
from rechw.search.task import Task
from rechw.validation import (
    Matrix,
    as_cluster_count,
    as_generator,
    as_matrix,
    as_weights,
    is_sparse,
)
from rechw.workers import Workers

MAX_CLUSTERS = 1_000_000

# Searches agree when their SSE differs by less than this share.
_AGREEMENT = 1e-3


def kmeans(
    X: Any,
    k: int,
    *,
    method: str = "kmeans",
    sample_weight: Any = None,
    n_jobs: int | None = None,
    random_state: Any = None,
    progress: Callable[[float, float], None] | None = None,
    **options: Any,
) -> Result:
    """Cluster the rows of X into k clusters.

    Args:
        X: (N, D) numbers: an array, a data frame or a SciPy sparse matrix. It is not changed.
        k: The number of clusters.
        method: A name from `rechw.methods.METHODS`.
        sample_weight: (N,) weights. A row of weight 0 gets a label and has no other effect.
        n_jobs: The number of threads; all cores by default. It does not change the result.
        random_state: A seed or a NumPy generator.
        progress: Called now and then with the share of the work done and the lowest SSE so far.
        **options: The method's options. For the default method these are `effort` ("fast",
            "normal" or "high"), `time_limit` (seconds), `init`, `n_init`, `max_iter` and `tol`.

    Raises:
        InputError: If the data or an option cannot be used, or the work cannot fit in memory.
    """
    started = time.perf_counter()
    X = as_matrix(X, n_jobs=n_jobs)
    weights = as_weights(sample_weight, X.shape[0])
    k = as_cluster_count(k, X.shape[0])
    if k > MAX_CLUSTERS:
        raise InputError(f"{k:,} clusters are more than the limit of {MAX_CLUSTERS:,}")
    options = checked_options(method, options, k, X.shape[1])
    rng = as_generator(random_state)
    require_memory(
        100 * X.shape[0] + 64 * (k + 16) * X.shape[1],
        f"Finding {k:,} clusters in {X.shape[0]:,} x {X.shape[1]:,} values",
    )
    with Workers(n_jobs) as workers:
        rows, row_weights = _rows_that_count(X, weights, k, merge_duplicates=method == "kmeans")
        start = options["init"] if isinstance(options["init"], np.ndarray) else None
        if rows.shape[0] < k or (rows.shape[0] == k and start is None):
            return _one_center_for_each(rows, row_weights, k, X, weights, workers)

        frame = Frame(rows, row_weights)
        history: list[Step] = []

        def report(fraction: float, sse: float) -> None:
            step = Step(time.perf_counter() - started, frame.outward_sse(sse))
            if not history or step.inertia != history[-1].inertia:
                history.append(step)
            if progress:
                progress(fraction, step.inertia)

        if start is not None:
            options["init"] = frame.inward(start)
        task = Task(frame.points, k, rng, workers, report, started)
        best, runs, contenders = run_method(task, method, options)
        finish = hartigan_finish(method, options, started)
        found = _settled(X, weights, frame, best, finish, workers)
        if start is None:
            found = renumbered(found, by_falling_size(found.centers, found.masses))
        elif method not in LOCAL_SEARCHES:
            found = renumbered(found, like(start, found.centers, workers))
    if progress:
        progress(1.0, found.inertia)
    contenders = contenders or [best.sse]
    return Result(
        found.centers,
        found.labels,
        found.inertia,
        best.n_iter,
        found.are_means,
        history=(*history, Step(time.perf_counter() - started, found.inertia)),
        runs=tuple(
            Run(frame.outward_sse(run.sse), frame.outward(run.centers), run.n_iter) for run in runs
        ),
        n_searches=len(contenders),
        n_agreeing=int((np.array(contenders) <= min(contenders) * (1 + _AGREEMENT)).sum()),
    )


def _settled(
    X: Matrix,
    weights: Array,
    frame: Frame,
    best: Solution,
    finish: LocalSearch | None,
    workers: Workers,
) -> Assignment:
    """Label the caller's rows by the solution.

    Hartigan's rule may have more to do: where float32 hid moves, and where a search left two
    clusters on copies of one row. Labelling empties one of those, which then moves elsewhere.
    """
    points, sse = frame.points, np.inf
    if finish and best.converged:
        points = frame.points_for(best.centers, best.masses, best.sse)
        if points is not frame.points:
            best = finish(points, best.centers, workers)
    while True:
        masses = frame.outward_masses(best.masses) if best.converged else None
        found = reconcile(X, weights, frame.outward(best.centers), masses, workers)
        if not (finish and found.was_refilled and found.are_means and best.sse < sse):
            return found
        sse, best = best.sse, finish(points, frame.inward(found.centers), workers)


def _rows_that_count(
    X: Matrix, weights: Array, k: int, merge_duplicates: bool
) -> tuple[Matrix, Array]:
    """The rows of positive weight. If at most k are distinct, each of those just once."""
    if not weights.all():
        X, weights = X[weights > 0], weights[weights > 0]
    merge_duplicates = merge_duplicates and X.shape[0] > 2000 and seems_repetitive(X)
    if merge_duplicates or not has_more_distinct_rows_than(X, k):
        firsts, groups = distinct_rows(X)
        if len(firsts) <= k or (merge_duplicates and len(firsts) < 0.7 * len(groups)):
            return X[firsts], np.bincount(groups, weights)
    return X, weights


def _one_center_for_each(
    rows: Matrix, row_weights: Array, k: int, X: Matrix, weights: Array, workers: Workers
) -> Result:
    centers = rows.toarray() if is_sparse(rows) else rows
    if len(centers) < k:
        warnings.warn(FewDistinctRowsWarning.about(len(centers), k), stacklevel=3)
    # The spare centres repeat the last one, and a tie between equals goes to the first.
    order = by_falling_size(centers, row_weights)[np.minimum(np.arange(k), len(centers) - 1)]
    found, _ = assign(X, weights, centers[order], workers)
    return Result(found.centers, found.labels, 0.0, 1, True, history=(Step(0.0, 0.0),))
