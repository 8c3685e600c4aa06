"""Results that the Rec-HW paper reports."""

import naive
import pytest
from contract import fit_by_contract
from pytest import approx

from rechw import HartiganWong, KMeans, Lloyd, RecHW


def finds_every_cluster(centers, true_centers):
    """A centroid index of 0: neither set leaves a centre of the other without a partner."""
    there, back = naive.assign(centers, true_centers), naive.assign(true_centers, centers)
    return len(set(there)) == len(set(back)) == len(true_centers)


# The paper gives 0.23 for Birch2, which is the SSE of its first column alone.
@pytest.mark.parametrize(
    ("name", "published_sse"), [("a3", 6.74), ("s4", 16.44), ("birch1", 92.77), ("birch2", 0.46)]
)
def test_every_recombination_finds_the_true_structure(benchmark_set, name, published_sse):
    data = benchmark_set(name)
    scale, k = data["X"].max(), len(data["centers"])
    model = RecHW(k, population_size=10, n_recombinations=30, random_state=0).fit(data["X"] / scale)
    assert len(model.runs_) == 30
    assert all(finds_every_cluster(run.centers, data["centers"] / scale) for run in model.runs_)
    assert model.inertia_ == approx(published_sse, abs=0.005)


@pytest.mark.parametrize("estimator", [RecHW, KMeans])
def test_iris(benchmark_set, estimator):
    model = fit_by_contract(estimator(3), benchmark_set("iris")["X"])
    assert model.inertia_ == approx(78.9408, abs=5e-5)


def test_kmeans_reaches_the_lowest_known_sse_on_a3(benchmark_set):
    assert fit_by_contract(KMeans(50), benchmark_set("a3")["X"]).inertia_ == approx(2.8937e10, 2e-5)


def test_hartigan_improves_on_where_lloyd_stops(benchmark_set):
    X = benchmark_set("dermatology")["X"]
    lloyd = Lloyd(20, random_state=0).fit(X)
    assert HartiganWong(20, init=lloyd.cluster_centers_).fit(X).inertia_ < lloyd.inertia_
