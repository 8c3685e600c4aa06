"""Each path of the default search, reached on small data: hard inputs, limits and threads."""

from importlib import import_module

import numpy as np
import pytest
from contract import assert_same_bits, blobs, fit_by_contract
from scipy import sparse

from rechw import HartiganWong, KMeans, Lloyd, RandomSwap, seeding
from rechw.classic import random_swap
from rechw.local import descent
from rechw.points import base
from rechw.points.dense import DensePoints
from rechw.search import dividing, level_search, levels, route
from rechw.workers import Workers

refine = import_module("rechw.seeding.refine")

# The shape (N, D, K) that leads to each path, and a function that only that path calls.
PATHS = {
    "cells": ((1500, 3, 6), levels, "Cells"),
    "sample": ((3200, 24, 4), levels, "importance_sample"),
    "gram": ((120, 60, 6), levels, "GramPoints"),
    "projection": ((1000, 144, 4), levels, "principal_components"),
    "shortlists": ((300, 150, 50), descent, "with_shortlists"),
    "regions": ((600, 24, 70), level_search, "improve_by_regions"),
}


@pytest.fixture(params=PATHS)
def path(request, monkeypatch):
    """(X, k) for a path. The test fails unless it is taken."""
    (n_rows, n_columns, k), module, name = PATHS[request.param]
    monkeypatch.setattr(base, "TASK_WORK", 1e4)
    if request.param in ("cells", "sample", "regions"):
        monkeypatch.setattr(route, "_MAX_PASS_WORK", 5e3)
        monkeypatch.setattr(dividing, "CALL_WORK", 1e5)
    if request.param == "projection":
        monkeypatch.setattr(route, "_MAX_GRAM_ROWS", 0)
    real, calls = getattr(module, name), []

    def spy(*arguments):
        calls.append(name)
        return real(*arguments)

    monkeypatch.setattr(module, name, spy)
    yield blobs(0, n_rows, n_columns, k), k
    assert calls


@pytest.mark.parametrize(
    "objective", [{"metric": "cosine"}, {"trim": 0.1}, {"metric": "cosine", "trim": 0.1}], ids=str
)
def test_every_objective_keeps_the_contract_on_any_threads(path, objective):
    X, k = path
    alone = fit_by_contract(KMeans(k, n_jobs=1, **objective), X)
    assert_same_bits(alone, KMeans(k, n_jobs=3, random_state=0, **objective).fit(X))


def test_n_init_and_a_seeding_are_honoured(path, monkeypatch):
    X, k = path
    calls, maximin = [], seeding.BY_NAME["maximin"]
    monkeypatch.setitem(
        seeding.BY_NAME, "maximin", lambda *given: calls.append(1) or maximin(*given)
    )
    model = fit_by_contract(KMeans(k, n_init=50 if k < 50 else 5, init="maximin"), X)
    assert model.n_searches_ >= model.n_init
    assert calls == [1]


def test_n_init_is_honoured_by_regions_under_size_limits(monkeypatch):
    monkeypatch.setattr(route, "_MAX_PASS_WORK", 5e3)
    model = fit_by_contract(KMeans(40, n_init=3, balance=0), blobs(0, 400, 3, 40))
    assert model.route_.startswith("regions")
    assert model.n_searches_ == 3


def test_threads_change_no_bit(path):
    X, k = path
    alone = fit_by_contract(KMeans(k, n_jobs=1), X)
    for n_jobs in (2, 3):
        assert_same_bits(alone, KMeans(k, n_jobs=n_jobs, random_state=0).fit(X))


def test_hard_rows_and_weights_keep_the_contract(path):
    X, k = path
    rng = np.random.default_rng(0)
    fit_by_contract(KMeans(k), X, 10.0 ** rng.integers(-9, 10, len(X)))
    fit_by_contract(KMeans(k), X * rng.standard_cauchy((len(X), 1)))
    fit_by_contract(KMeans(k), (X * 1e-30).astype(np.float32))
    fit_by_contract(KMeans(k), X[rng.zipf(1.2, len(X)) % len(X)])


def test_starts_and_limits_keep_the_contract(path):
    X, k = path
    for options in ({"init": X[[0] * k]}, {"max_iter": 1}, {"time_limit": 0}, {"time_limit": 1e-3}):
        fit_by_contract(KMeans(k, **options), X)


def test_a_good_start_is_not_made_worse_when_time_is_up(path):
    X, k = path
    good = KMeans(k, random_state=0).fit(X)
    hurried = KMeans(k, init=good.cluster_centers_, time_limit=0, random_state=0).fit(X)
    assert hurried.inertia_ <= good.inertia_ * (1 + 1e-12)


def test_a_huge_outlier_takes_one_centre_and_spoils_no_other(path):
    X, k = path
    without = KMeans(k - 1, random_state=0).fit(X[1:]).inertia_
    for dtype, far in [("f8", 1e12), ("f8", 1e200), ("f4", 1e37)]:
        X[0] = far
        model = KMeans(k, random_state=0).fit(X.astype(dtype))
        assert model.converged_
        assert model.inertia_ == pytest.approx(without, rel=0.03)


@pytest.mark.parametrize("path", ["sample", "regions"], indirect=True)
def test_sparse_rows_keep_the_contract(path):
    X, k = path
    fit_by_contract(KMeans(k), sparse.csr_array(X * (X > 1)))


@pytest.mark.parametrize("path", ["regions"], indirect=True)
def test_nearly_as_many_clusters_as_rows(path):
    X = path[0][:150]
    fit_by_contract(KMeans(148), X)
    fit_by_contract(KMeans(148), np.vstack([X, np.zeros((400, X.shape[1]))]))


@pytest.mark.parametrize("model", [HartiganWong(50), RandomSwap(50, n_swaps=60)], ids=str)
def test_quick_transfer_and_swaps_on_threads(model, monkeypatch):
    monkeypatch.setattr(base, "TASK_WORK", 2e3)
    X, weights = blobs(1, 300, 150, 9), 10.0 ** np.random.default_rng(1).integers(-4, 5, 300)
    alone = fit_by_contract(type(model)(**model.get_params()).set_params(n_jobs=1), X, weights)
    assert_same_bits(
        alone, model.set_params(n_jobs=3, random_state=0).fit(X, sample_weight=weights)
    )


@pytest.mark.parametrize("effort", ["fast", "normal"])
@pytest.mark.parametrize("path", ["regions"], indirect=True)
def test_regions_find_every_one_of_many_separate_clusters(path, effort):
    rng = np.random.default_rng(0)
    truth = np.repeat(np.arange(150), rng.integers(4, 20, 150))
    X = rng.normal(0, 10, (150, 24))[truth] + rng.normal(size=(len(truth), 24))
    labels = KMeans(150, effort=effort, random_state=0).fit(X).labels_
    assert len(set(zip(truth, labels, strict=True))) == len(set(labels)) == 150


@pytest.mark.parametrize(
    ("model", "module"),
    [(RandomSwap(9, n_swaps=80), random_swap), (Lloyd(9, init="refine"), refine)],
    ids=["swaps", "refine"],
)
def test_work_cut_into_short_calls_finds_the_same_clusters(model, module, monkeypatch):
    monkeypatch.setattr(base, "TASK_WORK", 2e3)
    X = blobs(2, 900, 5, 9)
    whole = fit_by_contract(model, X).inertia_
    monkeypatch.setattr(module, "CALL_WORK", 100)
    assert fit_by_contract(model, X).inertia_ == pytest.approx(whole, rel=1e-3)


def test_sums_taken_on_threads_are_those_of_one_pass():
    rng = np.random.default_rng(0)
    points = DensePoints(rng.normal(size=(2000, 5)), rng.random(2000) + 0.1)
    points.move_work, labels = 1e5, rng.integers(7, size=2000)
    with Workers(3) as workers:
        alone, shared = (points.partition(labels, 7, workers=w) for w in (None, workers))
    assert points.centers(shared) == pytest.approx(points.centers(alone), abs=1e-13)
    assert (shared.clusters["count"] == alone.clusters["count"]).all()
    assert (shared.bounds == alone.bounds).all()


@pytest.mark.parametrize("seed", range(3))
def test_tiny_groups_that_the_sample_misses_get_their_centres(seed, monkeypatch):
    monkeypatch.setattr(route, "_summaries", lambda *_: [route.Level("sample", 400, 24)])
    rng = np.random.default_rng(seed)
    truth = np.repeat(np.arange(20), [400] * 12 + [3] * 8)
    X = rng.normal(0, 5, (20, 24))[truth] + rng.normal(0, 0.5, (len(truth), 24))
    labels = fit_by_contract(KMeans(20), X).labels_
    assert len(set(zip(truth, labels, strict=True))) == 20
