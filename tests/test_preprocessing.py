import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import pdist
from sklearn.preprocessing import MinMaxScaler, StandardScaler, normalize

from rechw import InputError
from rechw.preprocessing import SCALINGS, fit_pca, fit_scaling, select_columns, unit_rows


@pytest.fixture
def X():
    rng = np.random.default_rng(0)
    X = rng.normal(1, size=(60, 5)) * [1, 100, 0.01, 5, 0] * (rng.random((60, 5)) < 0.7)
    X[7] = 0
    return X


@pytest.mark.parametrize(
    ("method", "expected"),
    [
        ("none", lambda X: X),
        ("max", lambda X: X / np.abs(X).max()),
        ("minmax", MinMaxScaler().fit_transform),
        ("standard", StandardScaler().fit_transform),
        ("unit", normalize),
    ],
)
def test_scalings_match_their_definitions(X, method, expected):
    np.testing.assert_allclose(fit_scaling(X, method).transform(X), expected(X), atol=1e-12)


@pytest.mark.parametrize("method", ["max", "minmax", "standard"])
def test_centres_map_back_to_original_units(X, method):
    scaling = fit_scaling(X, method)
    center = scaling.transform(X)[:9].mean(axis=0, keepdims=True)
    np.testing.assert_allclose(scaling.inverse_transform(center)[0], X[:9].mean(axis=0))


@pytest.mark.parametrize("method", SCALINGS)
def test_sparse_stays_sparse_with_the_same_distances(X, method):
    matrix = sparse.csr_array(X)
    scaled = fit_scaling(matrix, method).transform(matrix)
    assert scaled.nnz == matrix.nnz
    np.testing.assert_allclose(pdist(scaled.toarray()), pdist(fit_scaling(X, method).transform(X)))
    np.testing.assert_array_equal(matrix.toarray(), X)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("method", ["max", "minmax", "standard"])
def test_weights_count_as_repeats(X, method, form):
    repeats = np.arange(60) % 3
    weighted = fit_scaling(form(X), method, sample_weight=repeats)
    repeated = fit_scaling(form(X.repeat(repeats, axis=0)), method)
    np.testing.assert_allclose([weighted.offset, weighted.scale], [repeated.offset, repeated.scale])


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_standard_on_constant_offset_huge_and_tiny_columns(form):
    signs = np.tile([-1.0, 1.0], 35)
    X = np.c_[np.full(70, 0.1), 1e9 + signs, 1e200 * signs, 1e-200 * signs]
    np.testing.assert_allclose(fit_scaling(form(X)).scale, [1, 1, 1e200, 1e-200])


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_unit_rows_at_any_magnitude(form):
    scaled = unit_rows(form(np.float32([[3e30, -4e30], [0, 0], [3e-30, 4e-30]])))
    assert scaled.dtype == np.float32
    expected = [[0.6, -0.8], [0, 0], [0.6, 0.8]]
    np.testing.assert_allclose(sparse.csr_array(scaled).toarray(), expected, rtol=1e-6)
    assert unit_rows(form(np.zeros((2, 2)))).sum() == 0


def test_pca_rotates_and_selection_does_not():
    line = np.outer(np.arange(50.0), [3, 4, 0]) + 1e9
    projection = fit_pca(line)
    np.testing.assert_allclose(np.abs(projection.components), [[0.6, 0.8, 0]], atol=1e-9)
    restored = projection.inverse_transform(projection.transform(line))
    np.testing.assert_allclose(restored, line, rtol=0, atol=1e-5)
    assert select_columns(line).tolist() == [0, 1]
    assert select_columns(line, 0.6).tolist() == [1]


def test_sparse_pca_matches_dense(X):
    matrix = sparse.csr_array(X)
    dense, from_sparse = fit_pca(X, 2).transform(X), fit_pca(matrix, 2).transform(matrix)
    np.testing.assert_allclose(np.abs(from_sparse), np.abs(dense), atol=1e-8)


@pytest.mark.parametrize(
    ("name", "count"),
    [
        ("msra25", 240),
        ("palmdata25", 252),
        ("binalpha", 315),
        ("coil20data_25", 893),
        ("birch2", 1),
    ],
)
def test_selection_keeps_the_papers_counts(benchmark_set, name, count):
    assert len(select_columns(benchmark_set(name)["X"])) == count


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda X: fit_scaling(X, "robust"), "unknown scaling"),
        (lambda X: fit_scaling(X).transform(X[:, :2]), "2 columns"),
        (lambda X: fit_scaling(X).transform(sparse.csr_array(X)), "sparse"),
        (lambda X: fit_pca(X, 6), "at most 5"),
        (lambda X: fit_pca(0 * X), "constant"),
        (lambda X: fit_pca(sparse.csr_array(X)), "number of components"),
        (lambda X: select_columns(X, 99), "share"),
    ],
)
def test_bad_requests_are_named(X, call, message):
    with pytest.raises(InputError, match=message):
        call(X)


@pytest.mark.parametrize("length", [1.0, 5.0])
def test_unit_rows_are_a_copy_that_may_be_changed(length):
    X = length * np.eye(2)
    unit_rows(X)[:] = 7
    assert X.tolist() == [[length, 0], [0, length]]
