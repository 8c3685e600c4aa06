import numpy as np
import pytest
from scipy.spatial.distance import cdist, pdist

from rechw import InputError, kmeans, metrics
from rechw.datasets import GRID_GAP, make_customers, make_grid
from rechw.preprocessing import fit_scaling


def test_grid_has_the_papers_sum_of_squares():
    grids = [make_grid(random_state=seed) for seed in range(30)]
    mean = np.mean([metrics.sse(grid.X, grid.labels) for grid in grids])
    assert mean == pytest.approx(25 * 39 * 100 / 3, rel=0.02)


@pytest.mark.parametrize("motion", [0, 5, 40])
def test_grid_keeps_its_gap_and_radius(motion):
    grid = make_grid(8, 12, motion=motion, random_state=0)
    assert pdist(grid.centers).min() - 20 >= 10 * GRID_GAP - 1e-9
    assert (np.ptp(grid.centers[:8, 0]) > 0) == (motion > 0)
    assert np.linalg.norm(grid.X - grid.centers[grid.labels], axis=1).max() <= 10
    assert np.bincount(grid.labels).tolist() == [12] * 64


def test_noise_is_added_outside_the_balls():
    grid = make_grid(8, noise=0.5, gap=20, random_state=0)
    assert (grid.regular.sum(), (~grid.regular).sum()) == (2560, 1280)
    beyond = cdist(grid.X[~grid.regular], grid.centers).min(axis=1) - 10
    assert beyond.min() >= 0
    assert beyond.mean() == pytest.approx(10 * np.sqrt(2 / np.pi), rel=0.05)


@pytest.mark.parametrize(
    "options", [{"side": 0}, {"radius": 0}, {"noise": -1}, {"motion": np.nan}, {"side": 10**8}]
)
def test_grid_refuses_bad_options(options):
    with pytest.raises(InputError):
        make_grid(**options)


def test_customers_look_like_an_export():
    table = make_customers(random_state=0)
    assert table.equals(make_customers(truth=True, random_state=0).drop("segment"))
    assert table["customer_id"].str.contains(r"^00\d{4}$").all()
    assert table["customer_id"].n_unique() == 1200
    assert 0 < table["age"].null_count() < 30
    assert make_customers(blanks=0).drop("note").null_count().sum_horizontal().item() == 0


def test_customers_fall_into_their_segments_once_scaled():
    table = make_customers(blanks=0, truth=True, random_state=0)
    X = table.drop("customer_id", "note", "segment").to_numpy()
    result = kmeans(fit_scaling(X).transform(X), 4, random_state=0)
    assert metrics.accuracy(table["segment"], result.labels) > 0.97


def test_a_grid_that_would_overflow_is_refused():
    with pytest.raises(InputError, match="too wide"):
        make_grid(radius=1e307)
