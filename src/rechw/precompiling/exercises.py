"""Small jobs that between them call the kernels for the kind of input that `argv` names."""

import sys
from typing import Any

import numpy as np
from scipy import sparse

import rechw
from rechw.methods import METHODS, METRICS, SEEDINGS


def _rows(kind: str, n_rows: int, n_columns: int) -> Any:
    """Overlapping groups of small whole numbers, which every type holds."""
    rng = np.random.default_rng(0)
    groups = rng.integers(0, 40, (30, n_columns))[rng.integers(30, size=n_rows)]
    values = groups + rng.integers(1, 80, (n_rows, n_columns))
    return sparse.csr_array(values, dtype=float) if kind == "sparse" else values.astype(kind)


def _fit_and_apply(X: Any, k: int, sample_weight: Any = None, **options: Any) -> None:
    model = rechw.KMeans(k, n_jobs=1, random_state=0, **options).fit(X, None, sample_weight)
    few = X[:100]
    model.predict(few), model.transform(few), model.score(few)


def _exercise_default_method(kind: str, n_columns: int, metric: str) -> None:
    small, large = _rows(kind, 600, n_columns), _rows(kind, 40_000, n_columns)
    start = sparse.csr_array(_rows(kind, 1, n_columns)[[0] * 8], dtype=float)
    _fit_and_apply(small, 8, metric=metric, init=start)
    _fit_and_apply(small[np.arange(600) % 8], 8, metric=metric)
    _fit_and_apply(small, 8, metric=metric, trim=0.1)
    _fit_and_apply(small[:100], 8, metric=metric, trim=0.1)
    for name in SEEDINGS:
        _fit_and_apply(small, 8, metric=metric, init=name, effort="fast")
    _fit_and_apply(small, 8, metric=metric, balance=0)
    _fit_and_apply(small, 8, 1 + np.arange(600) % 5, metric=metric, balance=0.1)
    _fit_and_apply(large, 4, metric=metric, balance=0, max_iter=3)
    _fit_and_apply(large, 60, metric=metric, max_iter=3)
    _fit_and_apply(large, 600, metric=metric, max_iter=3, effort="fast", trim=0.01)
    _fit_and_apply(large[:8000], 600, metric=metric, time_limit=1)
    _fit_and_apply(large[:8000], 2000, metric=metric, effort="fast")
    if kind == "float32":  # Groups this far apart are finished in float64.
        apart = small + np.float32(1e6) * (np.arange(600) % 2 == 0)[:, None]
        _fit_and_apply(apart, 8, metric=metric)
        _fit_and_apply(apart, 8, metric=metric, balance=0)
    rechw.choose_k(small, 4, metric=metric, random_state=0)
    if kind != "sparse":
        rechw.train_ivf(large, 512, metric=metric, random_state=0)


def _exercise_the_rest(kind: str, n_columns: int) -> None:
    small, large = _rows(kind, 300, n_columns), _rows(kind, 40_000, n_columns)
    for method in METHODS:
        for X, k, options in (small, 5, {}), (large, 60, {"max_iter": 2}):
            brief = {"population_size": 2, "n_recombinations": 1, "n_generations": 1, "n_swaps": 9}
            own: dict[str, Any] = {
                name: value for name, value in (brief | options).items() if name in METHODS[method]
            }
            rechw.kmeans(X, k, method=method, random_state=0, **own)
    for name in SEEDINGS:
        fit = rechw.kmeans(small, 5, method="lloyd", init=name, random_state=0)
    rechw.metrics.silhouette(small, fit.labels)
    rechw.certify(small, fit.labels)
    rechw.kmeans(small[:, :1], 5)
    if kind != "sparse":
        rechw.kmeans_batch(large[None], 64, random_state=0)


def exercise(kind: str) -> None:
    """For one of `methods.INPUT_KINDS`."""
    is_float = kind in ("float64", "float32")
    for n_columns in (3, 24, 40, 160) if is_float else (40, 160):
        for metric in METRICS:
            _exercise_default_method(kind, n_columns, metric)
        _exercise_the_rest(kind, n_columns)


if __name__ == "__main__":
    exercise(sys.argv[1])
