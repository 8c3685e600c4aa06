import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.metrics import silhouette_samples, silhouette_score

from rechw import InputError, Result, metrics
from rechw.result import Run

# Direct with one pass and with several, dense products, and sparse products.
ENGINES = [(2, np.asarray), (5, np.asarray), (40, np.asarray), (40, sparse.csr_array)]
engines = pytest.mark.parametrize(("n_columns", "form"), ENGINES)


def blobs(n_rows, n_columns, k, seed=0):
    rng = np.random.default_rng(seed)
    labels = rng.integers(k, size=n_rows)
    X = 3 * rng.normal(size=(k, n_columns))[labels] + rng.normal(size=(n_rows, n_columns))
    return X * (rng.random(X.shape) < 0.8), labels


def from_differences(X, labels):
    return silhouette_samples(cdist(X, X), labels, metric="precomputed")


@engines
@pytest.mark.parametrize("k", [2, 9, 300])
def test_rows_match_scikit_learn(n_columns, form, k):
    X, labels = blobs(500, n_columns, k)
    found = metrics.silhouette_rows(form(X), labels.astype(str))
    assert found.rows.tolist() == list(range(500))
    np.testing.assert_allclose(found.values, from_differences(X, labels), atol=1e-12)
    assert found.mean == pytest.approx(silhouette_score(X, labels), abs=1e-8)


def test_clusters_longer_than_the_scratch_space():
    X, labels = blobs(2300, 3, 2)
    assert metrics.silhouette(X, labels) == pytest.approx(from_differences(X, labels).mean())


@engines
def test_far_apart_groups_and_duplicates_lose_no_digits(n_columns, form):
    X, labels = blobs(300, n_columns, 4)
    X[:, 0] += np.where(labels < 2, -1e9, 1e9)
    X, labels = np.r_[X, X[:50]], np.r_[labels, labels[:50]]
    found = metrics.silhouette_rows(form(X), labels).values
    np.testing.assert_allclose(found, from_differences(X, labels), atol=1e-7)


@engines
@pytest.mark.parametrize("factor", [1e200, 1e-200])
def test_the_unit_does_not_matter(n_columns, form, factor):
    X, labels = blobs(60, n_columns, 3)
    assert metrics.silhouette(form(X * factor), labels) == pytest.approx(
        silhouette_score(X, labels)
    )


@engines
def test_bits_do_not_depend_on_threads(n_columns, form):
    X, labels = blobs(1300, n_columns, 5)
    results = [metrics.silhouette_rows(form(X), labels, n_jobs=n).values for n in (1, 2, 3)]
    assert len({values.tobytes() for values in results}) == 1


@engines
def test_degenerate_clusterings(n_columns, form):
    X = blobs(4, n_columns, 2)[0]
    assert np.isnan(metrics.silhouette(form(X), ["a"] * 4))
    assert metrics.silhouette(form(X), range(4)) == 0
    assert metrics.silhouette(form(0 * X), [0, 0, 1, 1]) == 0


def test_memory_does_not_grow_with_k():
    X, labels = blobs(3000, 20, 1500)
    metrics.silhouette(X[:9], range(9))
    tracemalloc.start()
    metrics.silhouette(X, labels, n_jobs=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10 * X.nbytes


def test_rows_past_the_budget_are_not_copied(monkeypatch):
    X, labels = blobs(3100, 300, 3)
    X = X.astype(np.float32)
    kept = metrics.silhouette_rows(X, labels).values
    monkeypatch.setattr("rechw.metrics.pairwise.MAX_KEPT_BYTES", 2**20)
    tracemalloc.start()
    converted = metrics.silhouette_rows(X, labels, n_jobs=1).values
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert converted.tobytes() == kept.tobytes()
    assert peak < X.nbytes


def test_a_sample_keeps_a_rare_cluster():
    X = np.random.default_rng(0).normal(size=(20_003, 2))
    labels = np.arange(len(X)) < 3
    X[labels] += 1000
    for seed in range(20):
        found = metrics.silhouette_rows(X, labels, sample_size=100, random_state=seed)
        assert found.mean > 0.99
        assert found.rows[:3].tolist() == [0, 1, 2]
        assert len(found.rows) <= 104
        assert found.weights.sum() == pytest.approx(len(X))


def test_a_sample_weighs_clusters_by_their_true_sizes():
    labels = np.repeat([0, 1, 2], [3600, 200, 200])
    X = np.random.default_rng(0).normal(size=(4000, 2)) + np.c_[[0, 50, 51]][labels]
    exact = metrics.silhouette(X, labels)
    assert metrics.silhouette(X, labels, sample_size=400) == pytest.approx(exact, abs=0.01)
    assert metrics.silhouette(X, labels, sample_size=4000) == exact


@engines
def test_sampled_rows_of_small_clusters_have_their_exact_values(n_columns, form):
    X, labels = blobs(900, n_columns, 30)
    found = metrics.silhouette_rows(form(X), labels, sample_size=300, n_jobs=2)
    assert 300 <= len(found.rows) <= 330
    np.testing.assert_allclose(found.values, from_differences(X, labels)[found.rows], atol=1e-12)


@pytest.mark.parametrize(("n_rows", "k"), [(5000, 200), (12_000, 50)])
def test_a_sample_of_many_touching_clusters_is_about_unbiased(n_rows, k):
    X = np.random.default_rng(0).normal(size=(n_rows, 10))
    labels = cdist(X, X[:k]).argmin(axis=1)
    found = [metrics.silhouette(X, labels, sample_size=500, random_state=s) for s in range(10)]
    assert np.mean(found) == pytest.approx(metrics.silhouette(X, labels), abs=0.005)


def test_choosing_by_silhouette_may_pass_over_the_lowest_sse():
    X = np.r_[np.linspace(0, 10, 100), 30][:, None]
    halves, outlier = np.arange(101) // 53, np.arange(101) // 100
    runs = [
        Run(metrics.sse(X, labels), np.c_[[X[labels == j].mean() for j in (0, 1)]], 1)
        for labels in (halves, outlier, halves)
    ]
    assert runs[0].inertia < runs[1].inertia
    result = Result(runs[0].centers, halves, runs[0].inertia, 1, True, runs=tuple(runs))
    choice = metrics.choose_by_silhouette(X, result)
    assert (choice.run, choice.inertia) == (1, runs[1].inertia)
    assert choice.labels.tolist() == outlier.tolist()
    assert choice.silhouettes[1] == pytest.approx(silhouette_score(X, outlier))
    with pytest.raises(InputError, match="no runs"):
        metrics.choose_by_silhouette(X, [])
