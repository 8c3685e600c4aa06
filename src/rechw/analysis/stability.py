"""Whether a cluster is found again when the rows are resampled (Hennig 2007)."""

from typing import Any

import numpy as np

from rechw.api.function import kmeans
from rechw.points.membership import cluster_members
from rechw.result import Array
from rechw.validation import Matrix, as_generator

MOST_CLUSTERS = 200
N_RESAMPLES = 12
SAMPLE_ROWS = 3000
_ROWS_PER_CLUSTER = 20
STABLE, SHIFTING = 0.85, 0.6
EXPLANATION = "Stability is how much of a cluster is found again when the rows are resampled."


def cluster_stability(
    X: Matrix,
    labels: Array,
    k: int,
    *,
    sample_weight: Array | None = None,
    random_state: Any = None,
    n_resamples: int = N_RESAMPLES,
    **options: Any,
) -> Array:
    """(K,) each cluster's mean Jaccard overlap with its best match in fits from scratch.

    Each fit gives a sample of the rows new random weights: the Bayesian bootstrap. `options` are
    those of `kmeans`. It is NaN for an empty cluster, and for all above `MOST_CLUSTERS`.
    """
    if k > MOST_CLUSTERS:
        return np.full(k, np.nan)
    rng = as_generator(random_state)
    weights = np.ones(len(labels)) if sample_weight is None else sample_weight
    rows, weights = _stratified(labels + 1, k + 1, weights / weights.max(), rng)
    X, labels = X[rows], labels[rows]
    masses = np.bincount(labels + 1, weights, k + 1)[1:]
    overlaps, n_found = np.zeros(k), max(1, int(np.count_nonzero(masses)))
    for _ in range(n_resamples):
        resampled = weights * rng.exponential(size=len(rows))
        fit = kmeans(
            X, n_found, sample_weight=resampled, random_state=rng, effort="fast", **options
        )
        shared = shared_weight(labels, fit.labels, k, weights)
        found = np.bincount(fit.labels + 1, weights, k + 1)[1:]
        overlaps += (shared / (masses[:, None] + found - shared).clip(1e-300)).max(axis=1)
    return np.where(masses > 0, (overlaps / n_resamples).clip(max=1), np.nan)


def shared_weight(labels: Array, others: Array, k: int, weights: Array | None = None) -> Array:
    """(K, K) what each cluster of one labelling shares with each of another. -1 is in none."""
    cells = (labels.astype(np.intp) + 1) * (k + 1) + others + 1
    return np.bincount(cells, weights, (k + 1) ** 2).reshape(k + 1, k + 1)[1:, 1:]


def in_words(stability: float) -> str:
    if np.isnan(stability):
        return "not measured"
    return "stable" if stability >= STABLE else "shifts" if stability >= SHIFTING else "unstable"


def _stratified(
    strata: Array, n_strata: int, weights: Array, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Some rows of every stratum, however small, and weights that make up for the others."""
    share = SAMPLE_ROWS / np.count_nonzero(weights)
    rows, masses = [], []
    for members in cluster_members(strata, n_strata):
        if len(members := members[weights[members] > 0]):
            size = min(len(members), max(_ROWS_PER_CLUSTER, round(share * len(members))))
            rows.append(rng.choice(members, size, replace=False))
            masses.append(weights[rows[-1]] * len(members) / size)
    return np.concatenate(rows), np.concatenate(masses)
