"""The contract under generated data and options, and the same bits on any number of threads."""

import numpy as np
import pytest
from contract import (
    ESTIMATORS,
    FORMS,
    assert_same_bits,
    blobs,
    dense,
    every_estimator,
    every_form,
    fit_by_contract,
)
from hypothesis import given, settings
from hypothesis import strategies as st

from rechw import HartiganWong, KMeans, Lloyd, RecHW
from rechw.methods import LOCAL_SEARCHES, SEEDINGS

VALUES = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "ties": lambda rng, shape: rng.integers(0, 4, shape),
    "binary": lambda rng, shape: rng.random(shape) < 0.2,
    "heavy tails": lambda rng, shape: rng.standard_cauchy(shape),
    "far from zero": lambda rng, shape: 1000 + rng.normal(size=shape),
    "duplicates": lambda rng, shape: rng.normal(size=shape)[rng.zipf(1.5, shape[0]) % shape[0]],
}
WEIGHTS = {
    "none": lambda rng, n: None,
    "some zero": lambda rng, n: np.r_[1, rng.integers(0, 3, n - 1)],
    "uneven": lambda rng, n: rng.lognormal(0, 3, n),
}


@st.composite
def problems(draw):
    """(X, weights, k, seed)"""
    seed = draw(st.integers(0, 2**16))
    rng = np.random.default_rng(seed)
    shape = draw(st.integers(1, 120)), draw(st.sampled_from([1, 2, 3, 9, 32, 33, 150]))
    X = VALUES[draw(st.sampled_from(list(VALUES)))](rng, shape)
    X = X.astype(draw(st.sampled_from(["float64", "float32"])))
    X = FORMS[draw(st.sampled_from(["narrow", "narrow", "sparse"]))](X)
    weights = WEIGHTS[draw(st.sampled_from(list(WEIGHTS)))](rng, shape[0])
    return X, weights, draw(st.integers(1, min(shape[0], 20))), seed


@every_estimator
@given(problem=problems())
def test_every_estimator_keeps_the_contract(make, problem):
    X, weights, k, seed = problem
    fit_by_contract(make(k, random_state=seed), X, weights)


@pytest.mark.parametrize("init", SEEDINGS)
@settings(max_examples=20)
@given(problem=problems(), name=st.sampled_from(list(ESTIMATORS)))
def test_every_seeding_goes_with_every_estimator(init, problem, name):
    X, weights, k, seed = problem
    fit_by_contract(ESTIMATORS[name](k, init=init, random_state=seed), X, weights)


@given(
    problem=problems(),
    recombination_init=st.sampled_from(SEEDINGS),
    local_search=st.sampled_from(LOCAL_SEARCHES),
    mutation=st.booleans(),
    weighted_pool=st.booleans(),
)
def test_every_setting_of_rec_hw_keeps_the_contract(problem, **options):
    X, weights, k, seed = problem
    if options["weighted_pool"]:
        options["recombination_init"] = "k-means++"
    fit_by_contract(ESTIMATORS["rec-hw"](k, random_state=seed, **options), X, weights)


@pytest.mark.parametrize("estimator", [KMeans, RecHW, HartiganWong, Lloyd])
@pytest.mark.parametrize("limit", [{"max_iter": 1}, {"tol": 0.05}], ids=str)
@settings(max_examples=8)
@given(problem=problems())
def test_a_fit_that_is_cut_short_keeps_the_contract(estimator, limit, problem):
    X, weights, k, seed = problem
    fit_by_contract(estimator(k, random_state=seed, **limit), X, weights)


@every_form
@pytest.mark.parametrize("time_limit", [1e-6, 0.05])
def test_a_time_limit_returns_a_valid_result(form, time_limit):
    fit_by_contract(KMeans(12, time_limit=time_limit), form(blobs(0, 250, 4, 9)))


@every_estimator
@every_form
@pytest.mark.usefixtures("one_column_searched")
def test_an_init_array_gives_the_clusters_their_numbers(make, form):
    X = np.repeat([0.0, 100, 200], [5, 20, 10])[:, None] + np.linspace(0, 1, 35)[:, None]
    init = dense(form(np.array([[190.0], [5], [120]])))
    model = fit_by_contract(make(3, init=init), form(X))
    assert model.labels_.tolist() == [1] * 5 + [2] * 20 + [0] * 10


def assert_threads_change_nothing(make, X, k):
    alone = fit_by_contract(make(k, n_jobs=1, random_state=5), X)
    for n_jobs in (2, 3):
        assert_same_bits(alone, make(k, n_jobs=n_jobs, random_state=5).fit(X))


@every_estimator
@every_form
def test_threads_change_no_bit(make, form):
    assert_threads_change_nothing(make, form(blobs(1, 280, 5, 30)), 12)


@pytest.mark.parametrize("name", ["fast", "normal", "hartigan-wong"])
@pytest.mark.parametrize(
    ("n_rows", "n_columns", "k", "form"),
    [(60_000, 2, 20, "narrow"), (12_000, 48, 70, "wide"), (6000, 20, 10, "sparse")],
)
def test_threads_change_no_bit_where_rows_are_split_or_summarised(name, n_rows, n_columns, k, form):
    X = FORMS[form](blobs(2, n_rows, n_columns, k).astype(np.float32))
    assert_threads_change_nothing(ESTIMATORS[name], X, k)
