"""`rechw.kmeans_batch`: many problems of one shape, side by side."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from rechw.api.finishing import finish, one_center_for_each
from rechw.api.numbering import by_falling_size, renumbered
from rechw.api.predicting import Predictor
from rechw.blas import single_threaded_blas
from rechw.errors import FewDistinctRowsWarning, InputError, NotNumericError
from rechw.limits import require_memory
from rechw.local import LocalSearch
from rechw.methods import EFFORTS
from rechw.objective import SSE
from rechw.points.reduction import Reduction
from rechw.result import Array
from rechw.search.quick import solve_quickly
from rechw.search.solve import solve
from rechw.search.task import Task
from rechw.validation import (
    as_choice,
    as_cluster_count,
    as_generator,
    as_matrix,
    as_weights,
    is_sparse,
)
from rechw.workers import Workers, row_blocks, thread_count

# Below this many rows, a problem is mostly Python, for which threads would only queue.
_LEAST_ROWS_FOR_THREADS = 1000
# The problems are shared out in about this many tasks.
_N_TASKS = 1024


@dataclass(frozen=True, eq=False)
class BatchResult:
    """B clusterings, each of N rows of D columns into K clusters.

    Attributes:
        centers: (B, K, D); float32 for float32 data, otherwise float64.
        labels: (B, N) the nearest centre of each row.
        inertia: (B,) the weighted sum of squared distances (SSE).
    """

    centers: Array
    labels: Array
    inertia: Array


def kmeans_batch(
    X: Any,
    k: int,
    *,
    sample_weight: Any = None,
    effort: str = "fast",
    n_jobs: int | None = None,
    random_state: Any = None,
) -> BatchResult:
    """Cluster each of the B tables in X into k clusters. Tables of one column are solved exactly.

    Args:
        X: (B, N, D) numbers. It may be a strided view or a memory map, and is not copied whole.
        k: The number of clusters in each problem.
        sample_weight: (B, N) weights, or (N,) for all problems alike.
        effort: "fast", "normal" or "high".
        n_jobs: The number of threads; all cores by default. It does not change the result.
        random_state: A seed or a NumPy generator.

    Raises:
        InputError: If the data or an option cannot be used, or the work cannot fit in memory.
    """
    problems = _Problems(X, sample_weight)
    n_problems, n_rows, n_columns = problems.X.shape
    dtype = problems.checked(0)[0].dtype
    k, effort = as_cluster_count(k, n_rows), as_choice(effort, "effort", EFFORTS)
    n_threads = thread_count(n_jobs)
    if n_rows < _LEAST_ROWS_FOR_THREADS and (effort == "fast" or n_columns == 1):
        n_threads = 1
    require_memory(
        n_problems * (4 * n_rows + k * n_columns * dtype.itemsize)
        + min(n_threads, n_problems) * (n_rows * (100 + 8 * n_columns) + 64 * k * n_columns),
        f"Finding {k:,} clusters in each of {n_problems:,} x {n_rows:,} x {n_columns:,} values",
    )
    seeds: Array = as_generator(random_state).integers(2**63, size=(n_problems,))
    centers = np.empty((n_problems, k, n_columns), dtype)
    labels, inertia = np.empty((n_problems, n_rows), np.int32), np.empty(n_problems)
    n_distinct = np.empty(n_problems, np.int64)

    def fit_block(block: slice) -> None:
        for number in range(block.start, block.stop):
            workers.checkpoint()
            rng = np.random.default_rng(seeds[number])
            found = _fit(*problems.checked(number), k, effort, rng, workers)
            centers[number], labels[number], inertia[number], n_distinct[number] = found

    try:
        with Workers(n_threads) as workers, single_threaded_blas():
            workers.map(fit_block, row_blocks(n_problems, n_problems // _N_TASKS))
    except InputError:
        for number in range(n_problems):  # Name the first, whichever a thread came upon.
            problems.checked(number)
        raise
    if len(short := np.flatnonzero(n_distinct < k)):
        first = FewDistinctRowsWarning.about(n_distinct[short[0]], k)
        where = f"in problem {short[0]}; {len(short)} of {n_problems} problems have too few"
        warnings.warn(f"{first} ({where})", FewDistinctRowsWarning, stacklevel=2)
    return BatchResult(centers, labels, inertia)


class _Problems:
    """The caller's tables and weights. Only their shapes are checked until one is asked for."""

    def __init__(self, X: Any, sample_weight: Any) -> None:
        if is_sparse(X):
            raise InputError("kmeans_batch needs a dense X; call kmeans for each sparse table")
        self.X = _as_array(X, "X")
        if self.X.ndim != 3 or not len(self.X):
            raise InputError(
                "X must have the shape (problems, rows, columns), with at least one problem; got "
                f"{self.X.shape}. To cluster the values in each row of a table, pass X[:, :, None]"
            )
        self._weights = None if sample_weight is None else _as_array(sample_weight, "sample_weight")
        if self._weights is not None and self._weights.ndim:
            shape = self.X.shape[:2]
            if self._weights.shape not in (shape, shape[1:]):
                raise InputError(
                    f"sample_weight must have the shape {shape} or {shape[1:]}; "
                    f"got {self._weights.shape}"
                )

    def checked(self, number: int) -> tuple[Array, Array]:
        """One problem's rows and weights."""
        weights = self._weights
        weights = weights[number] if weights is not None and weights.ndim == 2 else weights
        try:
            return as_matrix(self.X[number]), as_weights(weights, self.X.shape[1])
        except InputError as error:
            raise type(error)(f"problem {number}: {error}") from None


def _as_array(values: Any, name: str) -> Array:
    try:
        return values if np.ma.isMaskedArray(values) else np.asarray(values)
    except (TypeError, ValueError) as error:
        raise NotNumericError(f"{name} must have one shape for all problems: {error}") from None


def _fit(
    X: Array, weights: Array, k: int, effort: str, rng: np.random.Generator, workers: Workers
) -> tuple[Array, Array, float, int]:
    """One problem's centres, labels and SSE, and its distinct rows if they are fewer than k."""
    reduction = Reduction(X, weights, SSE, k)
    frame, n_distinct = reduction.frame, len(reduction.frame.rows)
    if n_distinct <= k:
        found = one_center_for_each(frame, k)
    else:
        task = Task(frame.points, k, rng, workers)
        solution = solve_quickly(task) if effort == "fast" else solve(task, effort).best
        found, _ = finish(frame, solution, LocalSearch(), workers)
    order = by_falling_size(found.centers, np.bincount(found.labels, frame.weights, k))
    centers, inertia = reduction.outward(found.centers[order]), reduction.outward_cost(found.cost)
    if not weights.all():
        return centers, Predictor(centers, SSE, np.inf).labels(X, workers), inertia, n_distinct
    labels = renumbered(found.labels, order)
    labels = labels if reduction.places is None else labels[reduction.places]
    return centers, labels, inertia, n_distinct
