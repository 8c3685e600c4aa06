"""A fit that starts from an earlier model, and keeps its clusters."""

from dataclasses import replace
from typing import Any

import numpy as np

from rechw.analysis.stability import shared_weight
from rechw.analysis.workloads import size_options
from rechw.api.numbering import renumbered
from rechw.errors import InputError
from rechw.forks import delaying_forks
from rechw.model.model import Model
from rechw.result import Array, Result
from rechw.validation import Matrix
from rechw.workers import Workers

# Beyond this the table of shared rows is too large, and the engine's match by centres stands.
_MOST_MATCHED = 2000
# With any of these the user asks for a search, which may find quite other clusters.
_SEARCHING = {"effort", "time_limit", "n_init"}


def refit_options(model: Model, options: dict[str, Any], is_in_memory: bool) -> dict[str, Any]:
    """The engine's options: the model's objective, and a descent from its centres if possible."""
    options = {**model.objective_options, **options}
    if not size_options(options):
        options |= model.size_options
    if options["metric"] != model.metric:
        raise InputError(f"a refit takes its metric from the model, which has {model.metric}")
    if options.get("method", "kmeans") != "kmeans" or _SEARCHING & options.keys():
        return options
    if (
        is_in_memory
        and not size_options(options)
        and options["metric"] == "euclidean"
        and not options["trim"]
    ):
        return {**options, "method": "voronoi-hartigan-wong"}
    return {**options, "effort": "fast"}


def matched(
    result: Result, earlier: Model, later: Model, X: Matrix, n_jobs: int | None
) -> tuple[Result, float]:
    """The result numbered so that most rows of X keep their cluster, and the share that do."""
    k, order = len(result.centers), np.arange(len(result.centers))
    with Workers(n_jobs) as workers:
        before, after = (model.predictor.labels(X, workers) for model in (earlier, later))
    has_own_limits = any(map(np.ndim, later.size_options.values()))
    if k <= _MOST_MATCHED and not has_own_limits:
        order = _best_order(shared_weight(before, after, k))
    if (order != np.arange(k)).any():
        labels, after = result.labels, renumbered(after, order)
        is_lazy = hasattr(labels, "map_blocks")
        labels = labels.map_blocks(renumbered, order) if is_lazy else renumbered(labels, order)  # type: ignore[attr-defined]
        prices = None if result.prices is None else result.prices[order]
        result = replace(result, centers=result.centers[order], labels=labels, prices=prices)
    return result, float(np.mean(before == after))


def _best_order(shared: Array) -> Array:
    if (shared.diagonal() == shared.max(axis=1)).all():
        return np.arange(len(shared))
    with delaying_forks():
        from scipy.optimize import linear_sum_assignment

    return linear_sum_assignment(shared, maximize=True)[1]
