"""The indices and the profile on hard inputs, against rational arithmetic."""

import math
import sys
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from rechw import certify, metrics
from rechw.profiles import profile

pytestmark = pytest.mark.filterwarnings("error")

PLAIN = np.random.default_rng(0).normal(size=(9, 3)) * (np.arange(27).reshape(9, 3) % 5 > 0)
LABELS = np.arange(9) % 3
TABLES = {
    "ties": PLAIN.round(),
    "two distinct rows": np.resize(PLAIN[:2], (9, 3)),
    "one distinct row": np.full((9, 3), 0.1),
    "far from zero": PLAIN + 1e9,
    "far apart": PLAIN + 1e9 * (LABELS[:, None] - 1),
    "a far row": PLAIN + 1e12 * np.eye(9, 1),
    "a huge constant column": np.c_[PLAIN, np.full(9, 1e200)],
    "float32 far from zero": np.float32(PLAIN + 1e6),
    "huge float32": np.float32(PLAIN * 1e30),
    "uint8": np.uint8(np.abs(PLAIN) * 100),
    "huge": PLAIN * 1e200,
    "tiny": PLAIN * 1e-200,
}
WEIGHTS = {
    "equal": np.ones(9),
    "some zero": np.array([1, 0, 0.3, 0, 0, 1, 0.3, 0, 1]),
    "extreme": np.array([1e9, 1e-9, 1e9, 1e-9, 1e9, 1e-9, 1e-9, 1e9, 1e-9]),
    "huge": np.linspace(1, 2, 9) * 5e307,
    "tiny": np.linspace(1, 2, 9) * 1e-310,
}
exact = np.vectorize(lambda value: Fraction(float(value)), otypes=[object])


def rounded(value):
    return float(value) if value <= sys.float_info.max else math.inf


def scatter(X, weights):
    return weights @ (X - weights @ X / (sum(weights) or 1)) ** 2


def exact_sse(X, labels, weights):
    return sum(scatter(X[labels == j], weights[labels == j]).sum() for j in set(labels))


def assert_close(found, expected, atol=1e-305):
    assert_allclose(found, expected, rtol=1e-5, atol=atol)


@pytest.mark.parametrize("weighting", WEIGHTS)
@pytest.mark.parametrize("table", TABLES)
def test_every_figure_is_the_exact_one(table, weighting):
    X, weights = exact(TABLES[table]), exact(WEIGHTS[weighting])
    sse, total = exact_sse(X, LABELS, weights), scatter(X, weights).sum()
    n, k = np.count_nonzero(weights), len(set(LABELS[weights > 0]))
    harabasz = rounded((total - sse) / sse * (n - k) / (k - 1)) if sse else np.inf
    gains = {
        (row, j): sse - exact_sse(X, np.where(np.arange(9) == row, j, LABELS), weights)
        for row, j in np.ndindex(9, 3)
    }
    options = {"sample_weight": WEIGHTS[weighting]}

    for form in (np.asarray, sparse.csr_array, pd.DataFrame):
        rows = form(TABLES[table])
        summary = profile(rows, LABELS, **options)
        assert_close(summary.sse[0], rounded(exact_sse(X[::3], LABELS[::3], weights[::3])))
        assert_close(summary.explained, float(1 - sse / total) if total else 0, atol=1e-6)
        assert_close(
            summary.mean, [*map(float, weights @ X / sum(weights))], 1e-9 * summary.spread.max()
        )
        found = metrics.calinski_harabasz(rows, LABELS, **options)
        assert_close(found, harabasz if total else np.nan, atol=1e-9)

        move, best = metrics.best_move(rows, LABELS, **options), max(gains.values())
        assert (move is None) == (best == 0)
        if move:
            assert_close(float(gains[move.row, move.target] / best), 1)

        # Squares that leave float64 are not brought back by weights from its other end.
        if {table, weighting} != {"huge", "tiny"}:
            assert_close(metrics.sse(rows, LABELS, **options), rounded(sse))
            assert_close(metrics.distortion(rows, LABELS, **options), rounded(sse / sum(weights)))
            assert_close(certify(rows, LABELS, **options).sse, rounded(sse))


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_huge_row_without_weight_adds_nothing(form):
    X = form([[0.0], [1], [1e300]])
    assert metrics.sse(X, [0, 0, 0], sample_weight=[1, 1, 0]) == 0.5


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("n_columns", [1, 20])
def test_a_huge_row_leaves_the_others_silhouettes(form, n_columns):
    X = np.c_[[0, 1, 10, 11, 1e250]] * np.eye(1, n_columns)
    found = metrics.silhouette_rows(form(X), [0, 0, 1, 1, 2]).values
    assert_allclose(found, [9.5 / 10.5, 8.5 / 9.5, 8.5 / 9.5, 9.5 / 10.5, 0])


def test_equal_centres_are_not_misplaced():
    centers = [[1], [1], [1], [5]]
    assert metrics.centroid_index(centers, centers[::-1]) == 0
    assert metrics.centroid_index(centers, [[1], [1], [5], [5]]) == 1


def test_nan_in_a_list_of_text_is_a_missing_label():
    with pytest.raises(ValueError, match="no value at row 1"):
        metrics.sse(PLAIN[:3], ["a", math.nan, "b"])
