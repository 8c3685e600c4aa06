"""Compact vectors, many clusters, and centres for an index."""

import naive
import numpy as np
import pytest
from contract import blobs, fit_by_contract, peak_bytes
from scipy import sparse

from rechw import InputError, KMeans, Lloyd, train_ivf
from rechw.errors import FewDistinctRowsWarning
from rechw.methods import EFFORTS
from rechw.points.dense import DensePoints

every_compact_dtype = pytest.mark.parametrize("dtype", ["uint8", "int8", "float16"])


def compact(dtype, n_rows, n_columns):
    X = 20 * blobs(0, n_rows, n_columns, 12) + 128 * (dtype == "uint8")
    return (
        X.astype(dtype)
        if dtype == "float16"
        else X.clip(np.iinfo(dtype).min, np.iinfo(dtype).max).astype(dtype)
    )


@every_compact_dtype
def test_compact_vectors_keep_the_contract_and_predict_as_floats(dtype):
    X = compact(dtype, 6000, 41)
    model = fit_by_contract(KMeans(12), X)
    fit_by_contract(KMeans(30), 8 * X[:700] if dtype == "float16" else X[:700])
    assert model.cluster_centers_.dtype == np.float64
    assert model.inertia_ == pytest.approx(KMeans(12, random_state=0).fit(X * 1.0).inertia_, 1e-3)
    np.testing.assert_array_equal(model.transform(X), model.transform(X.astype(float)))
    assert model.score(X) == model.score(X.astype(float))


def test_every_float16_is_read_exactly():
    values = np.arange(2**16, dtype=np.uint16).view(np.float16)
    X = values[np.isfinite(values)].reshape(-1, 64)
    points = DensePoints(X, np.ones(len(X)))
    np.testing.assert_array_equal(points.means(points.partition(np.arange(len(X)), len(X))), X)


@every_compact_dtype
def test_compact_vectors_are_not_copied_as_floats(dtype):
    X = np.tile(compact(dtype, 150_000, 40), 6)
    model = KMeans(4, effort="fast", n_jobs=1, random_state=0)
    assert peak_bytes(lambda: model.fit(X).predict(X)) < 4 * X.size / 3


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("n_columns", [3, 40])
def test_sweeps_among_neighbours_end_near_the_converged_fit(n_columns, metric):
    X = blobs(1, 12_000, n_columns, 100).astype(np.float32)
    fast, normal = (
        fit_by_contract(KMeans(300, effort=effort, metric=metric), X) for effort in EFFORTS[:2]
    )
    assert normal.inertia_ < fast.inertia_ < 1.04 * normal.inertia_


def uneven(n_rows):
    """A dense core beside wide groups, on which the lowest SSE makes a few huge cells."""
    rng = np.random.default_rng(0)
    latent = rng.normal(size=(n_rows, 6)) * rng.lognormal(0, 1.3, (n_rows, 1))
    return (latent @ rng.normal(size=(6, 40))).astype(np.float32)


def rows_scanned(centers, X, queries):
    """The mean number of rows in the cells that hold nine tenths of the ten nearest neighbours."""
    labels, probes = naive.assign(X, centers), naive.squared_distances(queries, centers).argsort()
    neighbours = naive.squared_distances(queries, X).argsort()[:, :10]
    n_probes = np.quantile(np.take_along_axis(probes.argsort(), labels[neighbours], 1), 0.9)
    return np.bincount(labels, minlength=len(centers))[probes[:, : 1 + int(n_probes)]].sum(1).mean()


def test_an_index_on_uneven_data_scans_fewer_rows_than_on_the_lowest_sse():
    X, queries = np.split(uneven(20_300), [20_000])
    ours = rows_scanned(train_ivf(X, 200, random_state=0), X, queries)
    assert ours < 0.7 * rows_scanned(
        KMeans(200, effort="fast", random_state=0).fit(X).cluster_centers_, X, queries
    )
    plain = Lloyd(200, init="random", max_iter=10, random_state=0).fit(X).cluster_centers_
    assert ours < 1.03 * rows_scanned(plain, X, queries)


@pytest.mark.parametrize("effort", EFFORTS)
@pytest.mark.parametrize(
    ("n_rows", "n_columns", "k"),
    [(5, 1, 5), (300, 2, 1), (3000, 40, 9), (3000, 40, 1500), (40_000, 3, 4)],
)
def test_index_centres_have_their_shape_and_the_same_bits_on_any_threads(
    n_rows, n_columns, k, effort
):
    X = blobs(2, n_rows, n_columns, 5)
    centers = train_ivf(X, k, effort=effort, n_jobs=1, random_state=1)
    assert (centers.shape, centers.dtype) == ((k, n_columns), np.float32)
    assert len(np.unique(naive.assign(X, centers))) >= 0.95 * k
    assert centers.tobytes() == train_ivf(X, k, effort=effort, n_jobs=3, random_state=1).tobytes()


def test_index_centres_by_cosine_have_unit_length():
    centers = train_ivf(uneven(3000), 30, metric="cosine", random_state=0)
    np.testing.assert_allclose(np.linalg.norm(centers, axis=1), 1, 1e-5)


@pytest.mark.parametrize("dtype", ["uint8", "float32"])
def test_a_memory_map_is_read_in_bounded_memory(tmp_path, dtype):
    np.save(tmp_path / "X.npy", np.tile(compact("uint8", 20_000, 64), (30, 1)).astype(dtype))
    X = np.load(tmp_path / "X.npy", mmap_mode="r")
    assert peak_bytes(lambda: train_ivf(X, 16, n_jobs=1, random_state=0)) < X.size / 2


def test_too_few_distinct_vectors_warn():
    with pytest.warns(FewDistinctRowsWarning, match="Only 2 distinct rows for 3"):
        assert train_ivf(np.eye(2).repeat(9, axis=0), 3).shape == (3, 2)


@pytest.mark.parametrize(
    ("X", "options", "message"),
    [
        (np.eye(2), {}, "more clusters than rows"),
        (sparse.eye_array(4), {}, "needs dense vectors"),
        (np.r_[np.ones((20_000, 1)), np.full((20_000, 1), np.nan)], {}, "NaN at row 20000,"),
        (np.eye(4) * 1e60, {}, "too large for float32"),
        (np.eye(4), {"metric": "dot"}, "unknown metric"),
        (np.eye(4), {"effort": "most"}, "unknown effort"),
    ],
)
def test_bad_input_to_train_ivf_is_refused(X, options, message):
    with pytest.raises(InputError, match=message):
        train_ivf(X, 3, **options)
