"""Sparse and memory-mapped data: every format is accepted, and none is densified or copied."""

import pickle

import numpy as np
import pytest
from contract import assert_same_bits, blobs, every_estimator, fit_by_contract, peak_bytes
from scipy import sparse

from rechw import GeneticPNN, KMeans


def documents(n_rows, n_columns, words_a_row):
    return sparse.random_array(
        (n_rows, n_columns), density=words_a_row / n_columns, format="csr", rng=0
    )


def with_long_indices(X):
    X = X.copy()
    X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    return X


@every_estimator
def test_every_format_gives_the_same_result(make):
    X = documents(60, 50, 3)
    expected = fit_by_contract(make(4), X)
    for convert in (
        sparse.csr_matrix,
        sparse.csc_array,
        sparse.csc_matrix,
        sparse.coo_array,
        sparse.lil_matrix,
        with_long_indices,
    ):
        assert_same_bits(make(4, random_state=0).fit(convert(X)), expected)


def test_unsorted_repeated_and_zero_entries_are_summed_in_a_copy():
    X = sparse.csr_array(([1.0, 2, 3, 0, 9, 8], [1, 0, 1, 0, 0, 0], [0, 3, 4, 5, 6]), (4, 2))
    before = pickle.dumps((X.data, X.indices, X.indptr))
    model = KMeans(2, random_state=0).fit(X)
    assert pickle.dumps((X.data, X.indices, X.indptr)) == before
    np.testing.assert_allclose(model.cluster_centers_, [[1, 2], [8.5, 0]])


def test_a_model_treats_sparse_and_dense_rows_alike():
    X = documents(80, 50, 8)
    for model in (KMeans(5, random_state=0).fit(form) for form in (X, X.toarray())):
        assert model.predict(X).tolist() == model.predict(X.toarray()).tolist()
        np.testing.assert_allclose(model.transform(X), model.transform(X.toarray()), atol=1e-7)
        assert model.score(X) == pytest.approx(model.score(X.toarray()))


@every_estimator
def test_sparse_rows_are_not_densified(make):
    X = documents(1500, 20_000, 10)
    peak = peak_bytes(lambda: make(3, n_jobs=2, random_state=0).fit_transform(X))
    assert peak < 1500 * 20_000 * 8 / 6


def test_a_large_population_does_not_list_all_its_pairs():
    model = GeneticPNN(2, population_size=500, n_generations=1, n_jobs=1, random_state=0)
    assert peak_bytes(lambda: model.fit(np.arange(8.0)[:, None] ** 2)) < 500 * 10_000


def test_a_read_only_memory_map_is_not_copied(tmp_path):
    np.save(tmp_path / "X.npy", np.tile(blobs(0, 60_000, 32, 5).astype(np.float32), 12))
    X = np.load(tmp_path / "X.npy", mmap_mode="r")
    model = KMeans(5, effort="fast", n_jobs=2, random_state=0)
    assert peak_bytes(lambda: model.fit(X).score(X)) < X.nbytes / 2
    assert model.score(X) == pytest.approx(-model.inertia_)
