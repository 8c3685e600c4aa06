"""The parts of the engine, each against plain NumPy."""

import naive
import numpy as np
import pytest
from contract import blobs, dense
from numpy.testing import assert_allclose
from scipy import sparse

from rechw.assign import Assigner
from rechw.kernels.bookkeeping import DUE, measure
from rechw.kernels.merging import merge_down
from rechw.kernels.sweeps import ASK, HARTIGAN, sweep
from rechw.kernels.trials import graft, reshape
from rechw.local.shortlists import SHORTLIST_LENGTH, with_shortlists
from rechw.local.stopping import UNLIMITED
from rechw.objective import SSE, CosineObjective
from rechw.points.dense import DensePoints
from rechw.points.frame import as_points
from rechw.points.gram import GramPoints
from rechw.points.sparse import SparsePoints
from rechw.search.merging import Clusters, merged
from rechw.search.starts import tree_start
from rechw.search.task import Task
from rechw.seeding import pnn
from rechw.summaries.cells import Cells
from rechw.summaries.sample import importance_sample
from rechw.validation import as_matrix
from rechw.workers import Workers

SERIAL = Workers(1)

# Each engine's number of columns, and what makes its points.
ENGINES = {
    "narrow": (5, DensePoints),
    "narrow float32": (5, lambda X, w: DensePoints(X.astype(np.float32), w)),
    "wide": (37, DensePoints),
    "wide float32": (37, lambda X, w: DensePoints(X.astype(np.float32), w)),
    "gram": (37, lambda X, w: GramPoints(DensePoints(X.astype(np.float32), w), SERIAL)),
    "sparse": (37, lambda X, w: as_points(sparse.csr_array(X * (np.abs(X) > 1)), w)),
    "sparse float32": (
        37,
        lambda X, w: SparsePoints(sparse.csr_array(X * (np.abs(X) > 1)), w, SSE, np.float32),
    ),
}


@pytest.fixture(params=ENGINES)
def points(request):
    n_columns, make = ENGINES[request.param]
    return make(blobs(0, 200, n_columns, 12), np.random.default_rng(0).uniform(0.1, 1, 200))


def by_mass(centers, masses):
    return np.column_stack([centers, masses])[np.argsort(masses)]


def test_an_engine_measures_distances_after_splits_merges_and_moves(points):
    X, k = dense(points.rows), 19
    part = points.partition(np.arange(len(X)) % 7, 7, 2 * k)
    reshape(part, 2 * k, k, 5, 0.0, 0.3)
    centers = naive.means(X, points.weights, part.labels, k)
    expected = ((X - centers[part.labels]) ** 2).sum(axis=1)
    assert_allclose(part.row_costs, expected, atol=1e3 * points.epsilon)
    assert measure(part) == pytest.approx(points.weights @ expected, rel=10 * points.epsilon)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("n_columns", [1, 15, 16, 17, 32, 33, 40, 47, 48, 49, 70])
def test_a_scan_counts_each_column_of_a_row_once(n_columns, dtype):
    X, k = blobs(0, 30, n_columns, 4).astype(dtype), 7
    points = DensePoints(X, np.ones(len(X)))
    part = points.partition(np.arange(len(X)) % k, k)
    for row, expected in enumerate(naive.squared_distances(X, points.centers(part))):
        lane = row % 16
        part.bounds.fill(DUE)
        sweep(part, row - lane, min(row - lane + 16, len(X)), HARTIGAN, ASK)
        assert_allclose(part.table[:k, lane], expected, 10 * points.epsilon, points.epsilon)


def test_graft_and_merging_are_the_pnn_crossover(points):
    X, weights, k = dense(points.rows), points.weights, 6
    mother, father = (naive.lloyd(X, weights, X[first : first + k]) for first in (0, k))
    child, mate = points.partition(mother, k, 2 * k), points.partition(father, k)
    measure(child), measure(mate)
    graft(child, mate.labels, mate.row_costs, k, 0.0)
    assert child.tally["k"][0] > k
    merge_down(child, k, np.inf)
    found = naive.means(X, weights, child.labels, k), child.clusters["mass"][:k]
    assert_allclose(by_mass(*found), by_mass(*naive.crossover(X, weights, mother, father, k)))


def test_merging_in_the_shortest_steps_changes_nothing(monkeypatch):
    centers, weights = blobs(1, 60, 3, 5), np.random.default_rng(1).uniform(1, 2, 60)
    steps = []
    monkeypatch.setattr(pnn, "CALL_WORK", 1)
    monkeypatch.setattr(pnn, "merge_down", lambda *given: steps.append(merge_down(*given)))
    assert_allclose(
        by_mass(*pnn.merged_centers(centers, weights, 59)),
        by_mass(*naive.pnn(centers, weights, 59)),
    )
    assert len(steps) > 60  # The search for the first pair is cut up too.


@pytest.mark.parametrize(("dtype", "unit"), [("f4", 1e-30), ("f4", 1e30), ("f8", 1e-200)])
def test_merging_is_the_same_in_any_unit(dtype, unit):
    centers, weights = blobs(2, 20, 3, 5), np.random.default_rng(2).uniform(1, 2, 20)
    merged, masses = pnn.merged_centers((centers * unit).astype(dtype), weights, 5)
    assert_allclose(by_mass(merged / unit, masses), by_mass(*naive.pnn(centers, weights, 5)), 1e-4)


@pytest.mark.parametrize(
    ("unit", "outlier"), [(1, 0), (1, 1e8), (1, 1e22), (1e25, 1e25), (1e-30, 1e25)]
)
def test_shortlists_hold_the_clusters_that_are_cheapest_to_join(unit, outlier):
    X, weights, k = blobs(3, 300, 40, 9), np.random.default_rng(3).lognormal(size=300), 60
    labels = naive.assign(X, X[:k])
    X[labels == 0] += outlier
    X *= unit
    points = DensePoints(X, weights)
    lists = with_shortlists(points, points.partition(labels, k), UNLIMITED, SERIAL).shortlists
    masses = np.bincount(labels, weights)
    costs = naive.squared_distances(X, naive.means(X, weights, labels, k))
    costs *= masses / (masses + weights[:, None])
    costs[np.arange(len(X)), labels] = np.inf
    assert lists[:, 0].tolist() == labels.tolist()
    may_move = (labels > 0) & (np.bincount(labels)[labels] > 1)
    listed = np.take_along_axis(costs, lists[:, 1:], axis=1)
    is_right = np.isclose(listed, np.sort(costs)[:, : SHORTLIST_LENGTH - 1], 1e-4, 0)[may_move]
    assert is_right[:, :2].all()
    assert is_right.mean() > 0.95


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize(
    ("n_rows", "n_columns", "form"),
    [
        (99, 3, np.array),
        (99, 40, np.array),
        (8, 40, np.array),
        (99, 40, sparse.csr_array),
        (2, 99, sparse.csr_array),
    ],
    ids=["direct", "products", "few rows", "sparse", "few sparse rows"],
)
def test_a_tie_goes_to_the_lower_centre_in_any_order(n_rows, n_columns, form, dtype):
    rng = np.random.default_rng(4)
    X, centers = (rng.random((n, n_columns)) < 2 / n_columns for n in (n_rows, 40))
    centers = np.unique(centers[centers.sum(axis=1) == 2], axis=0).astype(float)
    table = naive.squared_distances(X, centers)
    assert ((table == table.min(axis=1, keepdims=True)).sum(axis=1) > 1).any()
    X, order = as_matrix(form(X.astype(dtype))), rng.permutation(len(centers))
    labels, distances = Assigner(centers[order]).nearest(X, SERIAL)
    assert order[labels].tolist() == table.argmin(axis=1).tolist()
    assert distances.tolist() == table.min(axis=1).tolist()
    assert Assigner(centers[order]).labels(X, SERIAL).tolist() == labels.tolist()
    assert_allclose(Assigner(centers).distances(X, SERIAL), np.sqrt(table), 1e-6)


@pytest.mark.parametrize("n_columns", [2, 40])
@pytest.mark.parametrize("far", [1e10, 1e21, 1e22, 1e23, 1e37, 1e200])
def test_a_far_centre_does_not_blur_the_near_ones(far, n_columns):
    X = blobs(5, 300, n_columns, 3)
    centers = np.vstack([np.full(n_columns, far), X[:30]])
    assert Assigner(centers).labels(X, SERIAL).tolist() == naive.assign(X, centers).tolist()


def test_cells_are_the_means_of_their_rows_and_know_what_they_hide():
    rng = np.random.default_rng(6)
    X, weights = 1e6 + rng.standard_cauchy((3000, 3)), rng.lognormal(size=3000)
    X[7] = 1e9
    cells = Cells(X, weights, SSE, SERIAL)
    for size in (20, 150):
        cells.refine(size)
        assert len(cells.means) == size
        assert_allclose(cells.masses, np.bincount(cells.labels, weights))
        assert_allclose(cells.means, naive.means(X, weights, cells.labels, size), 1e-12)
        assert cells.sse == pytest.approx(naive.sse(X, weights, cells.labels, cells.means))
        assert (cells.labels == cells.labels[7]).sum() == 1


def test_the_importance_sample_is_unbiased_and_keeps_an_outlier():
    rng = np.random.default_rng(7)
    X, weights = rng.standard_t(3, (400, 3)), rng.lognormal(size=400)
    X[7] = 100
    # What each row adds to the mass, and to the SSE about some centres.
    shares = np.column_stack([np.ones(400), naive.squared_distances(X, X[5:9]).min(axis=1)])
    samples = [importance_sample(DensePoints(X, weights), 40, rng, SERIAL) for _ in range(600)]
    estimates = np.array([sampled @ shares[rows] for rows, sampled in samples])
    error = estimates.std(axis=0) / np.sqrt(len(samples))
    assert (np.abs(estimates.mean(axis=0) - weights @ shares) < 4 * error).all()
    assert (error < 0.02 * weights @ shares).all()
    assert np.mean([7 in rows for rows, _ in samples]) > 0.95


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_rows_beside_far_centres_get_exact_distances(form):
    centers = np.array([[0.0, 1.0], [1e9, 0.0], [1e9, 1e9]])
    X = np.repeat(centers, 5, axis=0) + np.arange(15)[:, None] % 5 / 8
    expected = np.sqrt(naive.squared_distances(X, centers))
    assert_allclose(Assigner(centers).distances(as_matrix(form(X)), SERIAL), expected, 1e-9)


@pytest.mark.parametrize(("outlier", "unit"), [(0, 1), (1e9, 1), (0, 1e-200)])
@pytest.mark.parametrize("n_columns", [1, 40])
def test_top_lists_the_nearest_centres_in_order(n_columns, outlier, unit):
    X = blobs(8, 300, n_columns, 5)
    X[::2] += outlier
    table = naive.squared_distances(X[:60], X[60:])
    lists = Assigner(X[60:] * unit).top(X[:60] * unit, 9, SERIAL)
    assert_allclose(np.take_along_axis(table, lists, 1), np.sort(table)[:, :9], 1e-4, 1e-5)


@pytest.mark.parametrize("n_groups", [1, 12])  # Twelve leave the first graph in pieces.
def test_merging_along_the_graph_is_pnn(n_groups):
    rng = np.random.default_rng(9)
    X = rng.normal(size=(120, 2)) + rng.normal(0, 100, (n_groups, 2)).repeat(120 // n_groups, 0)
    points, k = DensePoints(X, rng.uniform(1, 2, 120)), 5 if n_groups > 1 else 70
    part = merged(Task(points, k, rng, SERIAL), Clusters(np.arange(120), X, points.weights))
    found = points.means(part), part.clusters["mass"][:k]
    assert_allclose(by_mass(*found), by_mass(*naive.pnn(X, points.weights, k)))


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_tree_splits_on_the_column_that_gains_most_and_not_the_widest(form):
    rng = np.random.default_rng(10)
    widest, repeated = 1.2 * rng.integers(2, size=400), rng.integers(2, size=400)
    points = as_points(form(np.c_[widest, repeated, repeated]), np.ones(400))
    labels = tree_start(Task(points, 2, rng, SERIAL)).labels
    assert len(set(zip(labels, repeated, strict=True))) == 2


@pytest.mark.parametrize("engine", ["narrow", "wide", "gram", "sparse"])
def test_by_cosine_an_engine_measures_and_merges_by_the_lengths_of_the_sums(engine):
    X, k = naive.unit_rows(1 + blobs(11, 90, ENGINES[engine][0], 6)), 9
    weights, labels = np.random.default_rng(11).uniform(0.1, 1, 90), np.arange(90) % k
    rows = {"gram": np.float32, "sparse": sparse.csr_array}.get(engine, np.asarray)(X)
    points = as_points(rows, weights, CosineObjective())
    points = GramPoints(points, SERIAL) if engine == "gram" else points
    part = points.partition(labels, k)
    assert measure(part) / 2 == pytest.approx(naive.spherical_cost(X, weights, labels), 1e-4)
    merge_down(part, k - 1, np.inf)
    merges = [np.where(labels == a, b, labels) for a in range(k) for b in range(a)]
    cheapest = min(naive.spherical_cost(X, weights, each) for each in merges)
    assert naive.spherical_cost(X, weights, part.labels) == pytest.approx(cheapest, 1e-9)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("n_rows", "n_columns"), [(200, 2), (200, 40), (5, 40)])
def test_a_bias_counts_in_the_labels_and_not_in_the_distances(n_rows, n_columns, form):
    X, centers = blobs(12, n_rows, n_columns, 3), blobs(13, 20, n_columns, 3)
    table, bias = naive.squared_distances(X, centers), np.linspace(-20, 20, 20)
    labels, distances = Assigner(centers, bias).nearest(as_matrix(form(X)), SERIAL)
    assert labels.tolist() == (table + bias).argmin(axis=1).tolist()
    assert_allclose(distances, table[np.arange(n_rows), labels])
