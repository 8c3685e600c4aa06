"""The silhouette, exact or from a stratified sample, and choosing among runs by it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from rechw.errors import InputError
from rechw.forks import delaying_forks
from rechw.metrics.labelled_rows import as_centers
from rechw.metrics.labels import as_labels
from rechw.points.membership import cluster_order
from rechw.result import Array, Result, Run
from rechw.validation import as_count, as_generator, as_matrix
from rechw.workers import Workers

# A sampled row is compared with this many rows of each cluster, or all that it has. With fewer, b
# is the smallest of many noisy means, and so is too low.
_LEAST_COMPARED = 100


@dataclass(frozen=True, eq=False)
class Silhouettes:
    """The silhouettes of all rows, or of a sample of S rows.

    Attributes:
        rows: (S,) ascending row numbers.
        values: (S,) from -1 to 1. A row alone in its cluster has 0; with one cluster all are NaN.
        weights: (S,) how many rows of its cluster each stands for.
    """

    rows: Array
    values: Array
    weights: Array

    @property
    def mean(self) -> float:
        """The silhouette of the whole clustering."""
        return float(np.average(self.values, weights=self.weights))


class Choice(NamedTuple):
    """The run with the highest silhouette.

    Attributes:
        run: Its index among the R runs.
        centers: Its (K, D) centres.
        labels: (N,) the nearest of those centres to each row.
        inertia: Its SSE.
        silhouettes: (R,) the mean silhouette of every run.
    """

    run: int
    centers: Array
    labels: Array
    inertia: float
    silhouettes: Array


def silhouette(
    X: Any,
    labels: Any,
    *,
    sample_size: int | None = None,
    random_state: Any = 0,
    n_jobs: int | None = None,
) -> float:
    """The mean silhouette, from -1 to 1; NaN for one cluster. See `silhouette_rows`."""
    return silhouette_rows(
        X, labels, sample_size=sample_size, random_state=random_state, n_jobs=n_jobs
    ).mean


def silhouette_rows(
    X: Any,
    labels: Any,
    *,
    sample_size: int | None = None,
    random_state: Any = 0,
    n_jobs: int | None = None,
) -> Silhouettes:
    """The silhouette of each row, (b - a) / max(a, b).

    Here a is the row's mean distance to its own cluster, and b that to the nearest other cluster.

    Args:
        X: (N, D) dense or sparse.
        labels: (N,) any labels.
        sample_size: None, or at least N, is exact and takes up to O(N²·D) time. Otherwise about
            this many rows are drawn, some from every cluster. They are compared with each other,
            and with further rows of any cluster that has under 100 among them.
        random_state: Seeds the sample.
        n_jobs: Threads. The result does not depend on them.
    """
    with delaying_forks():
        from rechw.metrics.pairwise import mean_distances

    X = as_matrix(X)
    codes = as_labels(labels, X.shape[0]).codes
    sizes = counts = compared = np.bincount(codes)
    rows = cluster_order(codes, len(sizes))
    if sample_size is not None and as_count(sample_size, "sample_size") < len(codes):
        counts = _stratified(sizes, sample_size)
        compared = np.minimum(sizes, counts.clip(_LEAST_COMPARED))
        rows = _drawn(rows, sizes, compared, as_generator(random_state))
    measured = np.arange(len(rows)) < (np.cumsum(compared) - compared + counts).repeat(compared)
    values = np.full(counts.sum(), np.nan)
    if len(sizes) > 1:
        with Workers(n_jobs) as workers:
            own, other = mean_distances(X, rows, compared, measured, workers)
        larger = np.maximum(own, other)
        defined = (larger > 0) & (counts > 1).repeat(counts)
        values = np.divide(other - own, larger, out=np.zeros(len(own)), where=defined)
    rows = rows[measured]
    order = np.argsort(rows)
    return Silhouettes(rows[order], values[order], (sizes / counts).repeat(counts)[order])


def _stratified(sizes: Array, sample_size: int) -> Array:
    """(K,) how many rows of a sample come from each cluster.

    Half of it is shared out by size and half equally, so that small clusters are measured too.
    """
    shares = (sizes / sizes.sum() + 1 / len(sizes)) / 2
    return np.minimum(sizes, np.ceil(sample_size * shares).clip(2).astype(np.intp))


def _drawn(rows: Array, sizes: Array, counts: Array, rng: np.random.Generator) -> Array:
    """`counts` of each cluster's `rows`, in random order. Both lists go cluster by cluster."""
    clusters = zip(np.split(rows, np.cumsum(sizes)[:-1]), counts, strict=True)
    drawn = [rng.choice(members, count, replace=False) for members, count in clusters]
    return np.concatenate(drawn)


def choose_by_silhouette(
    X: Any,
    result: Result | Sequence[Run],
    *,
    sample_size: int | None = None,
    random_state: Any = 0,
    n_jobs: int | None = None,
) -> Choice:
    """The run of `result`, a fit of X, with the highest silhouette. Ties go to the lower SSE.

    `result` may also be a sequence of runs, such as an estimator's `runs_`.
    """
    with delaying_forks():
        from rechw.assign import Assigner

    X, runs = as_matrix(X), result.runs if isinstance(result, Result) else result
    if not runs:
        raise InputError(
            "this result kept no runs to choose from; fit with method 'rec-hw', or with a local "
            "search and n_init above 1"
        )
    seed = int(as_generator(random_state).integers(2**31))
    known: dict[bytes, float] = {}
    scores = np.empty(len(runs))
    with Workers(n_jobs) as workers:
        for index, run in enumerate(runs):
            centers = as_centers(run.centers, "each run's centers", X.shape[1])
            # Most runs find the same centres in another order, and are scored once.
            centers = centers[np.lexsort(centers.T)]
            if (key := centers.tobytes()) not in known:
                labels = Assigner(centers).labels(X, workers)
                known[key] = silhouette(
                    X, labels, sample_size=sample_size, random_state=seed, n_jobs=n_jobs
                )
            scores[index] = known[key]
        best = int(np.lexsort((np.array([run.inertia for run in runs]), -scores))[0])
        run = runs[best]
        return Choice(
            best, run.centers, Assigner(run.centers).labels(X, workers), run.inertia, scores
        )
