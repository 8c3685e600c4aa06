"""Bad input gets one error that names the cause."""

import numpy as np
import pandas as pd
import pytest
from contract import every_estimator
from scipy import sparse

from rechw import GeneticPNN, HartiganWong, InputError, KMeans, RandomSwap, RecHW, kmeans

X = np.arange(12.0).reshape(6, 2)


def with_cell(value):
    changed = X.copy()
    changed[4, 1] = value
    return changed


BAD_DATA = [
    (with_cell(np.nan), "NaN at row 4, column 1"),
    (with_cell(-np.inf), "infinity at row 4, column 1"),
    (sparse.csc_array(with_cell(np.inf)), "infinity at row 4, column 1"),
    (np.ma.masked_equal(X, 3), "masked"),
    (np.empty((0, 2)), "no rows"),
    (np.empty((6, 0)), "no columns"),
    (X[:, 0], "2-D"),
    (X.reshape(3, 2, 2), "2-D"),
    (X + 1j, "Complex"),
    ([[1, 2], [3]], "only numbers"),
    (pd.DataFrame({"age": [1, 2], "name": ["a", "b"]}), "only numbers"),
    (X.astype("datetime64[D]"), "dates"),
]


@pytest.mark.parametrize(("data", "cause"), BAD_DATA, ids=[cause for _, cause in BAD_DATA])
def test_bad_data(data, cause):
    with pytest.raises(InputError, match=cause):
        kmeans(data, 1)
    with pytest.raises(InputError, match=cause):
        KMeans(1).fit(data)


@pytest.mark.parametrize("method", ["predict", "transform", "score"])
def test_bad_new_rows(method):
    apply = getattr(KMeans(2, random_state=0).fit(X), method)
    with pytest.raises(InputError, match="NaN at row 4, column 1"):
        apply(with_cell(np.nan))
    with pytest.raises(InputError, match="X has 1 features, but KMeans is expecting 2"):
        apply(X[:, :1])


@every_estimator
def test_bad_cluster_counts(make):
    for k in (0, -1, 2.5, "2", None, True):
        with pytest.raises(InputError, match=r"n_clusters.*at least 1"):
            make(k).fit(X)
    for k in (7, 10**15):
        with pytest.raises(InputError, match="more clusters than rows"):
            make(k).fit(X)


@pytest.mark.parametrize(
    ("weights", "cause"),
    [
        ([1, 1, -1, 1, 1, 1], "not negative; row 2"),
        ([1, 1, 1, np.nan, 1, 1], "finite.*row 3"),
        ([0] * 6, "zero for every row"),
        ([1] * 5, "each of the 6 rows"),
        (np.ones((6, 1)), "each of the 6 rows"),
    ],
)
def test_bad_weights(weights, cause):
    with pytest.raises(InputError, match=cause):
        KMeans(2).fit(X, sample_weight=weights)


@every_estimator
def test_bad_init(make):
    for init in ("kmeans++", X[:3], X[:2, :1], with_cell(np.nan)[4:], 3, lambda *_, **__: X):
        with pytest.raises(InputError, match="init"):
            make(2, init=init).fit(X)


@pytest.mark.parametrize(
    ("estimator", "option", "value"),
    [
        (KMeans, "effort", "extreme"),
        (KMeans, "time_limit", -1),
        (KMeans, "time_limit", np.nan),
        (KMeans, "time_limit", "60"),
        (KMeans, "n_init", 0),
        (KMeans, "n_init", "many"),
        (KMeans, "max_iter", 0),
        (KMeans, "tol", -1e-4),
        (KMeans, "n_jobs", 0),
        (KMeans, "random_state", -1),
        (KMeans, "random_state", "seed"),
        (KMeans, "algorithm", "macqueen"),
        (RecHW, "population_size", 0),
        (RecHW, "n_recombinations", -1),
        (RecHW, "recombination_init", "best"),
        (RecHW, "local_search", "macqueen"),
        (HartiganWong, "n_candidates", 0),
        (HartiganWong, "n_init", 1.5),
        (RandomSwap, "n_swaps", -1),
        (GeneticPNN, "n_generations", -1),
    ],
)
def test_bad_options(estimator, option, value):
    with pytest.raises(InputError, match=option):
        estimator(2, **{option: value}).fit(X)


def test_unknown_names_list_the_known_ones():
    with pytest.raises(InputError, match=r"'hartigan'.*hartigan-wong"):
        kmeans(X, 2, method="hartigan")
    with pytest.raises(InputError, match=r"efort.*effort"):
        kmeans(X, 2, efort="high")
    with pytest.raises(InputError, match="n_swaps"):
        kmeans(X, 2, method="lloyd", n_swaps=3)


def test_work_beyond_memory_is_refused_with_its_size():
    with pytest.raises(InputError, match=r"needs [\d,.]+ GiB"):
        kmeans(np.broadcast_to(np.uint8(1), (10**9, 10**4)), 2)
    with pytest.raises(InputError, match=r"needs [\d,.]+ GiB"):
        kmeans(sparse.eye_array(10**5, 10**9, format="csr"), 10**5)


@pytest.mark.parametrize(
    ("method", "option"),
    [
        ("kmeans", "n_init"),
        ("lloyd", "n_init"),
        ("rec-hw", "population_size"),
        ("rec-hw", "n_recombinations"),
        ("genetic-pnn", "n_generations"),
        ("random-swap", "n_swaps"),
    ],
)
def test_a_count_beyond_memory_is_refused_by_name(method, option):
    with pytest.raises(InputError, match=rf"{option}=[\d,]+ needs [\d,.]+ GiB"):
        kmeans(X, 2, method=method, **{option: 10**14})


def test_candidates_have_a_limit():
    with pytest.raises(InputError, match=r"n_candidates .* limit of 1,000"):
        kmeans(X, 2, method="lloyd", n_candidates=1001)


@pytest.mark.usefixtures("one_column_searched")
def test_starts_that_do_not_fit_side_by_side_are_refused(monkeypatch):
    monkeypatch.setattr("rechw.limits.memory_limit", lambda: 2**27)
    with pytest.raises(InputError, match="20,000 starts needs"):
        kmeans(np.arange(500.0)[:, None], 2, n_init=20_000)
