"""The indices as curves over K, and their peaks."""

from collections.abc import Callable

import numpy as np

from rechw.assign import Assigner
from rechw.choosing.solutions import with_one_more
from rechw.metrics import silhouette
from rechw.points.base import Points
from rechw.result import Array
from rechw.workers import Workers

SILHOUETTE_ROWS = 1000


def cost_and_silhouette(
    points: Points,
    solutions: list[Array],
    rng: np.random.Generator,
    workers: Workers,
    progress: Callable[[float], None],
) -> tuple[Array, Array]:
    """The cost on all rows and the sampled silhouette of each of `solutions`, centres by rising K.

    A solution that costs more than the one before is replaced in the list, so the cost never rises.
    """
    X, weights = points.rows, points.weights
    sse, silhouettes = np.empty((2, len(solutions)))
    # One sample serves every K, so that its noise makes no false peaks.
    sample = rng.choice(X.shape[0], min(X.shape[0], SILHOUETTE_ROWS), replace=False)
    for i in range(len(solutions)):
        labels, distances = Assigner(solutions[i]).nearest(X, workers)
        if i and (weights * distances).sum() > sse[i - 1]:
            solutions[i] = with_one_more(points, solutions[i - 1], workers)
            labels, distances = Assigner(solutions[i]).nearest(X, workers)
        sse[i] = (weights * distances).sum()
        rare = np.flatnonzero(np.bincount(labels[sample], minlength=len(solutions[i])) < 2)
        rows = np.unique(np.concatenate([sample, *(np.flatnonzero(labels == j)[:2] for j in rare)]))
        silhouettes[i] = silhouette(X[rows], labels[rows], n_jobs=workers.n_threads)
        progress((i + 1) / len(solutions))
    return sse, silhouettes


def bends(sse: Array) -> Array:
    """The fall of the log of the SSE on reaching each K, over the largest of the next three."""
    ratios = np.full(len(sse), np.nan)
    with np.errstate(divide="ignore", invalid="ignore"):
        falls = -np.diff(np.log(sse))
        for i in range(1, len(falls)):
            ratios[i] = falls[i - 1] / falls[i : i + 3].max()
    return ratios


def peaks(ks: Array, values: Array) -> list[int]:
    """The K of each local maximum, the highest first."""
    padded = np.r_[-np.inf, np.where(np.isnan(values), -np.inf, values), -np.inf]
    is_peak = (padded[1:-1] > padded[:-2]) & (padded[1:-1] >= padded[2:])
    return ks[is_peak][np.argsort(-values[is_peak], kind="stable")].tolist()
