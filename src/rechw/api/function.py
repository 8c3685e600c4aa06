"""`rechw.kmeans`: every method behind one plain function."""

import time
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from rechw._numba import search_clock
from rechw.api.finishing import finish, one_center_for_each, widen_if_coarse
from rechw.api.limited import finish_within, refined_if_tight
from rechw.api.numbering import by_falling_size, like, renumbered
from rechw.api.options import checked_options, objective_of, run_method
from rechw.api.predicting import Predictor
from rechw.errors import FewDistinctRowsWarning, InputError
from rechw.limits import require_memory
from rechw.local.solution import Solution
from rechw.methods import LOCAL_SEARCHES, SIZE_OPTIONS
from rechw.points.reduction import Reduction
from rechw.result import Result, Run, Step
from rechw.search.task import Outcome, Task
from rechw.sizes import size_limits
from rechw.validation import as_cluster_count, as_generator, as_matrix, as_weights, result_dtype
from rechw.workers import Workers

MAX_CLUSTERS = 1_000_000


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
        **options: The method's options. For the default method these are `metric`
            ("euclidean" or "cosine"), `trim` (a share of the weight), `min_size`, `max_size`
            and `balance` (limits on each cluster's rows or total weight), `effort` ("fast",
            "normal" or "high"), `time_limit` (seconds), `init`, `n_init`, `max_iter` and `tol`.

    Raises:
        InputError: If the data or an option cannot be used, or the work cannot fit in memory.
    """
    started, search_started = time.perf_counter(), search_clock()
    X = as_matrix(X, n_jobs=n_jobs, compact=method == "kmeans")
    weights = as_weights(sample_weight, X.shape[0])
    k = as_cluster_count(k, X.shape[0])
    if k > MAX_CLUSTERS:
        raise InputError(f"{k:,} clusters are more than the limit of {MAX_CLUSTERS:,}")
    options = checked_options(method, options, k, X.shape[1])
    objective, rng = objective_of(options), as_generator(random_state)
    limits = size_limits(weights, k, *map(options.get, SIZE_OPTIONS))
    n_used_columns = min(X.shape[1], X.size)
    require_memory(
        (300 if limits else 100) * X.shape[0] + (k + 16) * (8 * X.shape[1] + 56 * n_used_columns),
        f"Finding {k:,} clusters in {X.shape[0]:,} x {X.shape[1]:,} values",
    )
    history: list[Step] = []

    def report(done: float, cost: float) -> None:
        step = Step(time.perf_counter() - started, reduction.outward_cost(cost))
        if not history or step.inertia != history[-1].inertia:
            history.append(step)
        if progress:
            progress(done, step.inertia)

    with Workers(n_jobs) as workers:
        rows, counted, _ = objective.counted(X, weights, workers)
        if limits and (has_no_direction := counted != weights).any():
            raise InputError(
                f"row {has_no_direction.argmax()} is all zeros, and has no direction; "
                "with size limits, leave such rows out or give them a weight of 0"
            )
        start = options["init"] if isinstance(options["init"], np.ndarray) else None
        reduction = Reduction(rows, counted, objective, k, start, method == "kmeans", bool(limits))
        frame, n_distinct = reduction.frame, reduction.frame.rows.shape[0]
        if start is not None:
            start = reduction.inward(start)
            options["init"] = frame.inward(start)

        if limits:
            task = Task(
                frame.points, k, rng, workers, report, limits=reduction.inward_limits(limits)
            )
            outcome, local_search = run_method(task, method, options, search_started, frame.origin)
            best = refined_if_tight(frame, task, outcome.best, local_search.stopping)
            outcome = outcome._replace(best=best)
            widen_if_coarse(frame, best, workers)
            found, converged = finish_within(frame, best, workers), best.converged
        elif n_distinct <= k:
            if n_distinct < k:
                warnings.warn(FewDistinctRowsWarning.about(n_distinct, k), stacklevel=2)
            found, converged = one_center_for_each(frame, k), True
            outcome = Outcome(Solution(0.0, found.centers, found.labels, 1, True))
        else:
            task = Task(frame.points, k, rng, workers, report)
            outcome, local_search = run_method(task, method, options, search_started, frame.origin)
            widen_if_coarse(frame, outcome.best, workers)
            found, converged = finish(frame, outcome.best, local_search, workers)

        masses = np.bincount(found.labels + 1, frame.weights, k + 1)[1:]
        if limits and not limits.are_alike:
            order = np.arange(k)
        elif start is None or n_distinct < k:
            order = by_falling_size(found.centers, masses)
        elif method in LOCAL_SEARCHES and n_distinct > k:
            order = np.arange(k)
        else:
            order = like(start, found.centers.astype(np.float64), workers)
        dtype = np.promote_types(result_dtype(X), frame.center_dtype)
        centers = reduction.outward(found.centers[order]).astype(dtype, copy=False)
        labels = renumbered(found.labels, order)
        labels = labels if reduction.places is None else labels[reduction.places]
        inertia, cutoff = reduction.outward_cost(found.cost), reduction.outward_distance(found.cut)
        prices = outcome.best.prices
        prices = None if prices is None else reduction.outward_prices(prices[order])
        if limits:
            limits.require_met(np.bincount(labels, weights[weights > 0], k))
        if (is_left_out := counted == 0).any():
            predictor, others = Predictor(centers, objective, cutoff, prices), X[is_left_out]
            labels, own_labels = np.empty(len(weights), np.int32), labels
            labels[~is_left_out] = own_labels
            labels[is_left_out] = predictor.labels(others, workers)
            inertia += predictor.cost(others, weights[is_left_out], workers)

    if progress:
        progress(1.0, inertia)
    return Result(
        centers,
        labels,
        inertia,
        outcome.best.n_iter,
        converged,
        history=(*history, Step(time.perf_counter() - started, inertia)),
        runs=tuple(
            Run(
                reduction.outward_cost(run.cost),
                reduction.outward(frame.outward(run.centers)),
                run.n_iter,
            )
            for run in outcome.runs
        ),
        cutoff=cutoff,
        prices=prices,
        masses=reduction.outward_weights(masses[order]),
        route=outcome.route,
        longest_chain=workers.longest_chain,
        n_searches=outcome.n_searches,
        n_agreeing=outcome.n_agreeing,
    )
