"""Spherical k-means and trimming."""

import itertools

import naive
import numpy as np
import pytest
from contract import assert_same_bits, blobs, dense, every_form, fit_by_contract
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy import sparse

from rechw import InputError, KMeans, choose_k, kmeans
from rechw.errors import FewDistinctRowsWarning
from rechw.methods import EFFORTS, METHODS
from rechw.metrics import centroid_index

every_effort = pytest.mark.parametrize("effort", EFFORTS)


def rays(n_rays, n_rows, seed=0):
    """Rows of very different lengths along a few directions, and each row's direction."""
    rng = np.random.default_rng(seed)
    truth = rng.integers(n_rays, size=n_rows)
    X = np.eye(n_rays + 2)[truth] + rng.normal(0, 0.03, (n_rows, n_rays + 2))
    return X * rng.lognormal(0, 2, (n_rows, 1)), truth


def are_same_clusters(labels, truth):
    return len(set(zip(labels, truth, strict=True))) == len(set(labels)) == len(set(truth))


@every_form
@every_effort
def test_cosine_finds_directions_whatever_the_lengths(form, effort):
    X, truth = rays(6, 300)
    model = fit_by_contract(KMeans(6, metric="cosine", effort=effort), form(X))
    assert are_same_clusters(model.labels_, truth)
    cosines = naive.unit_rows(dense(form(X))) @ model.cluster_centers_.T
    np.testing.assert_allclose(model.transform(form(X)), 1 - cosines, atol=1e-12)
    assert -model.score(form(X)) == approx(model.inertia_) == (1 - cosines.max(axis=1)).sum()


@given(seed=st.integers(0, 2**16), n_columns=st.integers(1, 4), is_sparse=st.booleans())
def test_cosine_equals_exhaustive_search_on_tiny_inputs(seed, n_columns, is_sparse):
    rng = np.random.default_rng(seed)
    X, weights = naive.unit_rows(rng.normal(size=(6, n_columns))), rng.lognormal(size=6)
    labellings = itertools.product(range(2), repeat=6)
    lowest = min(naive.spherical_cost(X, weights, np.array(labels)) for labels in labellings)
    model = fit_by_contract(
        KMeans(2, metric="cosine"), sparse.csr_array(X) if is_sparse else X, weights
    )
    assert model.inertia_ == approx(lowest, abs=1e-12)


@pytest.mark.parametrize("unit", [2.0**-600, 2.0**600])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_cosine_does_not_depend_on_the_unit(unit, form):
    X, model = rays(4, 100)[0], KMeans(5, metric="cosine", random_state=0)
    assert_same_bits(model.fit(form(X * unit)), KMeans(**model.get_params()).fit(form(X)))


@every_form
def test_a_row_of_zeros_costs_one_and_moves_no_centre(form):
    X = rays(3, 60)[0]
    without = KMeans(3, metric="cosine", random_state=0).fit(form(X))
    model = fit_by_contract(KMeans(3, metric="cosine"), form(np.vstack([X, 0 * X[:2]])))
    np.testing.assert_array_equal(model.cluster_centers_, without.cluster_centers_)
    assert model.inertia_ == approx(without.inertia_ + 2)
    assert model.transform(form(0 * X[:1])).tolist() == [[1, 1, 1]]


@every_form
def test_opposite_rows_in_one_cluster_get_a_unit_centre(form):
    model = fit_by_contract(KMeans(1, metric="cosine"), form(np.array([[1.0, 2], [-3, -6]])))
    assert model.inertia_ == approx(2)


def test_multiples_of_a_row_are_one_direction():
    with pytest.warns(FewDistinctRowsWarning, match="Only 2 distinct"):
        result = kmeans([[1, 2], [3, 6], [7, 14], [5, 1]], 3, metric="cosine")
    assert result.labels.tolist() == [0, 0, 0, 1]


def test_choose_k_counts_directions():
    choice = choose_k(rays(5, 600)[0], 12, metric="cosine", random_state=0)
    assert choice.k == 5
    np.testing.assert_allclose(np.linalg.norm(choice.centers[5], axis=1), 1)
    assert choice.sse[4] == approx(kmeans(rays(5, 600)[0], 5, metric="cosine").inertia)


def with_noise(X, share, seed=0):
    rng, (low, high) = np.random.default_rng(seed), (X.min(axis=0), X.max(axis=0))
    shape = round(len(X) * share / (1 - share)), X.shape[1]
    return np.vstack([X, rng.uniform(6 * low - 5 * high, 6 * high - 5 * low, shape)])


@every_form
@every_effort
def test_outliers_take_no_centre(form, effort):
    truth = np.arange(12).repeat(19)
    X = with_noise(20 * np.eye(12)[truth] + np.random.default_rng(0).normal(size=(228, 12)), 0.05)
    model = fit_by_contract(KMeans(12, trim=0.05, effort=effort), form(X))
    assert (model.labels_[228:] == -1).all()
    assert are_same_clusters(model.labels_[:228], truth)
    assert model.score(form(X)) == approx(-model.inertia_)


@pytest.mark.parametrize(("name", "k"), [("a3", 50), ("birch1", 100)])
def test_trimming_finds_every_true_centre_in_far_noise(benchmark_set, name, k):
    data = benchmark_set(name)
    for seed in range(5):
        result = kmeans(with_noise(data["X"], 0.05, seed), k, trim=0.05, random_state=seed)
        assert centroid_index(result.centers, data["centers"]) == 0


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_trimming_nearly_always_equals_exhaustive_search_on_tiny_inputs(form):
    n_optimal = 0
    for seed in range(30):
        X = np.random.default_rng(seed).standard_t(2, (8, 2))
        kept = itertools.combinations(range(8), 6)
        lowest = min(naive.lowest_sse(X[list(rows)], np.ones(6), 2) for rows in kept)
        n_optimal += fit_by_contract(KMeans(2, trim=0.25), form(X)).inertia_ == approx(lowest)
    assert n_optimal >= 28


def test_trimming_converges_where_the_outliers_change_a_few_rows_a_round():
    X = 1e5 + np.arange(1000, 11_000)[:, None] * np.array([0.0, 1.0])
    for seed in range(3):
        assert fit_by_contract(
            KMeans(14, metric="cosine", trim=0.05, random_state=seed), X
        ).converged_


@pytest.mark.parametrize(("trim", "n_trimmed"), [(0.29, 29), (0.295, 29), (0.001, 0)])
def test_the_share_is_rounded_down_to_whole_rows(trim, n_trimmed):
    result = kmeans(blobs(0, 100, 2, 3), 3, trim=trim, random_state=0)
    assert ((result.labels == -1).sum(), result.sizes.sum()) == (n_trimmed, 100 - n_trimmed)


def test_equal_rows_at_the_cut_are_parted():
    X = np.repeat([[0.0], [1], [50]], [3000, 3000, 400], axis=0)
    assert (fit_by_contract(KMeans(1, trim=0.05), X).labels_ == -1).sum() == 320


def test_new_rows_beyond_the_cutoff_are_outliers():
    model = KMeans(1, trim=0.2, random_state=0).fit([[-2], [-1], [1], [2], [90]])
    assert (model.cutoff_, model.inertia_) == (2, 10)
    assert model.predict([[2], [2.01], [-1.5]]).tolist() == [0, -1, 0]


@pytest.mark.parametrize("method", [name for name in METHODS if name != "kmeans"])
@pytest.mark.parametrize("option", [{"metric": "cosine"}, {"trim": 0.1}], ids=str)
def test_a_method_refuses_by_name_what_it_cannot_honour(method, option):
    with pytest.raises(InputError, match=f"{method}.* cannot honour {next(iter(option))}="):
        kmeans(np.eye(4), 2, method=method, **option)


@pytest.mark.parametrize(
    ("X", "options", "message"),
    [
        (np.eye(3), {"metric": "manhattan"}, "unknown metric 'manhattan'; choose from euclidean"),
        (np.eye(3), {"trim": 1}, "trim must be a share from 0 to below 1"),
        (np.eye(3), {"trim": -0.1}, "trim must be"),
        (np.zeros((3, 3)), {"metric": "cosine"}, "all zeros, and has no direction"),
        (np.eye(2), {"metric": "cosine", "init": [[1, 0], [0, 0]]}, "row 1 of init is all zeros"),
    ],
)
def test_bad_options_are_refused(X, options, message):
    with pytest.raises(InputError, match=message):
        kmeans(X, 2, **options)
