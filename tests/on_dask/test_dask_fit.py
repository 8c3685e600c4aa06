"""The contract of a fit on awkward blocks, without a cluster."""

import pickle
import subprocess
import sys
import warnings

import contract
import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rechw
from rechw import InputError, KMeans, distributed
from rechw.api.predicting import Predictor
from rechw.distributed import blocks, budgets, fitting
from rechw.errors import FewDistinctRowsWarning

pytestmark = pytest.mark.usefixtures("in_process")


@pytest.fixture
def tiny_summaries(monkeypatch):
    """So that small data is summarised, and few of its rows are loose."""
    monkeypatch.setattr(fitting, "summary_size", lambda k, *_: max(1 * max(k, 25), 16 * k))


def blobs(n=600, k=5, d=3, seed=0):
    """Sorted by cluster."""
    rng = np.random.default_rng(seed)
    return rng.normal(size=(k, d))[np.sort(rng.integers(k, size=n))] * 8 + rng.normal(size=(n, d))


def squares(X, centers):
    return np.square(X[:, None].astype(float) - centers).sum(axis=2)


def assert_contract(X, result, weights=None):
    weights = np.ones(len(X)) if weights is None else weights
    assert isinstance(result.labels, da.Array)
    labels, d2 = result.labels.compute(), squares(X, result.centers)
    own = d2[np.arange(len(X)), labels]
    np.testing.assert_allclose(own, d2.min(axis=1), rtol=1e-9)
    assert result.inertia == pytest.approx(weights @ own, rel=1e-9)
    assert result.history[-1].inertia == result.inertia
    masses = np.bincount(labels, weights, len(result.centers))
    assert masses.all()
    assert (np.diff(masses) <= 0).all()
    if result.converged:
        means = [np.average(X, 0, weights * (labels == j)) for j in range(len(masses))]
        np.testing.assert_allclose(result.centers, means, rtol=1e-6, atol=1e-9)
        rest = masses[labels] - weights
        movable = (rest > 1e-9) & (weights > 0)
        costs = d2 * masses / (masses + weights[:, None])
        costs[np.arange(len(X)), labels] = np.inf
        savings = own[movable] * masses[labels][movable] / rest[movable]
        assert (savings <= costs[movable].min(axis=1) * (1 + 1e-5)).all()


LAYOUTS = {
    "one block": lambda X: da.from_array(X),
    "empty blocks": lambda X: da.from_array(X, ((0, 250, 0, 350, 0), 3)),
    "fewer rows than K": lambda X: da.from_array(X, ((1, 2, 3, 594), 3)),
    "three levels": lambda X: da.from_array(X, (9, 3)),
    "split columns": lambda X: da.from_array(X, (200, 1)),
    "unknown sizes": lambda X: (A := da.from_array(X, (200, 2)))[A[:, 0] < np.inf],
    "frame": lambda X: dd.from_pandas(pd.DataFrame(X, columns=list("abc")), npartitions=4),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_in_memory_clusters(layout, tiny_summaries):
    X = blobs()
    result = distributed.fit(LAYOUTS[layout](X), 5, random_state=0)
    assert_contract(X, result)
    assert result.converged
    assert result.inertia == pytest.approx(rechw.kmeans(X, 5, random_state=0).inertia)


@settings(max_examples=15)
@given(st.integers(0, 999), st.integers(1, 9), st.sampled_from(["f4", "f8"]), st.booleans())
def test_high_effort_reaches_a_hartigan_optimum(seed, k, dtype, is_weighted):
    rng = np.random.default_rng(seed)
    X = rng.standard_t(2, size=(500, 2)).round(1).astype(dtype)
    weights = rng.integers(4, size=500) * rng.random(500) if is_weighted else None
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(fitting, "summary_size", lambda k, *_: max(25, 16 * k))
        result = distributed.fit(
            da.from_array(X, (170, 2)), k, sample_weight=weights, effort="high", random_state=seed
        )
    assert result.converged
    assert result.centers.dtype == dtype
    assert_contract(X, result, weights)


def test_normal_converges_on_data_without_clusters(tiny_summaries):
    X = np.random.default_rng(0).normal(size=(6000, 8))
    result = distributed.fit(da.from_array(X, (3000, 8)), 6, random_state=0)
    assert result.converged
    assert_contract(X, result)
    assert result.n_iter <= 25  # A border that stayed at the summary's size would take far more.


def test_only_high_goes_on_where_the_border_must_stay_narrow(monkeypatch, tiny_summaries):
    monkeypatch.setattr(budgets, "GATHERED_BYTES", 0)
    X = np.random.default_rng(0).normal(size=(6000, 8))
    normal, high = (
        distributed.fit(da.from_array(X), 6, effort=effort, random_state=0)
        for effort in ("normal", "high")
    )
    assert (normal.converged, high.converged) == (False, True)
    assert 10 <= normal.n_iter < high.n_iter
    assert_contract(X, normal)


@pytest.mark.parametrize("n_rows", [10**5, 10**9])
def test_the_border_never_holds_the_data(n_rows):
    widest = budgets.Border.of(10_000, n_rows, 32).at(1000)
    assert 10_000 < widest <= min(n_rows / 4, 2**26 / (8 * 32))


def test_tall_columns_are_not_joined_into_one_block(monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 800)
    assert blocks.as_row_blocks(da.zeros((1000, 10), chunks=(1000, 1))).chunksize == (10, 10)


def test_the_estimator_is_lazy_and_agrees_with_memory():
    X = blobs()
    frame = LAYOUTS["frame"](X)
    model = KMeans(5, random_state=0).fit(frame)
    labels, distances = model.predict(frame), model.transform(frame)
    assert all(isinstance(each, da.Array) for each in (model.labels_, labels, distances))
    np.testing.assert_array_equal(labels, model.labels_)
    np.testing.assert_allclose(distances, np.sqrt(squares(X, model.cluster_centers_)))
    assert model.score(frame) == pytest.approx(-model.inertia_)
    np.testing.assert_array_equal(frame.assign(cluster=labels).compute().cluster, labels)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).predict(frame), labels)
    with pytest.raises(InputError, match="2 columns, but the centres have 3"):
        distributed.predict(da.zeros((4, 2)), Predictor(model.cluster_centers_))


def test_a_pickled_model_holds_no_training_rows():
    X = np.random.default_rng(0).normal(size=(20_000, 2))
    model = KMeans(2, random_state=0).fit(da.from_array(X, chunks=(10_000, 2)))
    assert X[7].tobytes() not in pickle.dumps(model)
    assert len(model.labels_.compute()) == len(X)


def test_transform_passes_over_empty_blocks():
    X = blobs()
    distances = distributed.transform(LAYOUTS["empty blocks"](X), Predictor(X[:2]))
    assert distances.shape == (600, 2)
    np.testing.assert_allclose(distances, np.sqrt(squares(X, X[:2])), atol=1e-9)


@pytest.mark.parametrize("kind", ["memory", "array", "series"])
def test_weights_follow_their_rows(kind):
    X, weights = blobs(), np.r_[np.zeros(150), np.arange(450.0)]
    frame = dd.from_pandas(pd.DataFrame(X).assign(w=weights), npartitions=4)
    given = {"memory": weights, "array": da.from_array(weights, 77), "series": frame.w}[kind]
    result = distributed.fit(frame.drop(columns="w"), 4, sample_weight=given, random_state=0)
    assert_contract(X, result, weights)


def test_given_centres_keep_their_order_and_never_get_worse(tiny_summaries):
    X = np.random.default_rng(0).normal(size=(900, 12))
    best = rechw.kmeans(X, 4, random_state=0)
    init = best.centers[::-1]
    result = distributed.fit(da.from_array(X, (300, 12)), 4, init=init, max_iter=1, random_state=0)
    assert result.inertia <= best.inertia * (1 + 1e-12)
    np.testing.assert_array_equal(squares(result.centers, init).argmin(axis=1), range(4))


@pytest.mark.parametrize("limit", [{"max_iter": 1}, {"time_limit": 1e-3}, {"tol": 0.9}])
def test_a_limit_ends_the_passes_with_an_exact_result(limit, tiny_summaries):
    X = np.random.default_rng(0).random((2000, 2))
    result = distributed.fit(da.from_array(X, (500, 2)), 9, random_state=0, **limit)
    assert (result.n_iter, result.converged) == (1, False)
    assert_contract(X, result)


def test_the_data_is_read_once_and_then_once_for_each_iteration():
    X, reads = blobs(), []
    lazy = da.from_array(X, (200, 3)).map_blocks(lambda b: reads.append(1) or b, meta=X[:0])
    result = distributed.fit(lazy, 5, random_state=0)
    assert len(reads) == 3 * (1 + result.n_iter)


def test_a_rare_far_row_gets_its_own_centre(tiny_summaries):
    X = np.r_[np.tile([0.0, 1, 10, 11], 500), 1e4][:, None]
    assert distributed.fit(da.from_array(X, 300), 3, random_state=0).inertia == pytest.approx(500)


def test_clusters_that_the_summary_missed_are_filled(monkeypatch, tiny_summaries):
    monkeypatch.setattr(
        "rechw.summaries.summary.summarize",
        lambda points, *_: points.take([0], points.weights.sum(keepdims=True)),
    )
    X = np.r_[np.zeros(500), 0.1, 0.2, 0.3][:, None]
    result = distributed.fit(da.from_array(X), 4, max_iter=1, random_state=0)
    assert_contract(X, result)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_too_few_distinct_rows_give_one_warning(dtype, tiny_summaries):
    X = np.repeat([0.1, 0.2, 0.7], 150)[:, None].astype(dtype)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        result = distributed.fit(da.from_array(X, 100), 5, random_state=0)
    assert [warning.category for warning in caught] == [FewDistinctRowsWarning]
    assert "3" in str(caught[0].message) and "5" in str(caught[0].message)
    assert result.inertia == 0
    assert set(result.labels.compute()) == {0, 1, 2}


def test_float32_far_from_the_origin():
    T = np.array([[0], [1], [10], [11]])
    X = np.r_[T - 1e6, T + 1e6].astype(np.float32)
    assert distributed.fit(da.from_array(X, 3), 4, random_state=0).inertia == 2


@pytest.mark.parametrize("seed", range(4))
def test_moves_too_small_for_float32_centres_do_not_prevent_convergence(seed):
    X = (np.random.default_rng(seed).normal(size=(2000, 4)) + 1e6).astype(np.float32)
    result = distributed.fit(da.from_array(X, (500, 4)), 4, random_state=0)
    assert result.converged
    means = [X[result.labels.compute() == j].mean(axis=0, dtype=float) for j in range(4)]
    np.testing.assert_allclose(result.centers, means, rtol=2e-7)


@pytest.mark.parametrize("layout", ["three levels", "frame", "empty blocks"])
def test_a_bad_cell_is_named_by_its_global_row(layout):
    X = blobs()
    X[587, 2] = X[599, 0] = np.nan
    with pytest.raises(InputError, match="NaN at row 587, column 2"):
        distributed.fit(LAYOUTS[layout](X), 5)


def test_predict_names_a_bad_cell_too():
    X = blobs()
    X[587, 2] = np.inf
    with pytest.raises(InputError, match="infinity at row 587, column 2"):
        distributed.predict(da.from_array(X, 100), Predictor(X[:2])).compute()
    with pytest.raises(InputError, match=r"in block 3, .* row 137"):
        distributed.predict(LAYOUTS["frame"](X), Predictor(X[:2])).compute()


def frame_of(**columns):
    return dd.from_pandas(pd.DataFrame(columns), npartitions=2)


@pytest.mark.parametrize(
    ("X", "options", "message"),
    [
        (da.ones((1, 2)), {}, "more clusters than rows"),
        (da.ones((0, 2)), {}, "no rows"),
        (da.ones(5), {}, "2-D"),
        (frame_of(a=[1, 2]).a, {}, "2-D"),
        (da.arange(900.0, chunks=300)[:, None] * 1e200, {}, "do not fit in float64"),
        (da.arange(900.0, chunks=300)[:, None] / 1e200, {}, "do not fit in float64"),
        (frame_of(a=range(6)), {"sample_weight": frame_of(w=range(4)).w}, "3 rows has 2 weights"),
        (da.ones((5, 1), dtype=complex), {}, "Complex"),
        (frame_of(a=[1, 2], b=["x", "y"]), {}, "column 'b'"),
        (frame_of(a=pd.array([1, 2, None], "Int64")), {}, "NaN at row 2"),
        (da.ones((9, 1), chunks=2), {"sample_weight": np.r_[np.ones(8), -1]}, "row 8 has -1"),
        (da.ones((9, 1), chunks=2), {"sample_weight": np.zeros(9)}, "zero for every row"),
        (da.ones((9, 1), chunks=2), {"sample_weight": np.ones(8)}, "each of the 9 rows"),
    ],
)
def test_bad_data_is_refused(X, options, message, tiny_summaries):
    with pytest.raises(InputError, match=message):
        distributed.fit(X, 2, **options)


@pytest.mark.parametrize(
    "option",
    [{"effort": "most"}, {"init": "best"}, {"init": [[1.0]]}, {"max_iter": 0}, {"speed": 1}],
)
def test_bad_options_are_refused_before_any_pass(option):
    unreadable = da.from_delayed(dask.delayed(pytest.fail)("read"), (9, 2), float)
    with pytest.raises(InputError, match=next(iter(option))):
        distributed.fit(unreadable, 2, **option)


def test_without_the_extra_the_error_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(InputError, match=r'pip install -e "\.\[dask\]"'), distributed.cluster():
        pass


def test_is_dask_imports_no_dask():
    code = "import sys, rechw.distributed as d; sys.exit(d.is_dask([]) or 'dask' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize("effort", ["fast", "normal"])
@pytest.mark.parametrize("n_columns", [3, 30])
def test_cosine_keeps_the_contract_and_matches_the_fit_in_memory(effort, n_columns):
    rng = np.random.default_rng(0)
    X = contract.blobs(0, 30_000, n_columns, 6) * rng.lognormal(size=(30_000, 1))
    X[::1000] = 0
    lazy, options = da.from_array(X, (4000, n_columns)), {"metric": "cosine", "random_state": 0}
    model = KMeans(6, effort=effort, **options).fit(lazy)
    assert model.score(lazy) == pytest.approx(-model.inertia_)
    model.labels_ = model.labels_.compute()
    contract.assert_contract(model, X, None, [])
    assert model.inertia_ <= KMeans(6, **options).fit(X).inertia_ * 1.005


def test_trim_is_refused_by_name():
    with pytest.raises(InputError, match="trim needs the rows in memory"):
        KMeans(2, trim=0.1).fit(da.ones((9, 2)))
