"""The rest of scikit-learn's k-means, with its signatures and what it returns."""

from typing import Any, Self

import numpy as np

from rechw.api.estimators import KMeans
from rechw.api.options import MAX_CANDIDATES
from rechw.api.streaming import StreamingClusterer
from rechw.errors import InputError
from rechw.objective import SSE
from rechw.points.reduction import Reduction
from rechw.result import Array
from rechw.seeding.plus_plus import plus_plus_rows
from rechw.validation import (
    as_cluster_count,
    as_count,
    as_generator,
    as_matrix,
    as_weights,
    is_sparse,
)
from rechw.workers import Workers


def _own_start(init: Any) -> Any:
    """None for scikit-learn's default, as the search makes better starts in less time."""
    return None if isinstance(init, str) and init == "k-means++" else init


class MiniBatchKMeans(StreamingClusterer):
    """In place of `sklearn.cluster.MiniBatchKMeans`.

    `fit` is that of `KMeans(effort="fast")`, and `partial_fit` is that of `KMeans()`.
    `n_clusters`, `init`, `n_init`, `max_iter`, `random_state` and `verbose` are as for `KMeans`.
    The other parameters steer scikit-learn's own algorithm. They are accepted and change nothing.
    """

    n_jobs = None

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "k-means++",
        max_iter: int = 100,
        batch_size: int = 1024,
        verbose: int = 0,
        compute_labels: bool = True,
        random_state: Any = None,
        tol: float = 0.0,
        max_no_improvement: int | None = 10,
        init_size: int | None = None,
        n_init: int | str = "auto",
        reassignment_ratio: float = 0.01,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.max_iter = max_iter
        self.batch_size = batch_size
        self.verbose = verbose
        self.compute_labels = compute_labels
        self.random_state = random_state
        self.tol = tol
        self.max_no_improvement = max_no_improvement
        self.init_size = init_size
        self.n_init = n_init
        self.reassignment_ratio = reassignment_ratio

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster the rows of X: an (N, D) array, data frame or sparse matrix. y is ignored."""
        super().fit(X, y, sample_weight)
        self.n_steps_ = self.n_iter_
        return self

    def _options(self) -> dict[str, Any]:
        return {"init": _own_start(self.init), "n_init": self.n_init, "max_iter": self.max_iter}

    def _search(self, X: Any, **arguments: Any) -> Any:
        return super()._search(X, effort="fast", **arguments)


def k_means(
    X: Any,
    n_clusters: int,
    *,
    sample_weight: Any = None,
    init: Any = "k-means++",
    n_init: int | str = "auto",
    max_iter: int = 300,
    verbose: bool = False,
    tol: float = 1e-4,
    random_state: Any = None,
    copy_x: bool = True,
    algorithm: str = "lloyd",
    return_n_iter: bool = False,
) -> tuple[Any, ...]:
    """In place of `sklearn.cluster.k_means`. The parameters are those of `KMeans`.

    Returns:
        The (K, D) centres, the (N,) labels and the inertia, and with `return_n_iter` the sweeps.
    """
    model = KMeans(
        n_clusters,
        init=_own_start(init),
        n_init=n_init,
        max_iter=max_iter,
        tol=tol,
        random_state=random_state,
        verbose=verbose,
        algorithm=algorithm,
    ).fit(X, sample_weight=sample_weight)
    found = model.cluster_centers_, model.labels_, model.inertia_
    return (*found, model.n_iter_) if return_n_iter else found


def kmeans_plusplus(
    X: Any,
    n_clusters: int,
    *,
    sample_weight: Any = None,
    x_squared_norms: Any = None,
    random_state: Any = None,
    n_local_trials: int | None = None,
) -> tuple[Array, Array]:
    """Seeds by greedy k-means++, in place of `sklearn.cluster.kmeans_plusplus`.

    Args:
        x_squared_norms: Only its length is checked, as distances are taken directly.
        n_local_trials: The candidates for each seed. None is 2 + ln K.

    Returns:
        The (K, D) seeds, and the (K,) numbers of their rows in X.
    """
    X = as_matrix(X, n_jobs=None)
    weights, k = as_weights(sample_weight, X.shape[0]), as_cluster_count(n_clusters, X.shape[0])
    if x_squared_norms is not None and len(x_squared_norms) != X.shape[0]:
        raise InputError(
            f"The length of x_squared_norms {len(x_squared_norms)} should be equal to "
            f"the length of n_samples {X.shape[0]}."
        )
    if n_local_trials is not None and as_count(n_local_trials, "n_local_trials") > MAX_CANDIDATES:
        raise InputError(f"n_local_trials is more than the limit of {MAX_CANDIDATES:,}")
    points = Reduction(X, weights, SSE, parts_equal_rows=True).frame.points
    with Workers() as workers:
        seeds = plus_plus_rows(points, k, as_generator(random_state), workers, n_local_trials)
    indices = np.flatnonzero(weights)[seeds]
    return X[indices].toarray() if is_sparse(X) else X[indices], indices
