"""Clustering rows that arrive in batches: what `partial_fit` keeps from one call to the next.

A batch only enters a summary, which is searched when the centres are asked for. From then on the
centres follow each batch by running means, until the stream has changed enough for a new search.
"""

from typing import Any, NamedTuple

import numpy as np

from rechw._numba import search_clock
from rechw.api.numbering import by_falling_size, like
from rechw.api.options import checked_options, objective_of, require_plain
from rechw.api.summarized import search_summary
from rechw.assign import Assigner
from rechw.errors import InputError
from rechw.limits import require_memory
from rechw.local.stopping import Stopping
from rechw.points.magnitudes import checked_squaring_scale
from rechw.points.sums import cluster_means
from rechw.result import Array
from rechw.summaries.summary import Summary, summary_size
from rechw.validation import Matrix, is_sparse, result_dtype
from rechw.workers import Workers

_SUMMARY_BYTES = 2**28
# A summary's weights only estimate the total, and must not overflow either.
_MOST_WEIGHT = 1e300
# Converging on a summary would only fit its noise.
_TOLERANCE = 3e-4
# A new search is due when the weight has grown by this factor,
_MOST_GROWTH = 2
# or later rows have cost more than their like did, by this share of the whole cost,
_MOST_EXCESS = 0.005
# or this share of the weight has shifted between the clusters.
_MOST_SHIFT = 0.03


class _Clusters(NamedTuple):
    """The clusters as they stand, and as the last search left them."""

    centers: Array
    means: Array
    masses: Array
    cost: float
    searched_masses: Array
    searched_cost: float

    @property
    def are_outdated(self) -> bool:
        growth = self.masses.sum() / self.searched_masses.sum()
        shift = np.abs(self.masses - growth * self.searched_masses).sum() / 2
        is_costlier = not self.cost <= growth * self.searched_cost * (1 + _MOST_EXCESS)
        return growth > _MOST_GROWTH or is_costlier or shift > _MOST_SHIFT * self.masses.sum()


class Stream:
    """For k clusters of rows like those of `first`, with the options of `KMeans`.

    Attributes:
        batch: The last rows and weights that were added.
    """

    def __init__(
        self, first: Matrix, k: int, options: dict[str, Any], rng: np.random.Generator
    ) -> None:
        self.k, self.n_columns = k, first.shape[1]
        self._options = checked_options("kmeans", options, k, self.n_columns)
        require_plain(self._options, "partial_fit")
        self.metric = self._options["metric"]
        self.objective, self._dtype = objective_of(self._options), result_dtype(first)
        row_bytes = 12 * first.nnz // first.shape[0] if is_sparse(first) else first[0].nbytes
        size = summary_size(k, self._options["effort"], _SUMMARY_BYTES // (row_bytes + 8))
        require_memory(
            6 * size * (row_bytes + 32) + 64 * k * self.n_columns, f"A summary for {k:,} clusters"
        )
        self._seed = int(rng.integers(2**63))
        self._summary = Summary(self.objective, size, np.random.default_rng(self._seed))
        self._n_rows, self._total_weight = 0, 0.0
        self._clusters: _Clusters | None = None
        self._is_search_due = True

    def add_start(self, masses: Array, workers: Workers) -> None:
        """Let the centres in `init` stand for earlier rows of these (k,) total weights."""
        centers = self._options["init"].astype(self._dtype)
        self._summary.add(centers[masses > 0], masses[masses > 0], workers)

    def go_on_from(self, centers: Any) -> None:
        """If these are not the centres that it last gave, start the next search from them."""
        if self._clusters and np.array_equal(centers, self._clusters.centers):
            return
        options = {**self._options, "init": centers}
        self._options = checked_options("kmeans", options, self.k, self.n_columns)
        self._clusters = None

    def add(self, X: Matrix, weights: Array, workers: Workers) -> None:
        """Take in a batch, which the caller may change afterwards."""
        X, weights = X.copy(), weights.copy()
        rows, has_no_direction = self.objective.prepare(X, workers)
        counted = weights if has_no_direction is None else weights * ~has_no_direction
        if not (counted.any() or self._n_rows):
            raise InputError("every row of the first batch is all zeros, and has no direction")
        checked_squaring_scale(rows)  # A batch that no search could take is refused now.
        with np.errstate(over="ignore"):
            if (total_weight := self._total_weight + counted.sum()) > _MOST_WEIGHT:
                raise InputError(
                    f"the weights of a stream may add up to {_MOST_WEIGHT:g}; scale sample_weight"
                )
        self.batch, self._total_weight = (X, weights), total_weight
        if result_dtype(X).itemsize > self._dtype.itemsize:
            self._dtype, self._is_search_due = result_dtype(X), True
        if not counted.any():
            return
        if not counted.all():
            rows, counted = rows[counted > 0], counted[counted > 0]
        self._summary.add(rows, counted, workers)
        self._n_rows += len(counted)
        if self._clusters and not self._is_search_due:
            self._clusters = self._following(self._clusters, rows, counted, workers)
            self._is_search_due = self._clusters.are_outdated

    def centers(self, workers: Workers) -> Array:
        """(k, D) for all rows so far. Each cluster keeps its number from the last call."""
        if self._is_search_due or not self._clusters:
            self._clusters, self._is_search_due = self._searched(workers), False
        return self._clusters.centers.copy()

    def _following(
        self, clusters: _Clusters, rows: Matrix, weights: Array, workers: Workers
    ) -> _Clusters:
        """The clusters once these rows have joined the nearest."""
        labels, distances = Assigner(clusters.centers).nearest(rows, workers)
        means, masses = cluster_means(rows, weights, labels, clusters.means)
        shares = masses / np.maximum(masses + clusters.masses, np.finfo(float).tiny)
        means = clusters.means + shares[:, None] * (means - clusters.means)
        return clusters._replace(
            centers=self.objective.centers(means).astype(self._dtype),
            means=means,
            masses=clusters.masses + masses,
            cost=clusters.cost + float((weights * distances).sum()),
        )

    def _searched(self, workers: Workers) -> _Clusters:
        rows, weights = self._summary.table()
        options = (
            {**self._options, "init": self._clusters.centers} if self._clusters else self._options
        )
        seconds = np.inf if options["time_limit"] is None else options["time_limit"]
        stopping = Stopping(
            options["max_iter"], options["tol"] or _TOLERANCE, search_clock() + seconds
        )
        rng = np.random.default_rng([self._seed, self._n_rows])
        centers, _ = search_summary(rows, weights, self.k, options, stopping, 1, rng, workers)
        labels, distances = Assigner(centers).nearest(rows, workers)
        means, masses = cluster_means(rows, weights, labels, centers)
        if isinstance(start := options["init"], np.ndarray):
            order = like(start.astype(np.float64), centers.astype(np.float64), workers)
        else:
            order = by_falling_size(centers, masses)
        means, masses, cost = means[order], masses[order], float((weights * distances).sum())
        return _Clusters(centers[order].astype(self._dtype), means, masses, cost, masses, cost)
