import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse

from rechw import InputError
from rechw.profiles import profile, readable

PEOPLE = pd.DataFrame({"age": [20, 22, 60, 62], "spend": [5, 9, 9, 5], "shop": [0.1] * 4})
PAIRS = [0, 0, 1, 1]


def test_a_case_worked_on_paper():
    summary = profile(PEOPLE, PAIRS)
    assert summary.sizes.tolist() == [2, 2]
    assert_allclose(summary.centers, [[21, 7, 0.1], [61, 7, 0.1]])
    assert_allclose(summary.sse, [10, 10])
    assert summary.explained == pytest.approx(1600 / 1620)
    assert_allclose(summary.explained_by_column, [1600 / 1604, 0, 0])
    assert [[str(trait) for trait in summary.traits(j)] for j in (0, 1)] == [
        ["low age"],
        ["high age"],
    ]
    assert summary.telling_columns(1).tolist() == [0]


@given(
    seed=st.integers(0, 99),
    shape=st.sampled_from([(9, 1), (50, 3), (1500, 200)]),
    form=st.sampled_from([np.asarray, np.float32, sparse.csr_array]),
)
def test_agrees_with_plain_averages(seed, shape, form):
    rng = np.random.default_rng(seed)
    X = rng.integers(-3, 9, shape).astype(float)
    labels, weights = rng.permutation(len(X)) % 3, rng.uniform(0.1, 4, len(X))
    summary = profile(form(X), labels, sample_weight=weights)
    for j in range(3):
        rows, mass = X[labels == j], weights[labels == j]
        center = np.average(rows, 0, mass)
        assert_allclose(summary.centers[j], center, atol=1e-12)
        assert_allclose(
            summary.spreads[j] ** 2, np.average((rows - center) ** 2, 0, mass), atol=1e-9
        )
        assert_allclose(summary.sse[j], (mass @ (rows - center) ** 2).sum(), atol=1e-9)
        assert_allclose(summary.shares[j], mass.sum() / weights.sum())
    total = (weights @ (X - np.average(X, 0, weights)) ** 2).sum()
    assert_allclose(summary.explained, 1 - summary.sse.sum() / total, atol=1e-12)


def test_centres_are_in_original_units_and_the_sse_in_the_clustered_ones():
    scaled = PEOPLE.to_numpy()[:, :2] / 2
    summary = profile(PEOPLE, PAIRS, clustered=scaled, centers=[[10.5, 3.5], [31.5, 3.5]])
    assert_allclose(summary.centers[:, 0], [21, 61])
    assert_allclose(summary.sse, [2.5, 4.5])


def test_columns_far_from_zero_keep_their_digits():
    summary = profile(PEOPLE + 1e12, PAIRS)
    assert_allclose(summary.sse, [10, 10])
    assert readable(summary.centers[0, 0], summary.digits["age"]) == "1000000000021"


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_the_unit_changes_no_contrast(unit):
    plain, summary = profile(PEOPLE, PAIRS), profile(PEOPLE * unit, PAIRS)
    assert_allclose(summary.contrasts, plain.contrasts, atol=1e-12)
    assert_allclose(summary.spreads / unit, plain.spreads)


def test_empty_and_weightless_clusters_have_no_centre():
    summary = profile(PEOPLE, [0, 0, 0, 1], 3, sample_weight=[1, 1, 0, 0])
    assert summary.sizes.tolist() == [3, 1, 0]
    assert np.isnan(summary.centers[1:]).all()
    assert summary.sse.tolist() == [10, 0, 0]
    assert summary.traits(1) == []


def test_identical_rows_explain_nothing():
    summary = profile(np.full((7, 2), 0.1), [0, 0, 0, 1, 1, 1, 1])
    assert (summary.explained, summary.traits(0)) == (0, [])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"labels": [0, 1]}, "each of the 4 rows"),
        ({"labels": [0, 1, 1, -2]}, "counted from 0"),
        ({"labels": [0, 1, 1, 10**13]}, "GiB"),
        ({"k": 1}, "at least 2"),
        ({"columns": ["a"]}, "1 column names"),
        ({"clustered": [[1.0]]}, "clustered has 1 rows"),
        ({"centers": [[1.0]]}, "centers must have shape"),
    ],
)
def test_bad_input_names_its_cause(options, cause):
    with pytest.raises(InputError, match=cause):
        profile(PEOPLE, **{"labels": PAIRS, **options})


def test_it_loads_no_heavy_library():
    code = "import sys, rechw.profiles; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"scipy", "numba", "sklearn", "matplotlib"} & set(loaded)
