"""What stands in for the rest of scikit-learn's k-means, and the export to ONNX."""

import inspect

import naive
import numpy as np
import onnxruntime
import pytest
import skl2onnx
import sklearn.cluster
from contract import blobs, dense, every_form
from pytest import approx
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import rechw

X = blobs(0, 400, 3, 6)


@pytest.mark.parametrize("name", ["MiniBatchKMeans", "k_means", "kmeans_plusplus"])
def test_the_signature_is_scikit_learns(name):
    ours, theirs = (
        [(each.name, each.kind, each.default) for each in signature.parameters.values()]
        for signature in (
            inspect.signature(getattr(home, name)) for home in (rechw, sklearn.cluster)
        )
    )
    assert ours == theirs


def test_k_means_returns_what_scikit_learns_does():
    weights = np.arange(len(X)) % 3
    centers, labels, inertia, n_iter = rechw.k_means(
        X, 6, sample_weight=weights, random_state=0, return_n_iter=True
    )
    distances = naive.squared_distances(X, centers)
    assert (labels == distances.argmin(axis=1)).all()
    assert inertia == approx(weights @ distances.min(axis=1))
    assert inertia <= sklearn.cluster.k_means(X, 6, sample_weight=weights, random_state=0)[2]
    assert n_iter >= 1
    assert len(rechw.k_means(X, 6)) == 3


@every_form
def test_kmeans_plusplus_draws_one_row_of_positive_weight_from_each_far_group(form):
    groups, weights = np.arange(len(X)) % 5, np.arange(len(X)) % 2
    rows = form(X + 1e3 * groups[:, None])
    centers, indices = rechw.kmeans_plusplus(rows, 5, sample_weight=weights, random_state=0)
    assert (centers == dense(rows)[indices]).all()
    assert sorted(groups[indices]) == [0, 1, 2, 3, 4]
    assert weights[indices].all()


@pytest.mark.parametrize(
    "options", [{"x_squared_norms": np.ones(3)}, {"n_local_trials": 0}, {"n_local_trials": 10**9}]
)
def test_kmeans_plusplus_refuses_bad_options(options):
    with pytest.raises(rechw.InputError, match=next(iter(options))):
        rechw.kmeans_plusplus(X, 3, **options)


def exported(model, rows):
    graph = skl2onnx.to_onnx(model, rows[:1])
    return onnxruntime.InferenceSession(graph.SerializeToString()).run(None, {"X": rows})


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("offset", "options"),
    [
        (0, {}),
        (1e4, {}),
        (0, {"metric": "cosine"}),
        (0, {"trim": 0.1}),
        (0, {"balance": 0}),
        (0, {"metric": "cosine", "balance": 0}),
        (0, {"metric": "cosine", "trim": 0.1}),
    ],
)
def test_onnx_predicts_and_transforms_as_the_model_does(offset, options, dtype):
    model = rechw.KMeans(6, random_state=0, **options).fit((X + offset).astype(dtype))
    new = X + np.random.default_rng(1).normal(size=X.shape) + offset
    new = np.vstack([new, model.cluster_centers_, [[offset] * 3]]).astype(dtype)
    labels, distances = exported(model, new)
    assert (labels == model.predict(new))[:-1].all()
    if options.get("metric") and "trim" not in options:
        assert labels[-1] == 0  # A row of zeros.
    assert distances == approx(model.transform(new), abs=5e-3 if dtype == np.float32 else 1e-6)


def test_onnx_takes_a_pipeline_a_stream_and_whole_numbers():
    rows = (10 * X).astype(np.int64)
    pipeline = make_pipeline(StandardScaler(), rechw.KMeans(4, random_state=0)).fit(X)
    assert (exported(pipeline, X)[0] == pipeline.predict(X)).all()
    stream = rechw.MiniBatchKMeans(4, random_state=0).partial_fit(rows)
    assert (exported(stream, rows)[0] == stream.predict(rows)).all()
    with pytest.raises(NotFittedError):
        exported(rechw.KMeans(), X)
