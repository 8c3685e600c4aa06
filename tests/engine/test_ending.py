"""Every descent ends, and says truly whether it has converged."""

import naive
import numpy as np
import pytest
import sklearn.cluster
from contract import blobs, every_estimator, every_form, fit_by_contract
from scipy import sparse

from rechw import HartiganWong, KMeans, Lloyd
from rechw.kernels.sweeps import HARTIGAN, LLOYD, VORONOI
from rechw.local.descent import converge
from rechw.local.stopping import UNLIMITED
from rechw.points.dense import DensePoints
from rechw.workers import Workers


@every_estimator
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_evenly_spaced_rows_far_from_zero_do_not_cycle(make, form):
    X = form((1000 + np.arange(2000))[:, None] * [0.1, 1.3])
    fit_by_contract(make(1000 if make is KMeans else 300), X)


@every_form
@pytest.mark.parametrize("seed", range(4))
def test_the_voronoi_rule_ends_with_extreme_weights(form, seed):
    rng = np.random.default_rng(seed)
    X, weights = form(rng.normal(size=(300, 2))), 10 ** rng.uniform(-15, 15, 300)
    assert fit_by_contract(HartiganWong(100, voronoi=True), X, weights).converged_


@pytest.mark.parametrize("rule", [HARTIGAN, VORONOI, LLOYD])
def test_a_margin_too_small_for_the_rounding_grows_until_nothing_moves(rule):
    X = np.float32(1e4 + np.random.default_rng(0).integers(0, 40, (3000, 2)) / 1024)
    points = DensePoints(X, np.ones(len(X)))
    points.epsilon = 1e-30
    part = points.partition(np.arange(len(X)) % 200, 200)
    assert converge(points, part, rule, UNLIMITED, Workers(1))[1]
    assert part.tally["epsilon"][0] > 1e-30 or rule != HARTIGAN


@every_estimator
@pytest.mark.parametrize("seed", range(4))
def test_centres_that_float32_cannot_hold_converge_in_float64(make, seed):
    X = (3.6e7 + 4 * np.random.default_rng(seed).normal(size=(60, 9))).astype("f4")
    model = fit_by_contract(make(11), X)
    assert model.converged_
    assert model.cluster_centers_.dtype == np.float64


def test_places_in_float32_degrees_converge():
    X = np.float32([48.1, 11.6] + blobs(0, 50_000, 2, 30) / 100)
    assert fit_by_contract(KMeans(12), X).converged_


@every_estimator
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_rows_that_differ_in_their_last_bits_fill_every_cluster(make, form, dtype):
    rng = np.random.default_rng(0)
    row = rng.normal(size=4).astype(dtype)
    X = row + np.spacing(row) * rng.integers(0, 3, (100, 4)).astype(dtype)
    assert len(set(fit_by_contract(make(3), form(X)).labels_)) == 3


@pytest.mark.parametrize(("n_columns", "k"), [(1, 1500), (3, 700)])
@pytest.mark.usefixtures("one_column_searched")
def test_extreme_weights_end_no_higher_than_scikit_learn(n_columns, k):
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(3000, n_columns)), 10 ** rng.uniform(-15, 15, 3000)
    theirs = sklearn.cluster.KMeans(k, random_state=0).fit(X, sample_weight=weights)
    assert fit_by_contract(KMeans(k), X, weights).inertia_ <= theirs.inertia_


@pytest.mark.parametrize("max_iter", [1, 2, 3])
def test_each_of_lloyds_iterations_moves_the_centres_once(max_iter):
    X = np.array([[0.0], [1], [2], [6], [7], [12]])
    model = Lloyd(2, init=[[0], [1]], max_iter=max_iter).fit(X)
    centers = np.array([[0.0], [1]])
    for _ in range(max_iter):
        centers = naive.means(X, np.ones(6), naive.assign(X, centers), 2)
    np.testing.assert_allclose(model.cluster_centers_, centers)
    assert model.n_iter_ == max_iter
