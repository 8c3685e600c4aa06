"""`partial_fit`, for the estimators of the default method."""

from typing import Any, Self

import numpy as np

from rechw import distributed
from rechw.api.base import Clusterer
from rechw.api.stream import Stream
from rechw.errors import InputError
from rechw.validation import Matrix, as_count, as_generator, as_matrix, as_weights
from rechw.workers import Workers

# After `partial_fit`, these are worked out when they are first read.
_DEFERRED = ("cluster_centers_", "labels_", "inertia_")
# These describe a `fit`, and not a stream.
_OF_A_FIT = (
    *("converged_", "cutoff_", "history_", "longest_chain_", "n_agreeing_", "n_iter_"),
    *("n_searches_", "prices_", "route_", "runs_", "_masses"),
)


class StreamingClusterer(Clusterer):
    """A `Clusterer` that can also take its rows one batch at a time."""

    _method = "kmeans"

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster the rows of X: an (N, D) array, data frame or sparse matrix. y is ignored."""
        super().fit(X, y, sample_weight)
        self._forget("_stream", "n_steps_")
        return self

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Add a batch of any number of rows to those so far. y is ignored.

        Afterwards `cluster_centers_` are for all rows so far, `labels_` and `inertia_` are for
        this batch, and `n_steps_` counts the batches.
        """
        if distributed.is_dask(X):
            raise InputError("partial_fit takes a batch in memory; use fit for Dask data")
        self._match_column_names(X, reset=not self.__sklearn_is_fitted__())
        X = as_matrix(X)
        weights = as_weights(sample_weight, X.shape[0])
        with Workers(self.n_jobs, work=X.size) as workers:
            stream = vars(self).get("_stream") or self._new_stream(X, workers)
            self._require_columns(X, stream.n_columns)
            self._require_unchanged(stream.k, stream.metric)
            if "_stream" in vars(self) and "cluster_centers_" in vars(self):
                stream.go_on_from(self.cluster_centers_)
            stream.add(X, weights, workers)
        self._forget(*_DEFERRED, *_OF_A_FIT)
        self._stream, self._metric, self.n_features_in_ = stream, stream.metric, X.shape[1]
        self.n_steps_: int = vars(self).get("n_steps_", 0) + 1
        return self

    def _new_stream(self, X: Matrix, workers: Workers) -> Stream:
        k = as_count(self.n_clusters, "the number of clusters (n_clusters)")
        rng = as_generator(self.random_state)
        if not self.__sklearn_is_fitted__():
            return Stream(X, k, self._options_for(X), rng)
        self._require_columns(X, self.cluster_centers_.shape[1])
        self._require_unchanged(len(self.cluster_centers_), self._fitted_metric)
        stream = Stream(X, k, {**self._options(), "init": self.cluster_centers_}, rng)
        masses = self._masses
        if masses is None and hasattr(self, "labels_"):  # Saved without them.
            masses = np.bincount(self.labels_, minlength=k).astype(np.float64)
        if masses is not None:
            stream.add_start(masses, workers)
        return stream

    def _require_unchanged(self, k: int, metric: str) -> None:
        for name, earlier in ("n_clusters", k), ("metric", metric):
            if getattr(self, name, earlier) != earlier:
                raise InputError(
                    f"{name} was {earlier!r} for the earlier rows, and cannot change to "
                    f"{getattr(self, name)!r}; start again with a new estimator"
                )

    def _forget(self, *names: str) -> None:
        for name in names:
            self.__dict__.pop(name, None)

    def __getattr__(self, name: str) -> Any:
        if name not in _DEFERRED or "_stream" not in vars(self):
            return object.__getattribute__(self, name)
        rows, weights = self._stream.batch
        with Workers(self.n_jobs) as workers:
            if name == "cluster_centers_":
                self.cluster_centers_ = self._stream.centers(workers)
            elif name == "labels_":
                self.labels_ = self._predictor().labels(rows, workers)
            else:
                self.inertia_ = self._predictor().cost(rows, weights, workers)
        return vars(self)[name]

    def __sklearn_is_fitted__(self) -> bool:
        return "_stream" in vars(self) or super().__sklearn_is_fitted__()
