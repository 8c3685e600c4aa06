import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.metrics import calinski_harabasz_score

from rechw import InputError, metrics

T = np.array([[0.0], [1], [10], [11]])
seeds = st.integers(0, 10**6)


def naive_sse(X, labels, weights):
    total = 0.0
    for label in np.unique(labels[weights > 0]):
        rows, masses = X[labels == label], weights[labels == label]
        total += masses @ ((rows - np.average(rows, axis=0, weights=masses)) ** 2).sum(axis=1)
    return total


def problem(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(9, 3)) * (rng.random((9, 3)) < 0.7)
    return X, rng.permutation(9) % 3, rng.choice([0, 0.5, 1, 4], 9) + np.eye(9)[0]


def test_importing_loads_neither_scipy_nor_scikit_learn():
    code = "import sys, rechw.metrics, rechw.certificate, rechw.preprocessing; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "rechw.metrics" in loaded
    assert not {"scipy", "sklearn"} & set(loaded)


def test_sse_on_paper():
    assert metrics.sse(T, list("aabb")) == 1
    assert metrics.distortion(T, list("aabb")) == 0.25
    assert metrics.sse(T, [7] * 4) == 101
    assert metrics.sse(T, [0, 0, 2, 2], [[0], [99], [12]]) == 1 + 4 + 1
    assert metrics.distortion(T, list("aabb"), sample_weight=[1, 1, 3, 0]) == 0.1
    with pytest.raises(InputError, match="row numbers"):
        metrics.sse(T, [-1, -1, 0, 0], [[0], [10]])


@given(seeds, st.sampled_from([np.asarray, sparse.csr_array]))
def test_sse_matches_the_naive_sum(seed, form):
    X, labels, weights = problem(seed)
    expected = naive_sse(X, labels, weights)
    assert metrics.sse(form(X), labels, sample_weight=weights) == pytest.approx(expected)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_sse_survives_an_offset(form):
    assert metrics.sse(form(np.c_[T, T + 1e12]), [0, 0, 1, 1]) == 2


def test_equal_rows_have_no_error():
    assert metrics.sse(np.full((50_000, 1), 0.1), np.zeros(50_000)) == 0


def test_relative_sse():
    assert metrics.relative_sse([[2, 4], [9, 3]]).tolist() == [[1, 2], [3, 1]]
    assert metrics.relative_sse([0, 0, 1]).tolist() == [1, 1, np.inf]
    with pytest.raises(InputError):
        metrics.relative_sse([1, np.nan])


@given(seeds)
def test_calinski_harabasz_matches_scikit_learn(seed):
    X, labels, _ = problem(seed)
    expected = pytest.approx(calinski_harabasz_score(X, labels))
    assert metrics.calinski_harabasz(X, labels) == expected
    assert metrics.calinski_harabasz(X, labels, sample_weight=0.01) == expected


def test_calinski_harabasz_falls_as_the_sse_rises_at_fixed_k():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(30, 2))
    partitions = [rng.permutation(30) % 4 for _ in range(50)]
    partitions.sort(key=lambda labels: metrics.sse(X, labels))
    assert (np.diff([metrics.calinski_harabasz(X, labels) for labels in partitions]) < 0).all()


def test_calinski_harabasz_at_the_edges():
    assert np.isnan(metrics.calinski_harabasz(T, [0] * 4))
    assert np.isnan(metrics.calinski_harabasz(T, range(4)))
    assert metrics.calinski_harabasz(T.round(-1), [0, 0, 1, 1]) == np.inf


def test_lloyds_fixed_point_is_no_hartigan_optimum():
    X = [[0], [2], [3.5]]
    assert metrics.best_move(X, list("aab")) == (1, "a", "b", pytest.approx(2 - 1.125))
    assert metrics.is_hartigan_optimum(X, list("abb"))
    assert metrics.is_hartigan_optimum(X, list("aaa"))


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_verdicts_survive_overflow_and_underflow(unit):
    assert metrics.best_move(T * unit, [0, 0, 0, 1]).row == 2
    assert metrics.is_hartigan_optimum(T * unit, [0, 0, 1, 1])
    assert metrics.calinski_harabasz(T * unit, [0, 0, 1, 1]) == pytest.approx(200)


@pytest.mark.parametrize("offset", [0, 0.1, 2**40])
def test_a_tie_is_no_improvement(offset):
    assert metrics.is_hartigan_optimum(np.c_[[0, 0, 1, 2, 2]] + offset, [0, 0, 0, 1, 1])


@pytest.mark.parametrize("step", range(1, 30, 4))
def test_a_tie_in_float32_is_no_improvement(step):
    X = np.float32([[0, 0], [0, 0], [1, 1], [2, 2], [2, 2]]) * np.float32(step / 7)
    assert metrics.is_hartigan_optimum(X, [0, 0, 0, 1, 1])


@settings(max_examples=20)
@given(seeds, st.sampled_from([np.asarray, sparse.csr_array]))
def test_best_moves_match_trying_every_move_down_to_an_optimum(seed, form):
    X, labels, weights = problem(seed)
    names = np.unique(labels)
    while True:
        before = naive_sse(X, labels, weights)
        moved = [np.where(np.arange(9) == row, name, labels) for row in range(9) for name in names]
        gain = before - min(naive_sse(X, each, weights) for each in moved)
        move = metrics.best_move(form(X), labels, sample_weight=weights)
        assert (move.gain if move else 0) == pytest.approx(gain, abs=1e-9)
        if move is None:
            break
        labels[move.row] = move.target
        assert naive_sse(X, labels, weights) == pytest.approx(before - gain, abs=1e-9)
