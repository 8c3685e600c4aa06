"""What the default search does differently for yes/no columns and for overlapping clusters."""

import naive
import numpy as np
import pytest
from scipy import sparse

from rechw import KMeans, kmeans
from rechw.points.frame import as_points
from rechw.search.separation import separation
from rechw.search.task import Task
from rechw.validation import as_matrix
from rechw.workers import Workers


def separation_of(X, k):
    points = as_points(as_matrix(X), np.ones(X.shape[0]))
    return separation(Task(points, k, np.random.default_rng(0), Workers(1), print, 0.0))


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_separation_tells_noise_from_clear_clusters(form):
    rng = np.random.default_rng(0)
    noise = rng.normal(size=(2000, 40))
    clusters = noise + rng.normal(0, 5, (8, 40))[rng.integers(8, size=2000)]
    assert 0 < separation_of(form(noise), 8) < 0.1
    assert separation_of(form(clusters), 8) > 10


@pytest.mark.parametrize("n_distinct", [1, 8])
def test_rows_that_lie_on_their_centres_are_wholly_separate(n_distinct):
    assert separation_of(np.eye(n_distinct).repeat(50, axis=0), 8) == np.inf


@pytest.mark.parametrize("seed", range(3))
def test_yes_no_columns_are_parted_as_well_as_by_cuts_along_the_axes(seed):
    rng, n_cuts = np.random.default_rng(seed), 5
    odds = np.r_[np.linspace(0.5, 0.4, n_cuts), np.linspace(0.25, 0.05, 35)]
    X = (rng.random((4000, len(odds))) < odds).astype(float)
    k, weights = 2**n_cuts, np.ones(len(X))
    cells = X[:, :n_cuts].astype(int) @ 2 ** np.arange(n_cuts)
    cut_sse = naive.sse(X, weights, cells, naive.means(X, weights, cells, k))
    assert KMeans(k, random_state=seed).fit(X).inertia_ <= cut_sse * (1 + 1e-9)


def test_a_long_search_of_counts_is_not_misled_by_its_summary():
    X = np.random.default_rng(0).poisson(np.linspace(2, 8, 9), (15_000, 9))
    high = kmeans(X, 9, effort="high", random_state=0)
    restarts = kmeans(X, 9, method="hartigan-wong", n_init=3, random_state=0)
    assert high.inertia <= restarts.inertia * 1.001
