"""The contract of every fit, and the estimators and forms of data that it is checked on."""

import pickle
import re
import warnings
from functools import partial

import naive
import numpy as np
import pytest
from scipy import sparse

from rechw import GeneticPNN, HartiganWong, KMeans, Lloyd, NieKMeans, RandomSwap, RecHW
from rechw.errors import FewDistinctRowsWarning

# The searches are kept short, which makes them quick to test and no easier to get right.
ESTIMATORS = {
    "fast": partial(KMeans, effort="fast"),
    "normal": KMeans,
    "high": partial(KMeans, effort="high"),
    "rec-hw": partial(RecHW, population_size=3, n_recombinations=4),
    "genetic-pnn": partial(GeneticPNN, population_size=3, n_generations=2),
    "hartigan-wong": HartiganWong,
    "voronoi": partial(HartiganWong, voronoi=True),
    "lloyd": Lloyd,
    "nie": NieKMeans,
    "random-swap": partial(RandomSwap, n_swaps=30),
}


def pad(X, n_columns):
    return np.pad(X, [(0, 0), (0, max(0, n_columns - X.shape[1]))])


# The shape picks the distance engine, and zero columns change nothing else.
FORMS = {
    "narrow": np.asarray,
    "wide": partial(pad, n_columns=33),
    "gram": partial(pad, n_columns=300),
    "sparse": sparse.csr_array,
}

every_estimator = pytest.mark.parametrize("make", ESTIMATORS.values(), ids=ESTIMATORS)
every_form = pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)


def dense(X):
    return np.asarray(X.toarray() if sparse.issparse(X) else X, np.float64)


def blobs(seed, n_rows, n_columns, k):
    """Overlapping clusters, so that a search has many local optima to choose from."""
    rng = np.random.default_rng(seed)
    centers = rng.normal(0, 3 / n_columns**0.25, (k, n_columns))
    return centers[rng.integers(k, size=n_rows)] + rng.normal(size=(n_rows, n_columns))


def follows_hartigan(model):
    if isinstance(model, HartiganWong):
        return not model.voronoi
    if isinstance(model, RecHW):
        return model.local_search == "hartigan-wong"
    return isinstance(model, KMeans | GeneticPNN)


def assert_same_bits(model, other):
    assert model.cluster_centers_.tobytes() == other.cluster_centers_.tobytes()
    assert model.labels_.tobytes() == other.labels_.tobytes()
    assert (model.inertia_, model.n_iter_) == (other.inertia_, other.n_iter_)


def fit_by_contract(model, X, sample_weight=None):
    """Fit the model, assert the contract, and return the model."""
    if model.random_state is None:
        model.random_state = 0
    before = pickle.dumps((dense(X), sample_weight, model.init))
    with warnings.catch_warnings(record=True, action="always") as caught:
        model.fit(X, sample_weight=sample_weight)
    assert pickle.dumps((dense(X), sample_weight, model.init)) == before
    np.testing.assert_array_equal(model.labels_, model.predict(X))

    X, k, centers = dense(X), model.n_clusters, dense(model.cluster_centers_)
    weights = np.ones(len(X)) if sample_weight is None else np.asarray(sample_weight, float)
    assert centers.shape == (k, X.shape[1])
    assert np.isfinite(centers).all()
    used = X.any(axis=0) | centers.any(axis=0)
    X, centers = X[:, used], centers[:, used]
    distances = naive.squared_distances(X, centers)
    own = distances[np.arange(len(X)), model.labels_]
    rounding = 1e-13 * np.abs(X).max(initial=0)
    assert (own <= distances.min(axis=1) * (1 + 1e-9) + rounding**2).all()
    assert model.inertia_ == pytest.approx(weights @ own, rel=1e-9, abs=rounding**2)
    assert model.history_[-1].inertia == model.inertia_

    n_distinct = len({row.tobytes() for row in X[weights > 0] + 0.0})
    if n_distinct < k:
        assert [warning.category for warning in caught] == [FewDistinctRowsWarning]
        assert {str(n_distinct), str(k)} <= set(re.findall(r"\d+", str(caught[0].message)))
        assert model.inertia_ == 0
        return model
    assert [str(warning.message) for warning in caught] == []
    assert (np.bincount(model.labels_, weights, k) > 0).all()
    if model.init is None or isinstance(model.init, str):
        _assert_numbered_by_size(model.labels_, weights, centers)
    is_timed = getattr(model, "time_limit", None) is not None
    if not (is_timed or getattr(model, "max_iter", None) or getattr(model, "tol", None)):
        assert model.converged_ or getattr(model, "effort", None) == "fast"
    if model.converged_:
        _assert_local_optimum(model, X, weights, centers, rounding)
    return model


def _assert_numbered_by_size(labels, weights, centers):
    order = np.column_stack([-np.bincount(labels, weights), centers]).tolist()
    assert order == sorted(order)


def _assert_local_optimum(model, X, weights, centers, rounding):
    k, precision = len(centers), np.finfo(model.cluster_centers_.dtype).eps
    means = naive.means(X, weights, model.labels_, k)
    np.testing.assert_allclose(centers, means, rtol=precision, atol=10 * rounding)
    if follows_hartigan(model):
        savings, costs = naive.hartigan_costs(X, weights, model.labels_, k)
        assert (savings - costs <= 1e-6 * savings + 1e-12 * model.inertia_ + rounding**2).all()
