"""`partial_fit`: one pass over batches, in bounded memory."""

import copy
import pickle

import naive
import numpy as np
import pandas as pd
import pytest
from contract import blobs
from pytest import approx
from scipy import sparse
from sklearn.base import clone

from rechw import InputError, KMeans, MiniBatchKMeans
from rechw.objective import SSE
from rechw.summaries.summary import Summary
from rechw.workers import Workers

both_estimators = pytest.mark.parametrize("make", [KMeans, MiniBatchKMeans])


def fed(model, X, batch_rows=500, weights=None, reads=False):
    for start in range(0, X.shape[0], batch_rows):
        rows = slice(start, start + batch_rows)
        model.partial_fit(X[rows], sample_weight=None if weights is None else weights[rows])
        if reads:
            model.predict(X[:1])
    return model


def gap(model, X, weights=None):
    """Its cost on all rows, against that of a fit of all rows."""
    metric = getattr(model, "metric", "euclidean")
    whole = KMeans(model.n_clusters, metric=metric, random_state=0).fit(X, sample_weight=weights)
    return -model.score(X, sample_weight=weights) / whole.inertia_ - 1


@pytest.mark.parametrize("reads", [False, True])
@pytest.mark.parametrize("is_sorted", [False, True])
@pytest.mark.parametrize("n_columns", [2, 24])
def test_one_pass_comes_near_a_fit_of_all_rows(n_columns, is_sorted, reads):
    X = blobs(0, 60_000, n_columns, 12)
    X = X[np.argsort(X[:, 0])] if is_sorted else X
    model = MiniBatchKMeans(12, random_state=0).partial_fit(X[:3])
    assert gap(fed(model, X[3:], 2000, reads=reads), X) < 0.01


def test_a_few_far_rows_late_in_the_stream_get_their_centre():
    X = blobs(0, 100_000, 24, 4)
    X[-3:] += 1e4
    assert gap(fed(KMeans(5, random_state=0), X), X) < 0.01


@pytest.mark.parametrize("form", [np.asarray, np.float32, sparse.csr_array])
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_weights_metrics_and_forms_are_honoured(form, metric):
    X = np.pad(blobs(0, 30_000, 22, 9).clip(0), [(0, 0), (2, 3)])
    weights = (X[:, 2] > 1) * 20.0 + np.arange(len(X)) % 2
    X = form(X)
    model = fed(KMeans(5, metric=metric, random_state=0), X, 3000, weights)
    assert model.cluster_centers_.dtype == X.dtype
    assert gap(model, X, weights) < 0.01


@both_estimators
def test_all_can_be_read_after_each_batch(make):
    X, model = blobs(0, 60, 3, 4), make(10, random_state=0)
    for step, start in enumerate(range(0, len(X), 3), start=1):
        batch = X[start : start + 3]
        distances = naive.squared_distances(batch, model.partial_fit(batch).cluster_centers_)
        assert distances.shape == (3, 10)
        assert distances[range(3), model.labels_] == approx(distances.min(axis=1))
        assert model.inertia_ == approx(distances.min(axis=1).sum())
        assert model.n_steps_ == step


def test_clusters_keep_their_numbers_while_their_sizes_change():
    corners, rng = np.array([[0, 0], [0, 50], [50, 0]]), np.random.default_rng(0)
    model = KMeans(3, random_state=0).partial_fit(corners.repeat([30, 20, 10], axis=0))
    for count in (50, 500, 5000):
        assert model.predict(corners).tolist() == [0, 1, 2]
        model.partial_fit(rng.normal(corners[2], 1, (count, 2)))
    assert model.predict(corners).tolist() == [0, 1, 2]


def test_an_init_array_gives_the_order():
    corners = np.array([[0.0, 0], [0, 50], [50, 0]])
    model = MiniBatchKMeans(3, init=corners + 1).partial_fit(corners.repeat([5, 10, 20], axis=0))
    assert model.cluster_centers_ == approx(corners)


@pytest.mark.parametrize("has_masses", [True, False])
def test_it_goes_on_from_a_fit_and_a_fit_starts_again(has_masses):
    model = KMeans(2).fit([[0.0]] * 3 + [[100.0]])
    if not has_masses:  # As release 0.1.0 saved it.
        del model._masses
    assert model.partial_fit([[4.0]]).cluster_centers_.ravel() == approx([1, 100])
    assert not hasattr(model, "converged_")
    assert model.fit([[1.0], [1.0], [7.0]]).cluster_centers_.ravel() == approx([1, 7])
    assert model.partial_fit([[9.0]]).cluster_centers_.ravel() == approx([1, 8])


@pytest.mark.parametrize("reads", [False, True])
@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda it: pickle.loads(pickle.dumps(it))])
def test_a_copy_from_mid_stream_ends_the_same(duplicate, reads):
    X = blobs(0, 50_000, 24, 6)
    model = fed(KMeans(6, random_state=0), X[:30_000], 5000, reads=reads)
    twin = duplicate(model)
    twin.n_jobs = 1
    ends = [fed(each, X[30_000:], 5000, reads=reads).cluster_centers_ for each in (model, twin)]
    assert ends[0].tobytes() == ends[1].tobytes()


def test_the_state_does_not_grow_with_the_stream():
    model, rng = KMeans(4, random_state=0), np.random.default_rng(0)
    batches = (rng.normal(n, 1, (2000, 4)) for n in range(200))
    sizes = [len(pickle.dumps(model.partial_fit(batch))) for batch in batches]
    assert max(sizes[100:]) <= 1.1 * max(sizes[:100]) < 2e6


@pytest.mark.parametrize(("offset", "unit"), [(1.7e9, 1), (0, 1e40)])
@pytest.mark.parametrize("reads", [False, True])
def test_a_float32_batch_does_not_round_the_centres_of_later_ones(offset, unit, reads):
    X = np.random.default_rng(0).normal(size=(1500, 4)) + 10 * (np.arange(1500) % 3)[:, None]
    model = KMeans(3, random_state=0).partial_fit(np.float32(X[:1] + offset))
    if reads:
        assert model.cluster_centers_.dtype == np.float32
    assert np.bincount(model.partial_fit((X + offset) * unit).labels_).tolist() == [500] * 3


def test_centres_that_are_assigned_in_mid_stream_keep_their_order():
    X = blobs(0, 1100, 3, 4)
    model = KMeans(4, random_state=0).partial_fit(X[:1000])
    model.cluster_centers_ = assigned = model.cluster_centers_[::-1]
    assert model.partial_fit(X[1000:]).predict(assigned).tolist() == [0, 1, 2, 3]
    model.cluster_centers_ = assigned[:3]
    with pytest.raises(InputError, match="shape"):
        model.partial_fit(X)


def test_shared_centres_keep_the_metric_of_their_new_estimator():
    X, shared = blobs(0, 300, 3, 4), KMeans(4, metric="cosine")
    model = KMeans(4, metric="cosine").partial_fit(X)
    shared.cluster_centers_ = model.cluster_centers_
    assert shared.score(X) == model.score(X)
    assert shared.partial_fit(X).score(X) == approx(model.score(X), rel=0.01)


def test_weights_whose_sum_would_overflow_are_refused():
    X = blobs(0, 300, 3, 4)
    model = KMeans(4, random_state=0).partial_fit(X)
    with pytest.raises(InputError, match="may add up to"):
        model.partial_fit(X, sample_weight=1e308)
    assert model.inertia_ == KMeans(4, random_state=0).partial_fit(X).inertia_


def test_the_caller_may_reuse_its_buffer():
    X, buffer, model = blobs(0, 400, 3, 4), np.empty((100, 3)), KMeans(4, random_state=0)
    for start in range(0, len(X), 100):
        buffer[:] = X[start : start + 100]
        model.partial_fit(buffer)
    buffer.fill(0)
    expected = fed(KMeans(4, random_state=0), X, 100)
    assert (model.labels_ == expected.labels_).all()
    assert (model.cluster_centers_ == expected.cluster_centers_).all()


def test_a_bad_batch_is_refused_and_loses_nothing():
    frame = pd.DataFrame(blobs(0, 200, 2, 3), columns=["a", "b"])
    model = KMeans(3, random_state=0).partial_fit(frame)
    for bad, message in (frame[["b", "a"]], "feature names"), (frame.where(frame > 0), "NaN"):
        with pytest.raises(ValueError, match=message):
            model.partial_fit(bad)
    assert (model.cluster_centers_ == clone(model).partial_fit(frame).cluster_centers_).all()
    for change in {"n_clusters": 4}, {"metric": "cosine"}:
        with pytest.raises(InputError, match="cannot change"):
            copy.copy(model).set_params(**change).partial_fit(frame)


@pytest.mark.parametrize("option", ["trim", "balance", "max_size"])
def test_what_needs_all_rows_is_refused_by_name(option):
    with pytest.raises(InputError, match=f"{option} needs the rows in memory.*partial_fit"):
        KMeans(2, **{option: 0.5}).partial_fit(blobs(0, 20, 2, 2))


def test_rows_without_a_direction_move_no_centre():
    model = KMeans(2, metric="cosine").partial_fit([[1, 0], [2, 0], [0, 1]]).partial_fit([[0, 0]])
    assert model.cluster_centers_ == approx(np.eye(2))
    assert (model.labels_.tolist(), model.inertia_) == ([0], 1)


@pytest.mark.parametrize("unit", [1, 1e-200, 1e200])
def test_a_summary_keeps_the_weight_and_the_mean(unit):
    X, summary = blobs(0, 40_000, 24, 5) + 3, Summary(SSE, 1000, np.random.default_rng(0))
    for batch in np.split(X * unit, 100):
        summary.add(batch, np.ones(len(batch)), Workers(1))
    rows, weights = summary.table()
    assert len(rows) <= 2000 + 5000  # The second term is for rows that wait to be thinned.
    assert weights.sum() == approx(len(X), rel=0.03)
    assert np.average(rows / unit, 0, weights) == approx(X.mean(axis=0), abs=0.25)
