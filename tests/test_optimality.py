"""The fast paths against naive oracles, and the searches against exact optima."""

from functools import partial

import naive
import numpy as np
import pytest
from contract import blobs, dense, every_form, fit_by_contract
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from sklearn.metrics import adjusted_rand_score

from rechw import GeneticPNN, HartiganWong, KMeans, Lloyd, NieKMeans, RandomSwap, RecHW
from rechw.seeding.pnn import merged_centers

seeds = st.integers(0, 2**16)


def weighted_blobs(seed, n_rows=90):
    return blobs(seed, n_rows, 3, 8), np.random.default_rng(seed).uniform(0.5, 2, n_rows)


@every_form
@pytest.mark.parametrize(
    ("estimator", "options", "oracle"),
    [
        (Lloyd, {}, naive.lloyd),
        (NieKMeans, {}, naive.nie),
        (HartiganWong, {"quick_transfer": False}, naive.hartigan),
        (HartiganWong, {}, naive.quick_transfer),
        (HartiganWong, {"voronoi": True}, partial(naive.hartigan, voronoi=True)),
    ],
    ids=["lloyd", "nie", "hartigan-wong", "quick transfer", "voronoi"],
)
def test_a_local_search_follows_its_definition(form, estimator, options, oracle):
    for seed in range(3):
        X, weights = weighted_blobs(seed)
        model = estimator(5, init=dense(form(X[:5])), **options).fit(form(X), sample_weight=weights)
        assert model.labels_.tolist() == oracle(X, weights, X[:5]).tolist()


@every_form
def test_global_seeding_follows_its_definition(form):
    for seed in range(4):
        X, weights = weighted_blobs(seed)
        expected = naive.lloyd(X, weights, naive.global_seeding(X, weights, 6))
        labels = Lloyd(6, init="global").fit_predict(form(X), sample_weight=weights)
        assert adjusted_rand_score(labels, expected) == 1


@every_form
def test_maximin_follows_its_definition_from_some_first_row(form):
    X, weights = np.random.default_rng(0).random((60, 3)), np.ones(60)
    ends = [naive.lloyd(X, weights, naive.maximin(X, 9, row)) for row in range(60)]
    possible = [naive.sse(X, weights, end, naive.means(X, weights, end, 9)) for end in ends]
    for seed in range(5):
        assert approx(Lloyd(9, init="maximin", random_state=seed).fit(form(X)).inertia_) in possible


@given(seed=seeds, n_columns=st.sampled_from([1, 2, 40]), k=st.integers(1, 24))
def test_pnn_merges_the_cheapest_pair_each_time(seed, n_columns, k):
    rng = np.random.default_rng(seed)
    centers, weights = rng.normal(size=(24, n_columns)), rng.lognormal(size=24)
    ours, expected = (
        np.column_stack(pnn(centers, weights, k)) for pnn in (merged_centers, naive.pnn)
    )
    np.testing.assert_allclose(ours[ours[:, -1].argsort()], expected[expected[:, -1].argsort()])


@every_form
@pytest.mark.parametrize("effort", ["normal", "high"])
@settings(max_examples=15)
@given(seed=seeds, n_rows=st.integers(4, 8), k=st.integers(2, 3), is_weighted=st.booleans())
def test_kmeans_matches_exhaustive_search(form, effort, seed, n_rows, k, is_weighted):
    rng = np.random.default_rng(seed)
    X = rng.standard_t(2, (n_rows, 3))
    weights = rng.lognormal(size=n_rows) if is_weighted else np.ones(n_rows)
    model = KMeans(k, effort=effort, random_state=seed).fit(form(X), sample_weight=weights)
    assert model.inertia_ == approx(naive.lowest_sse(X, weights, k))


@pytest.mark.parametrize(
    ("model", "allowed_gap"),
    [
        (KMeans(effort="fast"), 0.05),
        (KMeans(), 1e-3),
        (KMeans(effort="high"), 1e-4),
        (RecHW(), 0.02),
        (GeneticPNN(), 0.01),
        (RandomSwap(n_swaps=500), 0.02),
    ],
    ids=str,
)
@pytest.mark.usefixtures("one_column_searched")
def test_searches_come_close_to_the_exact_optimum_on_a_line(model, allowed_gap):
    rng = np.random.default_rng(0)
    for values, k in [(rng.random(300), 6), (rng.normal(size=500), 12), (rng.pareto(2, 400), 15)]:
        fit_by_contract(model.set_params(n_clusters=k), values[:, None])
        assert -1e-9 < model.inertia_ / naive.lowest_sse_on_a_line(values, k) - 1 < allowed_gap


@every_form
def test_kmeans_never_ends_above_its_init(form):
    X = form(blobs(3, 280, 4, 40))
    good = KMeans(25, effort="high", random_state=0).fit(X)
    again = KMeans(25, effort="fast", init=good.cluster_centers_, random_state=1).fit(X)
    assert again.inertia_ <= good.inertia_ * (1 + 1e-12)


def test_whole_weights_act_as_repeated_rows():
    X, counts = blobs(4, 60, 2, 4), np.random.default_rng(4).integers(0, 4, 60)
    weighted = KMeans(4, random_state=0).fit(X, sample_weight=counts)
    assert weighted.inertia_ == approx(KMeans(4, random_state=0).fit(X.repeat(counts, 0)).inertia_)
