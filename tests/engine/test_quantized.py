"""8-bit scores only propose: each instruction set of this processor gives the exact answers."""

import naive
import numpy as np
import pytest
from contract import blobs
from numpy.testing import assert_allclose
from programs import run

from rechw._numba.byte_products import usable_instruction_sets
from rechw.assign import Assigner, assigner, quantized
from rechw.workers import Workers

SERIAL = Workers(1)


def outlier_column(X):
    X[:, 3] *= 1e4
    return X


def outlier_rows(X):
    X[::50] *= 1e12
    return X


CHANGES = {
    "plain": lambda X: X,
    "offset": lambda X: X + 1e6,
    "tiny": lambda X: X * 1e-30,
    "outlier column": outlier_column,
    "outlier rows": outlier_rows,
    "far groups": lambda X: X + 1e4 * (np.arange(len(X)) % 2)[:, None],
    "ties": lambda X: (X > 2).astype(float),
    "copies": lambda X: X[np.arange(len(X)) % 9],
}


@pytest.fixture(params=usable_instruction_sets(), ids=lambda each: type(each).__name__)
def instructions(request, monkeypatch):
    """The test fails unless 8-bit scores are used."""
    calls = []
    monkeypatch.setattr(
        assigner, "checked_instruction_set", lambda: calls.append(1) or request.param
    )
    yield request.param
    assert calls


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
@pytest.mark.parametrize(("dtype", "n_columns", "k"), [("f4", 131, 130), ("f8", 48, 350)])
def test_labels_and_distances_are_those_of_float64(instructions, change, dtype, n_columns, k):
    assert quantized.gives_exact_sums(instructions)
    rows = change(blobs(0, 1000 + k, n_columns, 40)).astype(dtype)
    X, centers = rows[k:], rows[:k].astype(float)
    centers = centers[np.lexsort(centers.T[::-1])]  # So that a tie goes to the first.
    table = naive.squared_distances(X, centers)
    labels, distances = Assigner(centers).nearest(X, SERIAL)
    assert labels.tolist() == table.argmin(axis=1).tolist()
    assert Assigner(centers).labels(X, SERIAL).tolist() == labels.tolist()
    assert_allclose(distances, table.min(axis=1), 1e-12)


def test_a_bias_counts(instructions):
    rows, bias = blobs(1, 700, 100, 5), np.linspace(0, 60, 200)
    expected = (naive.squared_distances(rows[200:], rows[:200]) + bias).argmin(axis=1)
    assert Assigner(rows[:200], bias).labels(rows[200:], SERIAL).tolist() == expected.tolist()


@pytest.mark.parametrize("name", ["plain", "far groups"])
def test_top_lists_are_nearly_the_nearest(instructions, name):
    X = CHANGES[name](blobs(2, 400, 64, 10))
    table = naive.squared_distances(X, X)
    listed = np.take_along_axis(table, Assigner(X).top(X, 12, SERIAL), 1)
    assert_allclose(listed, np.sort(table)[:, :12], 0.03)


def test_an_instruction_set_that_gives_wrong_sums_is_not_used(monkeypatch):
    monkeypatch.setattr(quantized, "multiply_tile", lambda *given: given[-1].fill(0))
    assert quantized.checked_instruction_set.__wrapped__() is None


def test_a_generic_processor_predicts_without_them(tmp_path):
    program = """
import numpy as np
from rechw._numba.byte_products import usable_instruction_sets
from rechw.assign import Assigner
from rechw.workers import Workers
X = np.random.default_rng(0).normal(size=(200, 100))
print(usable_instruction_sets(), (Assigner(X).labels(X, Workers(1)) == np.arange(200)).all())
"""
    assert run(program, NUMBA_CPU_NAME="generic", NUMBA_CACHE_DIR=tmp_path) == "() True\n"
