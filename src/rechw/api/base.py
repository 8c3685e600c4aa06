"""What the estimators share: scikit-learn's protocol around one call of `kmeans`."""

from collections.abc import Callable
from functools import partial
from typing import Any, Self
from weakref import WeakKeyDictionary

import numpy as np
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    ClusterMixin,
    TransformerMixin,
)
from sklearn.utils.validation import check_is_fitted, validate_data

from rechw import distributed
from rechw.api import onnx
from rechw.api.function import kmeans
from rechw.api.predicting import Predictor
from rechw.errors import InputError
from rechw.methods import METHODS, METRICS
from rechw.objective import BY_METRIC
from rechw.result import Array, Result
from rechw.validation import (
    Matrix,
    as_choice,
    as_cluster_count,
    as_generator,
    as_matrix,
    as_weights,
)
from rechw.workers import Workers

# Outside the estimators, so that predicting changes nothing that is compared, copied or saved.
_predictors: WeakKeyDictionary["Clusterer", Predictor] = WeakKeyDictionary()


class Clusterer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, BaseEstimator):
    """A subclass names its method, and has a parameter for each of that method's options.

    Attributes:
        cluster_centers_: (K, D) centres, largest cluster first unless `init` gave the order.
        labels_: (N,) the nearest centre of each row, or -1 for a trimmed one.
        inertia_: The weighted sum of squared distances (SSE), or of 1 - cos, over the rows kept.
        n_iter_: Sweeps of the local search that finished the solution.
        converged_: Whether that local search ran until no row moved.
        history_: The lowest SSE so far, as (seconds, inertia) steps.
        runs_: One (inertia, centers, n_iter) record for each recombination or start.
        n_searches_: How many separately started solutions were compared at the end.
        n_agreeing_: How many of those came within 0.1% of the best one's SSE.
        cutoff_: With `trim`, the distance beyond which a row is an outlier; otherwise infinity.
        prices_: Under size limits, (K,) what `predict` adds to a row's cost; otherwise None.
        route_: What the default search did, in words.
        longest_chain_: The share of the fit's work that no number of threads could have divided.
    """

    # As fitted. The defaults serve centres that were set by hand, or saved without them.
    cutoff_ = np.inf
    _metric: str | None = None
    prices_: Array | None = None
    _masses: Array | None = None

    def __init__(
        self, n_clusters: int, n_jobs: int | None, random_state: Any, verbose: int
    ) -> None:
        self.n_clusters = n_clusters
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    @property
    def _method(self) -> str:
        raise NotImplementedError

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster the rows of X: an (N, D) array, data frame or sparse matrix. y is ignored."""
        self._match_column_names(X, reset=True)
        options = self._options_for(X)
        result = self._search(
            X,
            sample_weight=sample_weight,
            n_jobs=self.n_jobs,
            random_state=self.random_state,
            progress=_progress_printer() if self.verbose else None,
            **options,
        )
        self.n_features_in_ = result.centers.shape[1]
        self.cluster_centers_ = result.centers
        self.labels_ = result.labels
        self.inertia_ = result.inertia
        self.n_iter_ = result.n_iter
        self.converged_ = result.converged
        self.history_ = result.history
        self.runs_ = result.runs
        self.n_searches_ = result.n_searches
        self.n_agreeing_ = result.n_agreeing
        self.cutoff_ = result.cutoff
        self.prices_ = result.prices
        self.route_ = result.route
        self.longest_chain_ = result.longest_chain
        self._masses = result.masses
        self._metric = options.get("metric", "euclidean")
        if self.verbose:
            if result.route:
                print(f"Route: {result.route}")
            print(f"Longest chain: {result.longest_chain:.0%} of the work")
            ending = "Converged" if result.converged else "Stopped"
            print(f"{ending} after {result.n_iter} sweeps, inertia {result.inertia:.8g}")
        return self

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> Array:
        """Fit, and return `labels_`."""
        return self.fit(X, sample_weight=sample_weight).labels_

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None) -> Array:
        """Fit, and return the (N, K) distances from the rows to the centres."""
        return self.fit(X, sample_weight=sample_weight).transform(X)

    def predict(self, X: Any) -> Array:
        """(N,) the nearest centre of each row, or -1 for a row beyond `cutoff_`."""
        X = self._new_rows(X)
        if distributed.is_dask(X):
            return distributed.predict(X, self._predictor())
        with self._workers(X) as workers:
            return self._predictor().labels(X, workers)

    def transform(self, X: Any) -> Array:
        """(N, K) the distance from each row to each centre: Euclidean, or 1 - cos."""
        X = self._new_rows(X)
        if distributed.is_dask(X):
            return distributed.transform(X, self._predictor())
        with self._workers(X) as workers:
            return self._predictor().distances(X, workers)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the inertia of X about its nearest centres, so that higher is better."""
        X = self._new_rows(X)
        if distributed.is_dask(X):
            return distributed.score(X, self._predictor(), sample_weight)
        weights = as_weights(sample_weight, X.shape[0])
        with self._workers(X) as workers:
            return -self._predictor().cost(X, weights, workers)

    @property
    def _fitted_metric(self) -> str:
        return self._metric or as_choice(getattr(self, "metric", "euclidean"), "metric", METRICS)

    def _predictor(self) -> Predictor:
        """Kept between calls for as long as the centres are the same."""
        known = _predictors.get(self)
        settings = BY_METRIC[self._fitted_metric](), self.cutoff_, self.prices_
        if not (known and known.is_for(self.cluster_centers_, *settings)):
            known = _predictors[self] = Predictor(self.cluster_centers_, *settings)
        return known

    def _search(self, X: Any, **arguments: Any) -> Result:
        if distributed.is_dask(X):
            raise InputError(
                f"{type(self).__name__} needs its rows in memory; "
                "use KMeans for Dask data, or call .compute() first"
            )
        return kmeans(X, self.n_clusters, method=self._method, **arguments)

    def _options(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in METHODS[self._method]}

    def _options_for(self, X: Any) -> dict[str, Any]:
        """The method's options, with any `init` function replaced by its centres."""
        options = self._options()
        if callable(options["init"]):
            options["init"] = self._call_init(options["init"], X)
        return options

    def _call_init(self, init: Callable[..., Any], X: Any) -> Any:
        """scikit-learn's convention: `init(X, n_clusters, random_state=RandomState)`."""
        if not distributed.is_dask(X):
            X = as_matrix(X)
            as_cluster_count(self.n_clusters, X.shape[0])
        random_state = np.random.RandomState(as_generator(self.random_state).bit_generator)
        return init(X, self.n_clusters, random_state=random_state)

    def _workers(self, X: Matrix) -> Workers:
        """Threads for comparing these rows with the centres."""
        k = len(self.cluster_centers_)
        return Workers(self.n_jobs, work=X.shape[0] * (20 + k) + X.size * (1 + k / 100))

    def _match_column_names(self, X: Any, reset: bool) -> None:
        # scikit-learn's check would cost more than predicting a row.
        if isinstance(X, np.ndarray) and not hasattr(self, "feature_names_in_"):
            return
        header = X._meta if distributed.is_dask(X) else X
        validate_data(self, header, reset=reset, skip_check_array=True, ensure_2d=False)

    def _new_rows(self, X: Any) -> Any:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        self._match_column_names(X, reset=False)
        if distributed.is_dask(X):
            return X
        X = as_matrix(X, n_jobs=self.n_jobs, compact=True)
        self._require_columns(X, self.cluster_centers_.shape[1])
        return X

    def _require_columns(self, X: Matrix, expected: int) -> None:
        if X.shape[1] != expected:
            raise InputError(
                f"X has {X.shape[1]} features, but {type(self).__name__} "
                f"is expecting {expected} features as input."
            )

    def onnx_shape_calculator(self) -> Callable[..., None]:
        """For skl2onnx: the function that gives the shapes of the labels and the distances."""
        check_is_fitted(self)
        return onnx.set_shapes

    def onnx_converter(self) -> Callable[..., None]:
        """For skl2onnx: the function that writes `predict` and `transform` as a graph."""
        return partial(onnx.add_graph, self._predictor())

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        # Lazy labels refer to the training rows, which a saved model must not carry along.
        return {name: value for name, value in state.items() if not distributed.is_dask(value)}

    @property
    def _n_features_out(self) -> int:
        return len(self.cluster_centers_)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "cluster_centers_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _progress_printer() -> Callable[[float, float], None]:
    """Prints a line whenever the SSE falls."""
    lowest = np.inf

    def report(fraction: float, inertia: float) -> None:
        nonlocal lowest
        if inertia < lowest:
            lowest = inertia
            print(f"{fraction:4.0%} of the search, inertia {inertia:.8g}")

    return report
