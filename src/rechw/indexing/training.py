"""Cells of even size, as an index is judged by the rows that it scans and not by its SSE."""

import warnings
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from rechw.api.finishing import one_center_for_each
from rechw.assign import Assigner
from rechw.errors import FewDistinctRowsWarning, InputError
from rechw.indexing.tuning import tuned
from rechw.kernels.partition import Partition
from rechw.kernels.trials import reshape
from rechw.limits import require_memory
from rechw.local.stopping import Stopping
from rechw.methods import EFFORTS, METRICS
from rechw.objective import BY_METRIC
from rechw.points.dense import DensePoints
from rechw.points.magnitudes import magnitude
from rechw.points.membership import cluster_order
from rechw.points.reduction import Reduction
from rechw.result import Array
from rechw.search.descent import descend_all
from rechw.search.dividing import Division, rough_clusters
from rechw.search.operators import searchable
from rechw.search.task import Task
from rechw.seeding.random_rows import random_rows
from rechw.validation import Matrix, as_choice, as_cluster_count, as_generator, as_matrix, is_sparse
from rechw.workers import Workers, row_blocks

# By effort: the rows to train on for each centre, and the share of the cost that a sweep must gain.
_SETTINGS = {"fast": (256, 1e-3), "normal": (512, 2e-4), "high": (1024, 2e-5)}
# The descent within one part only prepares that over all rows.
_PART_TOLERANCE = 5e-3
# A cell's spread is taken from this many of its rows. Below this share of the widest, it is 0.
_SPREAD_ROWS, _LEAST_SPREAD = 6, 1e-14


def train_ivf(
    X: Any,
    k: int,
    *,
    metric: str = "euclidean",
    effort: str = "fast",
    n_jobs: int | None = None,
    random_state: Any = None,
) -> Array:
    """(K, D) float32 centres that let a vector index reach a recall by scanning few rows.

    They are not the centres of lowest SSE, nor exactly the means of their cells.

    Args:
        X: (N, D) dense vectors. A memory map is read in place, or only in a sample.
        k: The number of cells.
        metric: "euclidean", or "cosine" for unit centres and an index by inner products.
        effort: "fast", "normal" or "high": more rows to train on, and more sweeps.
        n_jobs: The number of threads; all cores by default. It does not change the result.
        random_state: A seed or a NumPy generator.

    Raises:
        InputError: If the data or an option cannot be used, or the work cannot fit in memory.
    """
    objective = BY_METRIC[as_choice(metric, "metric", METRICS)]()
    rows_per_center, tolerance = _SETTINGS[as_choice(effort, "effort", EFFORTS)]
    rng = as_generator(random_state)
    rows = _training_rows(X, k, rows_per_center, rng, n_jobs)
    k = as_cluster_count(k, len(rows))
    require_memory(60 * len(rows) + 32 * k * rows.shape[1], f"Training {k:,} centres")
    with Workers(n_jobs) as workers:
        rows, weights, _ = objective.counted(rows, np.broadcast_to(1.0, len(rows)), workers)
        reduction = Reduction(rows, weights, objective, k, merge_duplicates=False)
        frame = reduction.frame
        if (n_distinct := frame.points.n_rows) <= k:
            if n_distinct < k:
                warnings.warn(FewDistinctRowsWarning.about(n_distinct, k), stacklevel=2)
            centers = one_center_for_each(frame, k).centers
        else:
            task = Task(frame.points, k, rng, workers)
            centers = frame.outward(tuned(task, *_even_cells(task, tolerance)))
    centers = reduction.outward(centers)
    if magnitude(centers) > float(np.finfo(np.float32).max):
        raise InputError("X has values too large for float32 centres; scale it first")
    return centers.astype(np.float32, copy=False)


def _training_rows(
    X: Any, k: int, rows_per_center: int, rng: np.random.Generator, n_jobs: int | None
) -> Matrix:
    """X, or a uniform sample if that is at most half of it."""
    if is_sparse(X):
        raise InputError("train_ivf needs dense vectors; use KMeans for a sparse matrix")
    if isinstance(X, np.ndarray) and X.ndim == 2:
        size = rows_per_center * max(32, as_cluster_count(k, len(X) or k))
        if 2 * size <= len(X):
            # If the sample has a bad value, the check of X below names its true row.
            with suppress(InputError):
                chosen = np.sort(rng.choice(len(X), size, replace=False))
                return as_matrix(X[chosen], n_jobs=n_jobs, compact=True)
    return as_matrix(X, n_jobs=n_jobs, compact=True)


def _even_cells(task: Task, tolerance: float) -> tuple[Array, Array]:
    """(K, D) centres, and the (K,) mean cost of each cell's rows."""
    labels, means, _ = rough_clusters(task, _BY_SIZE)
    task = _with_even_costs(task, labels, means)
    del means
    part = searchable(task, labels, task.k)
    descend_all(task, part, Stopping(tol=tolerance))
    task.points.measure(part, task.workers)
    clusters = part.clusters[: task.k]
    centers = task.points.objective.centers(part.engine.centers[: task.k].copy())
    return centers, clusters["cost"] / clusters["mass"]


def _from_random_rows(task: Task) -> Partition:
    """Random rows lie as densely as the data."""
    seeds = random_rows(task.points, task.k, task.rng, task.workers)
    labels = Assigner(seeds).labels(task.points.rows, task.workers)
    part = searchable(_with_even_costs(task, labels, seeds), labels, task.k)
    reshape(part, task.k, task.k, 0, _PART_TOLERANCE, 0.0)
    return part


def _with_even_costs(task: Task, labels: Array, centers: Array) -> Task:
    """The task with each row's weight divided by the spread of its cell.

    A wide cell then costs no more than a tight one of its size, so a descent has no reason to take
    centres from where the rows are dense.
    """
    points, sizes = task.points, np.bincount(labels, minlength=len(centers))
    order, firsts = cluster_order(labels, len(centers)), np.cumsum(sizes) - sizes
    spreads = np.zeros(len(centers))
    for block in row_blocks(len(centers), 2**18 // (_SPREAD_ROWS * points.n_columns)):
        steps = sizes[block, None] * np.arange(_SPREAD_ROWS) // _SPREAD_ROWS
        rows = points.rows[order.take(firsts[block, None] + steps, mode="clip")]
        offsets = rows - centers[block, None]
        spreads[block] = np.einsum("ijk,ijk->i", offsets, offsets)
    # A cell of one row, or of copies of one, says nothing about the density around it.
    spreads[spreads <= _LEAST_SPREAD * spreads.max()] = spreads.max() or 1
    weights = points.weights * (spreads.min() / spreads)[labels]
    return replace(task, points=DensePoints(points.rows, weights, points.objective))


_BY_SIZE = Division(_from_random_rows, _from_random_rows, by_size=True)
