"""No step of a fit needs a table of K x K or N x K, or a copy of the rows."""

import numpy as np
import pytest
from contract import peak_bytes
from scipy import sparse

from rechw import KMeans, Lloyd, RecHW
from rechw.api.numbering import like
from rechw.workers import Workers

K = 4000


@pytest.mark.parametrize("init", ["rows", "one row", "density-peaks"])
def test_many_clusters_need_no_square_table(init):
    X = np.random.default_rng(0).normal(size=(2 * K, 4))
    init = {"rows": X[:K], "one row": X[[0] * K]}.get(init, init)
    model = KMeans(K, init=init, effort="fast", n_jobs=1, random_state=0)
    assert peak_bytes(lambda: model.fit(X)) < 8 * K * K / 3


def test_many_clusters_keep_the_numbers_of_their_start():
    rng = np.random.default_rng(0)
    start, shuffle = rng.normal(size=(K, 16)), rng.permutation(K)
    centers = start + rng.normal(0, 0.01, start.shape)
    centers[:600] = 50 + rng.normal(size=(600, 16))
    order = like(start, centers[shuffle], Workers(1))
    assert sorted(order) == list(range(K))
    assert (shuffle[order][600:] == np.arange(600, K)).all()


def test_the_weighted_pool_does_not_copy_the_rows():
    X = np.random.default_rng(0).normal(size=(20_000, 200))
    options = {"population_size": 2, "n_recombinations": 2, "init": "random", "max_iter": 2}
    model = RecHW(3, weighted_pool=True, n_jobs=1, random_state=0, **options)
    assert peak_bytes(lambda: model.fit(X)) < X.nbytes / 3


@pytest.mark.parametrize("model", [KMeans(20), Lloyd(20, init="density-peaks")], ids=str)
def test_sparse_columns_without_a_value_cost_only_their_place_in_the_centres(model):
    X = sparse.random_array((300, 2**19), density=10 / 2**19, format="csr", rng=0)
    model.set_params(n_jobs=1, random_state=0)
    n_tables = 1 + len(model.fit(X).runs_)
    assert peak_bytes(lambda: model.fit(X)) < (n_tables + 0.3) * 8 * 20 * 2**19
    assert (model.predict(X) == model.labels_).all()
