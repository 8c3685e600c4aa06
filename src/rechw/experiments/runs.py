"""One run: a method on a data set with a seed, timed and scored."""

import time
from contextlib import nullcontext
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from rechw import metrics
from rechw._numba import timing_preparation
from rechw.errors import InputError
from rechw.experiments.dataset import Dataset
from rechw.experiments.entrants import AnyMethod
from rechw.experiments.external import ExternalMethod
from rechw.metrics.labels import as_labels
from rechw.result import Array
from rechw.workers import thread_count

# Raise it when a record's fields or their meaning change, so that stored runs are done again.
RECORD_FORMAT = 2

AGREEMENT_INDICES = {
    "acc": metrics.accuracy,
    "nmi": metrics.nmi,
    "f_score": metrics.f_score,
    "ari": metrics.ari,
}


def timed_fit(method: AnyMethod, data: Dataset, seed: int, n_jobs: int | None) -> tuple[Any, float]:
    """What `method.fit` returns, and its seconds.

    A fit that spent over 1% of its time on compiling or loading Numba kernels is done again.
    """
    is_external = isinstance(method, ExternalMethod)
    for _ in range(3):  # Bounded, since another thread of a Dask worker may be the one compiling.
        given = data.with_own_rows() if is_external else data
        compiling: list[float] = []
        with (
            threadpool_limits(thread_count(n_jobs)) if is_external and n_jobs else nullcontext(),
            timing_preparation(compiling.append),
        ):
            start = time.perf_counter()
            result = method.fit(given, seed, n_jobs)
            seconds = time.perf_counter() - start
        if sum(compiling) <= 0.01 * seconds:
            break
    return result, seconds


def record_run(method: AnyMethod, seed: int, n_jobs: int | None, data: Dataset) -> dict[str, Any]:
    """The measured fields of one run's record. Those that need the truth are None without it.

    The SSE and the indices come from the labels alone, so that every method is judged alike.
    """
    result, seconds = timed_fit(method, data, seed, n_jobs)
    labels = _cluster_of_every_row(result.labels, data)
    n_clusters = int(labels.max()) + 1
    if n_clusters > data.k:
        raise InputError(
            f"the method gave {n_clusters:,} clusters with seed {seed}, but K is {data.k}; "
            "more clusters would lower its SSE unfairly"
        )
    sse = metrics.sse(data.X, labels, sample_weight=data.weights)
    if not np.isfinite(sse):
        raise InputError("the SSE is too large for float64; scale the data first")
    return {
        "n_clusters": n_clusters,
        "sse": sse,
        "n_iter": None if result.n_iter is None else int(result.n_iter),
        "converged": None if result.converged is None else bool(result.converged),
        "seconds": seconds,
        "ci": data.centroid_index(data.means(labels), labels),
        **{name: data.agreement(index, labels) for name, index in AGREEMENT_INDICES.items()},
    }


def _cluster_of_every_row(labels: Array, data: Dataset) -> Array:
    """(N,) cluster numbers without gaps. A row labelled -1 joins the nearest cluster mean.

    Otherwise a method could lower its SSE by calling its worst rows outliers.
    """
    numbers, names = as_labels(labels, data.X.shape[0], "the method's result")
    if names[0] != -1:
        return numbers
    if len(names) == 1:
        raise InputError("the method labelled every row as an outlier (-1)")
    numbers = numbers - 1
    return np.where(numbers < 0, data.assign(data.means(numbers)), numbers)
