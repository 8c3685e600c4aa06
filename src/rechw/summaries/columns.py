"""Rows with fewer columns. Each function also returns about how much SSE the others hold."""

import numpy as np

from rechw.blas import single_threaded_blas
from rechw.points.base import Points
from rechw.points.sparse import with_columns
from rechw.result import Array
from rechw.validation import Matrix, as_floats
from rechw.workers import Workers, row_blocks

_SAMPLE_ROWS = 1024


def principal_components(
    points: Points, n_axes: int, rng: np.random.Generator, workers: Workers
) -> tuple[Array, float]:
    """Dense rows along about the main axes of a sample, centred if the objective allows."""
    rows = points.rows
    sample = rows[rng.integers(len(rows), size=_SAMPLE_ROWS)].astype(points.precision)
    origin = sample.mean(axis=0) * points.objective.ignores_origin
    sample -= origin
    with single_threaded_blas():
        axes = sample[:n_axes].T
        for _ in range(2):
            coordinates = sample @ (axes / (np.abs(axes).max() or 1))
            axes = np.linalg.qr(sample.T @ coordinates)[0]
        blocks = row_blocks(len(rows), _SAMPLE_ROWS)
        projected = (
            np.vstack(workers.map(lambda block: as_floats(rows[block]) @ axes, blocks))
            - origin @ axes
        )
        lost = np.square(sample).sum() - np.square(sample @ axes).sum()
    return projected, max(0.0, float(lost)) * points.weights.sum() / _SAMPLE_ROWS


def shared_columns(points: Points, n_columns: int) -> tuple[Matrix, float]:
    """Sparse rows in the columns that add most to the products of different rows."""
    rows = points.rows
    if n_columns >= points.n_columns:
        return rows, 0.0
    values = np.abs(rows.data, dtype=np.float64)
    weighted = values * np.repeat(points.weights, np.diff(rows.indptr))
    sums, own, squares = (
        np.bincount(rows.indices, terms, points.n_columns)
        for terms in (weighted, weighted * weighted, weighted * values)
    )
    is_kept = np.zeros(points.n_columns, bool)
    is_kept[np.argsort(own - sums * sums, kind="stable")[:n_columns]] = True
    return with_columns(rows, is_kept), float(squares[~is_kept].sum())
