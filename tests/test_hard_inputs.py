"""Kinds of input that have broken other k-means programs, through every estimator and engine."""

import re

import numpy as np
import pytest
from contract import (
    FORMS,
    assert_same_bits,
    blobs,
    dense,
    every_estimator,
    every_form,
    fit_by_contract,
    follows_hartigan,
    pad,
)
from pytest import approx

from rechw import HartiganWong, InputError, KMeans, Lloyd
from rechw.methods import EFFORTS

pytestmark = pytest.mark.usefixtures("one_column_searched")

LONG_FORMS = {name: form for name, form in FORMS.items() if name != "gram"}
every_long_form = pytest.mark.parametrize("form", LONG_FORMS.values(), ids=LONG_FORMS)


def col(*values):
    return np.array(values, float)[:, None]


T = col(0, 1, 10, 11)


@pytest.fixture
def fit(make, form):
    """Fits the test's estimator on the test's form of X, and asserts the contract."""

    def run(X, k, weights=None, **options):
        if isinstance(options.get("init"), np.ndarray):
            options["init"] = dense(form(options["init"]))
        return fit_by_contract(make(k, **options), form(X), weights)

    return run


def first_column(model):
    return sorted(model.cluster_centers_[:, 0])


@pytest.mark.parametrize("offset", [1e12, 1e14])
def test_rows_with_few_digits_to_spare_are_clustered_as_near_zero(offset):
    X = np.random.default_rng(0).normal(size=(20_000, 2)) + offset
    far, near = (KMeans(5, random_state=0).fit(rows) for rows in (X, X - offset))
    assert far.converged_ or offset == 1e14  # There a centre is rounded by up to 0.008.
    assert far.inertia_ == approx(near.inertia_, rel=1e-3)


@every_form
@pytest.mark.parametrize("call", ["fit", "partial_fit"])
def test_a_value_beside_which_the_others_would_vanish_is_refused(form, call):
    X = blobs(0, 300, 2, 3)
    X[0, 0] = 1e200
    assert len(set(getattr(KMeans(4), call)(form(X)).labels_)) == 4
    X[0, 0] = np.finfo(float).max
    with pytest.raises(InputError, match=r"1.8e\+308 among values near"):
        getattr(KMeans(4), call)(form(X))


def assert_pairs(model):
    first, second = model.labels_.reshape(-1, 2).T
    assert first.tolist() == second.tolist()
    assert len(set(first)) == len(first)


@every_estimator
@every_form
class TestEverywhere:
    def test_ties_do_not_cycle(self, fit):
        assert fit(col(0, 0, 1, 2, 2), 2, init=col(0.5, 2)).inertia_ == approx(2 / 3)
        assert fit(col(0, 0, 0.3, 0.6, 0.6), 2).inertia_ == approx(0.06)

    def test_hartigan_leaves_lloyds_fixed_point(self, fit):
        model = fit(col(0, 2, 3.5), 2, init=col(1, 3.5))
        if isinstance(model, Lloyd):
            assert model.inertia_ == approx(2)
        elif follows_hartigan(model):
            assert model.inertia_ == approx(1.125)

    def test_too_few_distinct_rows(self, fit):
        labels = fit(np.repeat(col(1, 2, 3), 50, axis=0), 5).labels_
        assert [len(set(copies)) for copies in labels.reshape(3, 50)] == [1, 1, 1]
        assert len(set(fit(np.zeros((6, 2)), 2).labels_)) == 1
        assert fit(T, 3, weights=[1, 0, 0, 1]).inertia_ == 0

    def test_empty_cluster_at_the_start(self, fit):
        assert fit(T, 3, init=col(0.5, 10.5, 1000)).inertia_ == approx(0.5)
        assert fit(T, 3, init=col(5, 5, 5)).inertia_ == approx(0.5)

    def test_every_k(self, fit):
        errors = [fit(col(*range(12)) ** 2, k).inertia_ for k in range(1, 13)]
        assert errors[-1] == 0 < min(errors[:-1])

    def test_labels_belong_to_the_returned_centres(self, fit, form):
        for seed in range(20 if form is FORMS["narrow"] else 3):
            X = np.random.default_rng(seed).integers(0, 8, (80, 2)).astype(float)
            fit(X, 6, random_state=seed)

    def test_stale_bounds_after_a_jump(self, fit):
        rng = np.random.default_rng(0)
        fit(rng.standard_cauchy((400, 2)), 40, init=rng.normal(1e4, 1, (40, 2)))

    def test_extreme_weights(self, fit):
        model = fit(col(0, 4, 500), 2, weights=np.array([1e9, 1e9, 1e-9]))
        assert first_column(model) == approx([0, 4])

    def test_zero_weight(self, fit):
        model = fit(col(0, 1, 10, 11, 1000), 2, weights=np.array([1.0, 1, 1, 1, 0]))
        assert model.inertia_ == approx(1)
        assert model.labels_[4] == model.labels_[3]

    def test_cancellation(self, fit):
        assert fit(np.r_[T - 1e6, T + 1e6].astype(np.float32), 4).inertia_ == approx(2)
        assert fit(T + 1e12, 2).inertia_ == approx(1)

    @pytest.mark.parametrize(
        "X", [np.float32(T * 1e20), np.float32(T * 1e-30), T * 1e140, T / 1e140]
    )
    def test_squares_that_overflow_or_vanish(self, fit, X):
        assert_pairs(fit(X, 2))

    def test_squares_beyond_float64_are_clustered_or_refused(self, make, form):
        for X in (T * 1e200, T * 1e-200):
            try:
                assert_pairs(make(2, random_state=0).fit(form(X)))
            except InputError as refusal:
                assert re.search("large|small|scale", str(refusal))

    def test_nan_is_located(self, fit):
        with pytest.raises(InputError, match="NaN at row 2, column 1"):
            fit(np.c_[T, col(1, 1, np.nan, 1)], 2)

    def test_predicting_the_other_precision(self, make, form):
        for fitted, predicted in [("float32", "float64"), ("float64", "float32")]:
            model = make(2, random_state=0).fit(form(T.astype(fitted)))
            assert model.cluster_centers_.dtype == fitted
            assert model.predict(form(T.astype(predicted))).tolist() == model.labels_.tolist()

    def test_more_columns_than_rows(self, fit):
        assert fit(pad(T, 701), 2).inertia_ == approx(1)


@every_estimator
@every_long_form
class TestManyRows:
    def test_slow_drift(self, fit):
        model = fit(col(*range(2000)), 2, init=col(0, 1))
        assert first_column(model) == approx([499.5, 1499.5], abs=1e-9)

    def test_sums_do_not_saturate(self, make, form):
        model = make(1, random_state=0).fit(form(np.full((200_000, 1), 0.1, np.float32)))
        assert model.cluster_centers_[0, 0] == np.float32(0.1)
        assert model.inertia_ == 0

    def test_a_rare_far_point_gets_its_own_centre(self, fit, make):
        # Uniform draws, which are all that Random Swap makes, rarely meet one row in 20,001.
        options = {"init": "k-means++"} if make().init == "random" else {}
        model = fit(np.r_[np.tile(T, (5000, 1)), col(1e4)], 3, **options)
        assert model.inertia_ == approx(5000)


@every_estimator
def test_a_light_cluster_can_be_the_best_to_join_without_being_near(make):
    fit_by_contract(make(51), np.random.default_rng(0).integers(0, 4, (200, 150)).astype(float))


@every_form
def test_weights_do_not_cycle(form):
    X = form(np.array([[2.0, 2], [4, 0], [4, 4], [5, 2]]))
    for seed in range(5):
        model = HartiganWong(2, voronoi=True, max_iter=1000, random_state=seed)
        assert fit_by_contract(model, X, [8, 2, 1, 3]).converged_


@every_form
@pytest.mark.parametrize("effort", EFFORTS)
def test_easy_grid(effort, form):
    grid, corners = np.mgrid[:50:10, :50:10], np.mgrid[-1:2:2, -1:2:2]
    X = form((grid.reshape(2, -1, 1) + corners.reshape(2, 1, -1)).reshape(2, -1).T.astype(float))
    for seed in range(100 if form is FORMS["narrow"] else 3):
        assert KMeans(25, effort=effort, random_state=seed).fit(X).inertia_ == approx(200), seed


@every_estimator
@every_form
def test_sparse_rows_do_not_stick_to_their_seeds(fit):
    model = fit(np.c_[np.eye(40), np.repeat([0.1, -0.1], 20)], 2)
    assert model.inertia_ == approx(38) or not follows_hartigan(model)


@every_estimator
@pytest.mark.parametrize("n_columns", [2, 40])
def test_dtypes_and_layouts_fit_as_a_plain_copy(make, n_columns):
    X = pad(col(0, 1, 254, 255), n_columns)
    locked = X.copy()
    locked.flags.writeable = False
    plain = make(2, random_state=0).fit(X)
    for variant in [
        *(X.astype(dtype) for dtype in ("uint8", "int64", "float16", ">f8", "longdouble", object)),
        np.asfortranarray(X),
        np.repeat(X, 2, axis=1)[:, ::2],
        locked,
        X.tolist(),
    ]:
        assert_same_bits(make(2, random_state=0).fit(variant), plain)
        assert plain.predict(variant).tolist() == plain.labels_.tolist()
    single = make(2, random_state=0).fit(X.astype("float32"))
    assert_same_bits(make(2, random_state=0).fit(X.astype(">f4")), single)


@every_estimator
def test_two_starts_on_copies_of_one_row(make):
    for seed in (4, 6, 9):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(40, 8))[rng.zipf(1.5, 150) % 40]
        k = len(np.unique(X, axis=0)) // 2
        fit_by_contract(make(k, init=X[:k]), X)


@pytest.mark.parametrize("make", [KMeans, HartiganWong])
@pytest.mark.parametrize("gap", [1e4, 1e5])
@pytest.mark.parametrize("n_rows", [400, 500])  # The frame samples both groups, or only one.
def test_float32_groups_far_apart_end_at_a_local_optimum(make, gap, n_rows):
    X = np.random.default_rng(0).normal(size=(n_rows, 100)).astype(np.float32)
    X[::2] += gap
    fit_by_contract(make(20), X)


@pytest.mark.parametrize("options", [{}, {"balance": 0}, {"trim": 0.1}], ids=str)
def test_centres_are_float64_only_where_float32_is_too_coarse_for_them(options):
    noise = 3 * np.random.default_rng(0).normal(size=(500, 2))
    far = np.float32(noise + 1e7)
    single, double = (fit_by_contract(KMeans(3, **options), X) for X in (far, np.float64(far)))
    assert single.converged_
    assert single.inertia_ == approx(double.inertia_, rel=1e-3)
    assert KMeans(3, **options).fit(np.float32(noise + 100)).cluster_centers_.dtype == np.float32
