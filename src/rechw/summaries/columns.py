"""Rows along their main axes."""

import numpy as np

from rechw.result import Array
from rechw.workers import Workers, row_blocks, single_threaded_blas

_SAMPLE_ROWS = 1024


def principal_components(
    rows: Array, weights: Array, n_axes: int, rng: np.random.Generator, workers: Workers
) -> tuple[Array, float]:
    """Centred coordinates on about the main axes of a sample, and about the SSE that they lose."""
    sample = rows[rng.integers(len(rows), size=_SAMPLE_ROWS)]
    mean = sample.mean(axis=0)
    sample -= mean
    with single_threaded_blas():
        axes = sample[:n_axes].T
        for _ in range(2):
            coordinates = sample @ (axes / (np.abs(axes).max() or 1))
            axes = np.linalg.qr(sample.T @ coordinates)[0]
        blocks = row_blocks(len(rows), 1024)
        projected = np.vstack(workers.map(lambda block: rows[block] @ axes, blocks)) - mean @ axes
        lost = np.square(sample).sum() - np.square(sample @ axes).sum()
    return projected, max(0.0, float(lost)) * weights.sum() / _SAMPLE_ROWS
