"""The estimators as scikit-learn's users meet them."""

import pickle

import dask.array as da
import naive
import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn.cluster
from contract import ESTIMATORS, assert_same_bits, blobs, every_estimator, every_form
from pytest import approx
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks

from rechw import HartiganWong, InputError, KMeans, Lloyd, MiniBatchKMeans, RecHW, kmeans
from rechw.methods import METHODS

X = blobs(0, 200, 3, 6)
COLUMNS = {"height": X[:, 0], "width": X[:, 1], "depth": X[:, 2]}
ONE_OF_EACH = [make() for name, make in ESTIMATORS.items() if name not in ("fast", "high")]


@pytest.mark.filterwarnings("ignore::rechw.errors.FewDistinctRowsWarning")
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("model", [*ONE_OF_EACH, MiniBatchKMeans()], ids=str)
def test_scikit_learns_checks(model):
    reason = "random draws from weighted and from repeated rows differ, as in scikit-learn's own"
    estimator_checks.check_estimator(
        model,
        expected_failed_checks={
            f"check_sample_weight_equivalence_on_{kind}_data": reason
            for kind in ("dense", "sparse")
        },
    )


@pytest.mark.parametrize(
    "check",
    [
        "check_dataframe_column_names_consistency",
        "check_get_feature_names_out_error",
        "check_transformer_get_feature_names_out_pandas",
        "check_set_output_transform_pandas",
        "check_set_output_transform_polars",
    ],
)
@pytest.mark.filterwarnings("ignore:X .* feature names")
def test_scikit_learns_checks_of_data_frames(check):
    getattr(estimator_checks, check)("KMeans", KMeans(3))


@pytest.mark.parametrize("model", ONE_OF_EACH, ids=str)
def test_an_estimator_is_its_method_of_the_function(model):
    defaults = METHODS[model._method]
    assert {name: getattr(type(model)(), name) for name in defaults} == defaults
    options = {name: getattr(model, name) for name in defaults}
    result = kmeans(X, 8, method=model._method, random_state=3, **options)
    assert clone(model).set_params(random_state=3).fit(X).inertia_ == result.inertia


@every_form
def test_predict_transform_and_score_agree_with_plain_numpy(form):
    model = KMeans(6, random_state=0).fit(form(X))
    new, weights = blobs(1, 5000, 3, 6), np.linspace(0, 2, 5000)
    distances = naive.squared_distances(new, model.cluster_centers_[:, :3])
    assert model.predict(form(new)).tolist() == distances.argmin(axis=1).tolist()
    np.testing.assert_allclose(model.transform(form(new)), distances**0.5, rtol=1e-9)
    assert model.score(form(new), sample_weight=weights) == approx(-weights @ distances.min(axis=1))


@every_estimator
def test_pipeline_and_grid_search(make):
    pipeline = Pipeline([("scale", StandardScaler()), ("cluster", make(random_state=0))])
    search = GridSearchCV(pipeline, {"cluster__n_clusters": [1, 6]}, cv=2, error_score="raise")
    assert len(set(search.fit(X).predict(X))) == 6


@pytest.mark.parametrize("library", [pd, pl], ids=["pandas", "polars"])
def test_data_frames(library):
    frame = library.DataFrame(COLUMNS)
    model = KMeans(2, random_state=0).set_output(transform=library.__name__).fit(frame)
    assert model.feature_names_in_.tolist() == list(COLUMNS)
    assert list(model.transform(frame).columns) == ["kmeans0", "kmeans1"]
    with pytest.raises(ValueError, match="same order"):
        model.predict(frame[["width", "height", "depth"]])
    with pytest.warns(UserWarning, match="feature names"):
        model.predict(X)
    refitted = pickle.loads(pickle.dumps(model)).fit(X)
    assert_same_bits(refitted, model)
    assert not hasattr(refitted, "feature_names_in_")


def test_a_failed_fit_leaves_the_model_unfitted():
    model = KMeans(1000)
    with pytest.raises(InputError):
        model.fit(pd.DataFrame(COLUMNS))
    with pytest.raises(NotFittedError):
        model.predict(X)


def test_scikit_learns_arguments_are_accepted():
    theirs = sklearn.cluster.KMeans(6, n_init=10, algorithm="elkan", copy_x=False, random_state=0)
    ours = KMeans(**theirs.get_params()).fit(X)
    assert ours.inertia_ <= theirs.fit(X.copy()).inertia_ * (1 + 1e-9)
    assert ours.n_searches_ >= 10


def test_a_callable_init_gets_what_scikit_learn_gives_it():
    def first_rows(rows, k, random_state):
        assert isinstance(random_state, np.random.RandomState)
        return rows[:k]

    expected = Lloyd(5, init=X[:5]).fit(X)
    assert_same_bits(Lloyd(5, init=first_rows).fit(pd.DataFrame(COLUMNS)), expected)


def test_every_kind_of_random_state_repeats():
    for state in (int, np.int64, np.random.RandomState, np.random.default_rng):
        first, again, other = (Lloyd(30, random_state=state(seed)).fit(X) for seed in (1, 1, 2))
        assert_same_bits(first, again)
        assert first.inertia_ != other.inertia_


@pytest.mark.parametrize(
    "model", [RecHW(20, n_recombinations=7), HartiganWong(20, n_init=7)], ids=str
)
def test_runs_record_each_local_search(model):
    model.set_params(random_state=0).fit(X)
    assert len(model.runs_) == 7
    for run in model.runs_:
        assert run.inertia == approx(naive.squared_distances(X, run.centers).min(axis=1).sum())
        assert run.inertia >= model.inertia_ * (1 - 1e-9)
        assert run.n_iter >= 1


@every_estimator
def test_history_falls_as_time_passes(make):
    seconds, errors = np.transpose(make(20, random_state=0).fit(X).history_)
    assert (np.diff(seconds) >= 0).all()
    assert (np.diff(errors) <= 1e-6 * errors[0]).all()


@pytest.mark.parametrize("estimator", [Lloyd, HartiganWong])
def test_limits_stop_a_local_search_and_say_so(estimator):
    rows = blobs(0, 3000, 2, 1)
    full, capped, loose = (
        estimator(20, init=rows[:20], **limit).fit(rows)
        for limit in ({}, {"max_iter": 2}, {"tol": 0.01})
    )
    assert (full.converged_, capped.converged_, loose.converged_) == (True, False, False)
    assert capped.n_iter_ == 2 < loose.n_iter_ < full.n_iter_


def test_it_prints_only_when_verbose(capsys):
    quiet = KMeans(6, random_state=0).fit(X)
    assert capsys.readouterr() == ("", "")
    assert_same_bits(KMeans(6, random_state=0, verbose=1).fit(X), quiet)
    assert f"inertia {quiet.inertia_:.8g}" in capsys.readouterr().out.splitlines()[-1]


def test_only_kmeans_fits_dask_data():
    rows = da.from_array(X, chunks=(80, 3))
    model = KMeans(6, random_state=0).fit(rows)
    assert model.labels_.compute().tolist() == model.predict(X).tolist()
    assert model.score(rows) == approx(-model.inertia_)
    with pytest.raises(InputError, match="use KMeans for Dask"):
        Lloyd(6).fit(rows)


@every_estimator
@pytest.mark.parametrize(
    "bits",
    [
        lambda: np.random.PCG64(0).jumped(),
        lambda: np.random.Philox(key=1),
        lambda: np.random.MT19937(0).jumped(),
    ],
    ids=["jumped", "keyed", "legacy"],
)
def test_equal_generators_give_equal_results(make, bits):
    rows = np.random.default_rng(0).random((300, 8))
    first, second = (
        make(20, init="bradley-fayyad", random_state=np.random.Generator(bits())).fit(rows)
        for _ in range(2)
    )
    assert_same_bits(first, second)


def test_predict_follows_centres_that_are_changed_in_place():
    model = KMeans(2, random_state=0).fit([[0.0], [1], [10]])
    assert model.predict([[0]]).tolist() == [0]
    model.cluster_centers_[0] = 20
    assert model.predict([[0]]).tolist() == [1]


def test_verbose_prints_the_route_and_the_longest_chain(capsys):
    model = KMeans(3, verbose=1, random_state=0).fit(np.random.default_rng(0).random((5000, 2)))
    assert "256 micro-clusters" in model.route_
    assert (
        f"Route: {model.route_}\nLongest chain: {model.longest_chain_:.0%}"
        in capsys.readouterr().out
    )
