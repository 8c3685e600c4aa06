"""The contract of every fit, and the estimators and forms of data that it is checked on."""

import pickle
import re
import tracemalloc
import warnings
from functools import partial

import naive
import numpy as np
import pytest
from scipy import sparse

from rechw import GeneticPNN, HartiganWong, KMeans, Lloyd, NieKMeans, RandomSwap, RecHW
from rechw.errors import FewDistinctRowsWarning
from rechw.methods import SIZE_OPTIONS
from rechw.sizes import size_limits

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


def peak_bytes(function):
    """The lower peak of two calls, as the interpreter's own tables may grow during one."""
    function()
    peaks = []
    for _ in range(2):
        tracemalloc.start()
        try:
            function()
            peaks.append(tracemalloc.get_traced_memory()[1])
        finally:
            tracemalloc.stop()
    return min(peaks)


def follows_hartigan(model):
    if isinstance(model, HartiganWong):
        return not model.voronoi
    if isinstance(model, RecHW):
        return model.local_search == "hartigan-wong"
    return not isinstance(model, Lloyd | NieKMeans)


def assert_same_bits(model, other):
    assert model.cluster_centers_.tobytes() == other.cluster_centers_.tobytes()
    assert model.labels_.tobytes() == other.labels_.tobytes()
    assert (model.inertia_, model.n_iter_) == (other.inertia_, other.n_iter_)


def fit_by_contract(model, X, sample_weight=None):
    """Fit the model, assert the contract by brute force, and return the model."""
    if model.random_state is None:
        model.random_state = 0
    before = pickle.dumps((dense(X), sample_weight, model.init))
    with warnings.catch_warnings(record=True, action="always") as caught:
        model.fit(X, sample_weight=sample_weight)
    assert pickle.dumps((dense(X), sample_weight, model.init)) == before
    assert_contract(model, X, sample_weight, caught)
    return model


def assert_contract(model, X, sample_weight, caught):
    """For a model that was just fitted to X, and the warnings that this raised."""
    predicted, labels, k = model.predict(X), model.labels_, model.n_clusters
    compact_precision = 1.2e-7 * (getattr(X, "itemsize", 8) < 4)  # Unit rows are then float32.
    # The search is in the rows' precision, even if the centres are then given in float64.
    row_precision = 1.2e-7 * (getattr(X, "dtype", None) == np.float32)
    X, centers = dense(X), dense(model.cluster_centers_)
    weights = np.ones(len(X)) if sample_weight is None else np.asarray(sample_weight, float)
    assert centers.shape == (k, X.shape[1])
    assert np.isfinite(centers).all()
    assert model.history_[-1].inertia == model.inertia_
    used = X.any(axis=0) | centers.any(axis=0)
    X, centers = X[:, used], centers[:, used]
    is_kept, inertia = labels >= 0, model.inertia_
    limits = size_limits(weights, k, *(getattr(model, name, None) for name in SIZE_OPTIONS))
    assert (model.prices_ is None) == (limits is None)
    if not limits:
        np.testing.assert_array_equal(labels[is_kept], predicted[is_kept])

    precision, unit = float(np.finfo(model.cluster_centers_.dtype).eps), 1.0
    rounding = 1e-13 * np.abs(X).max(initial=0)
    if is_spherical(model):
        precision = max(precision, compact_precision)
        np.testing.assert_allclose(np.linalg.norm(centers, axis=1), 1, 10 * precision)
        has_direction, unit, rounding = X.any(axis=1), 0.5, 10 * precision
        assert (labels[~has_direction] <= 0).all()
        inertia -= weights[~has_direction & is_kept].sum()
        X, weights = naive.unit_rows(X[has_direction]), weights[has_direction]
        labels, predicted, is_kept = (
            labels[has_direction],
            predicted[has_direction],
            is_kept[has_direction],
        )
    distances = naive.squared_distances(X, centers)
    least, own = distances.min(axis=1), distances[np.arange(len(X)), labels]
    # Rounding a row to unit length changes its squared distances by this much.
    blur = rounding**2 + is_spherical(model) * rounding * np.sqrt(own)
    assert limits or (own <= least * (1 + 1e-9) + blur)[is_kept].all()
    slack = weights @ blur + 1e-12 * (model.inertia_ - inertia)
    assert inertia == pytest.approx(unit * weights @ (own * is_kept), rel=1e-9, abs=slack)
    _assert_trimmed(model, is_kept, predicted, least, weights, blur)
    if limits:
        assert not caught, [str(warning.message) for warning in caught]
        searched = max(precision, compact_precision, row_precision)
        _assert_priced(model, distances, weights, labels, predicted, blur, searched)
        _assert_within(model, limits, X, weights, labels, centers, rounding, searched)
        return

    n_distinct = len({row.tobytes() for row in X[weights > 0] + 0.0})
    if caught and is_spherical(model):  # Directions that differ only by rounding may be one.
        n_distinct = int(re.findall(r"\d+", str(caught[0].message))[0])
    if n_distinct < k:
        assert [warning.category for warning in caught] == [FewDistinctRowsWarning]
        assert {str(n_distinct), str(k)} <= set(re.findall(r"\d+", str(caught[0].message)))
        assert inertia == pytest.approx(0, abs=slack if is_spherical(model) else 0)
        return
    assert not caught, [str(warning.message) for warning in caught]
    X, weights, labels = X[is_kept], weights[is_kept], labels[is_kept]
    assert (np.bincount(labels, weights, k) > 0).all()
    if model.init is None or isinstance(model.init, str):
        _assert_numbered_by_size(labels, weights, centers)
    if model.converged_:
        _assert_local_optimum(model, X, weights, labels, centers, rounding)
    else:
        limits = [getattr(model, name, None) for name in ("max_iter", "tol")]
        is_timed = getattr(model, "time_limit", None) is not None
        # Trimming whole rows by weight need not come to rest.
        is_uneven = getattr(model, "trim", 0) and sample_weight is not None
        may_stop = is_timed or any(limits) or getattr(model, "effort", None) == "fast"
        assert may_stop or is_uneven or _is_coarse(model, centers[labels], weights)


def _assert_priced(model, distances, weights, labels, predicted, blur, precision):
    """`predict` takes the least cost plus price. Rows of equal weight do too, but for ties."""
    prices, rows = model.prices_ * (2 if is_spherical(model) else 1), np.arange(len(labels))
    priced = distances + (prices - prices.min())
    least = priced.min(axis=1)
    # A price can make a far centre the cheapest, and rounding a row changes its distance more.
    compared = np.maximum(distances[rows, predicted], distances[rows, priced.argmin(axis=1)])
    blur = blur + is_spherical(model) * 10 * precision * np.sqrt(compared)
    assert (priced[rows, predicted] <= least * (1 + 1e-9) + blur).all()
    if np.ptp(weights[weights > 0]) == 0 and model.time_limit is None:
        # A mean is rounded to its type, and so is each step of the sum that gave it.
        lengths = np.linalg.norm(dense(model.cluster_centers_), axis=1)
        shift = max(precision, 1e-14) * lengths.max()
        rounding = (
            8 * shift * (shift + np.sqrt(distances[rows, labels] + distances[rows, predicted]))
        )
        allowed = max(1e-9, 100 * precision) * (least + np.abs(prices).max()) + blur + rounding
        assert (priced[rows, labels] <= least + allowed).all()


def _assert_within(model, limits, X, weights, labels, centers, rounding, precision):
    """The limits hold. If converged, no move or swap of equal rows gains within them."""
    k, sizes = len(centers), np.bincount(labels, weights, len(centers))
    assert (sizes > 0).all()
    if limits.is_strict:
        assert ((sizes >= limits.least * (1 - 1e-11)) & (sizes <= limits.most * (1 + 1e-11))).all()
    if limits.are_alike and (model.init is None or isinstance(model.init, str)):
        _assert_numbered_by_size(labels, weights, centers)
    is_coarse = _is_coarse(model, centers[labels], weights)
    if not model.converged_:
        may_stop = model.time_limit is not None or model.max_iter or model.tol
        assert may_stop or model.effort == "fast" or is_coarse or not limits.is_strict
        return
    _assert_means(model, X, weights, labels, centers, rounding)
    X, labels, weights = X[weights > 0], labels[weights > 0], weights[weights > 0]
    if np.ptp(weights) or is_coarse:
        return
    weight = weights[0]
    worst = naive.squared_distances(X, centers)[np.arange(len(X)), labels].max()
    allowed = max(1e-9, 200 * precision) * (worst + np.ptp(model.prices_))
    allowed += 1e-12 * is_spherical(model)
    costs_of = naive.spherical_costs if is_spherical(model) else naive.hartigan_costs
    may_grow = sizes + weight <= limits.most
    savings, costs = costs_of(X, weights / weight, labels, k, may_grow)
    assert (savings - costs <= allowed)[(sizes - weight >= limits.least)[labels]].all()
    if len(X) <= 3000 and k <= 60:
        assert naive.best_swap_gain(X, labels, k, model.metric) <= allowed


def _is_coarse(model, own_centers, weights):
    """Whether the rounding of the centres can be enough to change labels."""
    precision = float(np.finfo(model.cluster_centers_.dtype).eps)
    return precision**2 * (weights @ (own_centers**2).sum(axis=1)) > 1e-14 * model.inertia_


def is_spherical(model):
    return getattr(model, "metric", None) == "cosine"


def _assert_trimmed(model, is_kept, predicted, distances, weights, blur):
    allowed = getattr(model, "trim", 0) * weights.sum()
    trimmed = weights[~is_kept].sum()
    assert trimmed <= allowed * (1 + 1e-9)
    if not allowed:
        assert is_kept.all()
        return
    cut = 2 * model.cutoff_ if is_spherical(model) else model.cutoff_**2
    is_at_cut = np.abs(distances - cut) <= 1e-6 * cut + blur
    assert ((distances <= cut) == is_kept)[~is_at_cut].all()
    assert (predicted < 0)[~is_kept & ~is_at_cut].all()
    assert cut == 0 or trimmed + weights[is_kept & is_at_cut].max() > allowed * (1 - 1e-9)


def _assert_numbered_by_size(labels, weights, centers):
    masses = np.bincount(labels, weights)
    assert (masses[1:] <= masses[:-1] * (1 + 1e-12)).all()
    if (weights == weights.round()).all() and weights.sum() < 2**53:  # Equal sums are then exact.
        order = np.column_stack([-masses, centers]).tolist()
        assert order == sorted(order)


def _assert_means(model, X, weights, labels, centers, rounding):
    k, precision = len(centers), float(np.finfo(model.cluster_centers_.dtype).eps)
    means = naive.means(X, weights, labels, k)
    if is_spherical(model):
        lengths = np.linalg.norm(means, axis=1, keepdims=True)
        np.testing.assert_allclose(centers * lengths, means, rtol=0, atol=max(rounding, 1e-12))
    else:
        np.testing.assert_allclose(centers, means, rtol=precision, atol=10 * rounding)


def _assert_local_optimum(model, X, weights, labels, centers, rounding):
    _assert_means(model, X, weights, labels, centers, rounding)
    if follows_hartigan(model):
        costs_of = naive.spherical_costs if is_spherical(model) else naive.hartigan_costs
        savings, costs = costs_of(X, weights, labels, len(centers))
        labels, weights = labels[weights > 0], weights[weights > 0]
        blur = rounding * (weights * rounding + 2 * np.sqrt(weights * savings))
        share = 2e-6 if _is_coarse(model, centers[labels], weights) else 1e-12
        allowed = 1e-6 * savings + share * model.inertia_ + blur
        assert (savings - costs <= allowed).all()
