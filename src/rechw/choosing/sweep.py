"""Solutions for a range of K, each started from the one beside it."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from rechw.api.function import kmeans
from rechw.errors import FewDistinctRowsWarning
from rechw.points.nearest import nearest
from rechw.points.summary import summarize
from rechw.result import Array, Result
from rechw.seeding.pnn import merge
from rechw.validation import Matrix, is_sparse
from rechw.workers import Workers

_ROWS_PER_CLUSTER = 100
_FEWEST_ROWS = 10_000
# On a single cloud, centres creep on for dozens of sweeps that change no score.
_TOLERANCE = 1e-4


def descend(
    X: Matrix,
    weights: Array,
    ks: range,
    rng: np.random.Generator,
    n_jobs: int | None,
    progress: Callable[[float], None],
) -> list[Array]:
    """Centres for each K, up to the number of distinct rows.

    It searches once, at the largest K, and then merges the cheapest pair and refines, again and
    again. Going down misses no group, where adding centres one by one gets stuck.
    """
    size = max(_FEWEST_ROWS, _ROWS_PER_CLUSTER * ks[-1])
    if X.shape[0] > 2 * size:
        X, weights = summarize(X, weights, size, rng)
    common: dict[str, Any] = {"sample_weight": weights, "n_jobs": n_jobs, "random_state": rng}
    with warnings.catch_warnings(action="ignore", category=FewDistinctRowsWarning):
        fit = kmeans(X, min(ks[-1], X.shape[0]), effort="fast", **common)
    solutions = []
    while True:
        masses = np.bincount(fit.labels, weights, len(fit.centers))
        centers, masses = fit.centers[masses > 0], masses[masses > 0]
        solutions.append(centers)
        progress(len(solutions) / len(ks))
        if len(centers) <= ks[0]:
            return solutions[::-1]
        start, _ = merge(centers.astype(np.float64), masses, len(centers) - 1)
        fit = _refined(X, start, tol=_TOLERANCE, **common)


def with_one_more(X: Matrix, weights: Array, centers: Array, workers: Workers) -> Array:
    """One more centre than `centers`, and a lower SSE."""
    costliest = X[[np.argmax(weights * nearest(X, centers, workers)[1])]]
    start = np.vstack([centers, costliest.toarray() if is_sparse(X) else costliest])
    options = {"sample_weight": weights, "n_jobs": workers.n_threads, "random_state": 0}
    return _refined(X, start, max_iter=5, **options).centers


def _refined(X: Matrix, start: Array, **options: Any) -> Result:
    return kmeans(
        X, len(start), method="hartigan-wong", quick_transfer=False, init=start, **options
    )
