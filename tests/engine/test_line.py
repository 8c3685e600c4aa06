"""One column is solved exactly."""

import itertools

import naive
import numpy as np
import pytest
from contract import assert_same_bits, fit_by_contract, pad, peak_bytes
from scipy import sparse

from rechw import KMeans, kmeans
from rechw.search import line
from rechw.workers import Workers

VALUES = {
    "normal": lambda rng, n: rng.normal(size=n),
    "heavy tails": lambda rng, n: rng.standard_cauchy(n) ** 3,
    "evenly spaced": lambda rng, n: rng.permutation(n) - 7.0,
    "duplicates": lambda rng, n: rng.integers(n // 2, size=n) / 8,
    "offset": lambda rng, n: 1e12 + rng.permutation(50 * n)[:n],
    "far groups": lambda rng, n: 1e9 * rng.integers(3, size=n) + rng.normal(size=n),
    "magnitudes": lambda rng, n: 10 ** rng.uniform(-30, 30, n),
    "float32": lambda rng, n: rng.normal(100, 1, n).astype("f4"),
}
WEIGHTS = {
    "none": lambda rng, n: np.ones(n),
    "counts": lambda rng, n: rng.integers(4, size=n).astype(float),
    "extreme": lambda rng, n: 10 ** rng.uniform(-15, 15, n),
    "two kinds": lambda rng, n: rng.choice([1e-15, 1e15], n, p=[0.9, 0.1]),
}


def sse_of_labels(values, weights, labels):
    """About the true means, which the centres' precision may not hold."""
    runs = [(labels == label) & (weights > 0) for label in np.unique(labels)]
    return sum(naive.sse_of_values(values[run], weights[run]) for run in runs)


@pytest.mark.parametrize("weigh", WEIGHTS.values(), ids=WEIGHTS)
@pytest.mark.parametrize("draw", VALUES.values(), ids=VALUES)
def test_every_k_gives_the_optimum(draw, weigh):
    rng = np.random.default_rng(0)
    values, weights = draw(rng, 90), weigh(rng, 90)
    lowest = naive.lowest_sses_on_a_line(values, weights)
    for k in range(1, len(np.unique(values[weights > 0])) + 1):
        labels = fit_by_contract(KMeans(k), values[:, None], weights).labels_
        assert sse_of_labels(values, weights, labels) == pytest.approx(lowest[k - 1], 1e-9, 0)


@pytest.mark.parametrize("seed", range(10, 16))
@pytest.mark.parametrize("name", ["evenly spaced", "magnitudes"])
def test_heavy_values_do_not_magnify_the_rounding_of_their_centres(name, seed):
    rng = np.random.default_rng(seed)
    values, weights = VALUES[name](rng, 60), WEIGHTS["extreme"](rng, 60)
    costs = [kmeans(values[:, None], k, sample_weight=weights).inertia for k in range(2, 61)]
    np.testing.assert_allclose(costs, naive.lowest_sses_on_a_line(values, weights)[1:], 1e-9)


@pytest.mark.parametrize("draw", VALUES.values(), ids=VALUES)
def test_a_coarse_line_and_short_kernel_calls_keep_the_optimum(draw, monkeypatch):
    for name, value in {"_COARSENING": 4, "_LEAST_COARSE": 8, "_CALL_VALUES": 7}.items():
        monkeypatch.setattr(line, name, value)
    rng = np.random.default_rng(1)
    values, weights = draw(rng, 400), rng.lognormal(0, 3, 400)
    lowest = naive.lowest_sses_on_a_line(values, weights)
    for k in (2, 3, 5, 11):
        labels = kmeans(values[:, None], k, sample_weight=weights).labels
        assert sse_of_labels(values, weights, labels) == pytest.approx(lowest[k - 1], 1e-9, 0)


@pytest.mark.parametrize(
    ("scale", "dtype"), [(1e20, "f4"), (1e-30, "f4"), (1e140, "f8"), (1e-140, "f8")]
)
def test_squares_that_overflow_or_vanish_change_nothing(scale, dtype):
    X = np.random.default_rng(0).normal(size=(200, 1))
    scaled = fit_by_contract(KMeans(7), (X * scale).astype(dtype))
    assert scaled.labels_.tolist() == KMeans(7).fit(X).labels_.tolist()


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_values_that_differ_in_their_last_bits_fill_every_cluster(dtype):
    steps = np.random.default_rng(0).integers(12, size=(100, 1)).astype(dtype)
    for k in range(2, 13):
        assert len(set(fit_by_contract(KMeans(k), 1 + steps * np.finfo(dtype).eps).labels_)) == k


def test_a_long_line_with_ties_everywhere_is_cut_evenly():
    result = kmeans(np.arange(100_000.0)[:, None], 3001)
    assert set(result.sizes) == {33, 34}


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_a_sparse_column_gives_the_dense_result(dtype):
    X = np.random.default_rng(0).normal(size=(500, 1)).clip(0).astype(dtype)
    model = fit_by_contract(KMeans(9), sparse.csr_array(X))
    assert model.labels_.tolist() == KMeans(9).fit(X).labels_.tolist()


def test_neither_seed_nor_effort_nor_threads_matter():
    X = np.random.default_rng(0).normal(size=(20_000, 1))
    other = KMeans(40, effort="fast", random_state=1, n_jobs=1).fit(X)
    assert_same_bits(fit_by_contract(KMeans(40), X), other)


def test_the_route_is_named_and_other_objectives_are_searched():
    X = np.random.default_rng(0).normal(size=(200, 1))
    assert kmeans(X, 4).route == line.ROUTE
    assert line.ROUTE not in (kmeans(X, 4, trim=0.1).route, kmeans(pad(X, 2), 4).route)


def test_a_start_gives_only_the_numbering():
    X = np.random.default_rng(0).normal(size=(300, 1))
    model = fit_by_contract(KMeans(4, init=np.array([[0.3], [0.1], [0.4], [0.2]])), X)
    assert model.cluster_centers_[:, 0].argsort().tolist() == [1, 3, 0, 2]
    assert model.inertia_ == pytest.approx(naive.lowest_sse_on_a_line(X[:, 0], 4))


def test_a_time_limit_is_kept_by_handing_over_to_the_search(monkeypatch):
    X = np.random.default_rng(0).normal(size=(3000, 1))
    assert kmeans(X, 30, time_limit=3600).route == line.ROUTE
    fit_by_contract(KMeans(30, time_limit=0), X)
    # This clock passes the deadline during the first pass over the line.
    readings = itertools.chain([0.0] * 4, itertools.repeat(np.inf))
    monkeypatch.setattr(line, "search_clock", lambda: next(readings))
    monkeypatch.setattr(line, "_CALL_VALUES", 100)
    assert kmeans(X, 30, time_limit=0.05).route != line.ROUTE


def test_a_long_line_can_be_interrupted(monkeypatch):
    checks = []
    monkeypatch.setattr(line, "_CALL_VALUES", 100)
    monkeypatch.setattr(Workers, "checkpoint", lambda workers: checks.append(workers))
    kmeans(np.random.default_rng(0).normal(size=(10_000, 1)), 100)
    assert len(checks) > 50


def test_memory_does_not_grow_with_k():
    X = np.random.default_rng(0).normal(size=(50_000, 1))
    assert peak_bytes(lambda: kmeans(X, 2000)) < 120 * len(X)
