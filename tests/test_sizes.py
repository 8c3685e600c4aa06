"""min_size, max_size and balance."""

import pickle

import naive
import numpy as np
import pytest
from contract import assert_same_bits, blobs, every_form, fit_by_contract
from scipy import sparse
from scipy.optimize import linear_sum_assignment

import rechw.local.plan
from rechw import InputError, KMeans
from rechw.kernels import transport

LIMITS = {
    "equal": {"balance": 0},
    "near": {"balance": 0.1},
    "most": {"max_size": 90},
    "least": {"min_size": 60},
    "each": {"min_size": [0, 0, 100, 30, 30, 5], "max_size": [20, 300, 300, 50, np.inf, 5]},
}


def skewed(seed=0, n_rows=403, n_columns=3):
    return blobs(seed, n_rows, n_columns, 4) * np.linspace(0.3, 2, n_rows)[:, None]


@every_form
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("limits", LIMITS.values(), ids=LIMITS)
def test_the_contract_holds(form, metric, limits):
    assert fit_by_contract(KMeans(6, metric=metric, **limits), form(skewed())).converged_


@pytest.mark.parametrize(
    ("limits", "least", "most"),
    [
        ({"balance": 0}, 67, 68),
        ({"balance": 0.1}, 61, 73),
        ({"balance": 0.3, "max_size": 70}, 48, 70),
    ],
)
def test_sizes_are_those_asked_for(limits, least, most):
    sizes = rechw.kmeans(skewed(), 6, random_state=0, **limits).sizes
    assert least <= sizes.min() <= sizes.max() == most


@pytest.mark.parametrize("seed", range(40))
def test_tiny_inputs_equal_exhaustive_search(seed):
    X, weights, k, least, most, metric = naive.tiny_limited_case(seed)
    lowest = naive.lowest_cost_within(X, weights, least, most, metric)
    model = KMeans(k, min_size=least, max_size=most, metric=metric, effort="high")
    if lowest == np.inf:
        with pytest.raises(InputError, match="size limits"):
            model.fit(X, sample_weight=weights)
    else:
        assert fit_by_contract(model, X, weights).inertia_ == pytest.approx(lowest, 1e-7, 1e-12)


@pytest.mark.parametrize("stopping", [{}, {"max_iter": 1}, {"tol": 0.1}])
def test_no_other_assignment_to_the_centres_is_better(stopping):
    X = skewed(1, 600)
    model = fit_by_contract(KMeans(12, balance=0, **stopping), X)
    costs = naive.squared_distances(X, model.cluster_centers_).repeat(50, axis=1)
    assert model.inertia_ == pytest.approx(costs[linear_sum_assignment(costs)].sum(), 1e-9)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("effort", "k"), [("fast", 40), ("normal", 3), ("normal", 150)])
def test_larger_data(effort, k, weighted):
    X = skewed(2, 20_000, 2).astype(np.float32)
    weights = np.random.default_rng(0).integers(0, 9, len(X)) if weighted else None
    model = fit_by_contract(KMeans(k, balance=0.02, effort=effort), X, weights)
    assert (model.predict(X) == model.labels_).mean() > 0.97


def test_balance_0_evens_out_weights():
    weights = np.random.default_rng(0).integers(1, 10, 403)
    model = fit_by_contract(KMeans(6, balance=0), skewed(), weights)
    assert np.ptp(np.bincount(model.labels_, weights)) <= 1


def test_equal_weights_count_as_rows_do():
    X = skewed()
    light = fit_by_contract(KMeans(6, max_size=7.0), X, np.full(len(X), 0.1))
    assert np.bincount(light.labels_).max() == 70


@pytest.mark.parametrize("n_distinct", [1, 2, 30])
def test_equal_rows_are_parted(n_distinct):
    X = skewed()[np.random.default_rng(0).geometric(0.4, 2500) % n_distinct]
    assert set(np.bincount(fit_by_contract(KMeans(5, balance=0), X).labels_)) == {500}


@pytest.mark.parametrize("k", [1, 12])
def test_one_cluster_and_one_for_each_row(k):
    fit_by_contract(KMeans(k, balance=0), skewed(0, 12))
    fit_by_contract(KMeans(k, max_size=80), skewed(0, 12), np.arange(1, 13))


@pytest.mark.parametrize("limits", LIMITS.values(), ids=LIMITS)
def test_one_column(limits):
    fit_by_contract(KMeans(6, **limits), skewed(n_columns=1))


def test_far_groups_of_unequal_sizes_share_their_rows():
    rng = np.random.default_rng(0)
    X = rng.normal(0, 9, (20, 40))[rng.integers(20, size=30_000)] + rng.normal(size=(30_000, 40))
    fit_by_contract(KMeans(20, balance=0), X)


@pytest.mark.parametrize("seed", range(3))
def test_prices_settle_when_most_rows_share_one_direction(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(16_000, 3)) + 1e5 * rng.integers(3, size=(16_000, 1))
    fit_by_contract(KMeans(11, metric="cosine", balance=0, random_state=seed), X)


@pytest.mark.parametrize("seed", range(4))
def test_tied_sparse_rows_come_to_an_end(seed):
    rng = np.random.default_rng(seed)
    X = sparse.csr_array(100 + rng.normal(size=(34, 21)) * (rng.random((34, 21)) < 0.03))
    model = KMeans(10, balance=0, random_state=seed).fit(X)
    assert set(np.bincount(model.labels_)) == {3, 4}


@pytest.mark.parametrize("seed", range(6))
def test_two_rows_of_uneven_weight_to_a_cluster_come_to_an_end(seed):
    rng = np.random.default_rng(seed)
    X, weights = sparse.csr_array(rng.standard_t(2.5, (50, 114))), rng.integers(0, 4, 50)
    model = KMeans(25, balance=0, random_state=seed).fit(X, sample_weight=weights)
    assert np.bincount(model.labels_, weights, 25).all()


def test_large_clusters_that_must_trade_a_few_rows_keep_the_contract(monkeypatch):
    monkeypatch.setattr("rechw.search.limited._LEAST_CALIBRATION_ROWS", 50)
    rng = np.random.default_rng(0)
    X = rng.normal(0, 9, (6, 40))[rng.integers(6, size=50_000)] + rng.normal(size=(50_000, 40))
    assert "sampled" in fit_by_contract(KMeans(6, balance=0), X).route_


@pytest.mark.parametrize("limits", [{"balance": 0}, {"max_size": 20}], ids=str)
def test_float32_groups_far_apart_are_as_good_as_float64(limits):
    rng = np.random.default_rng(0)
    X = np.float32(rng.normal(size=(96, 2)) + 1e5 * (np.arange(96) % 3)[:, None])
    single, double = (fit_by_contract(KMeans(6, **limits), rows) for rows in (X, np.float64(X)))
    assert single.inertia_ == pytest.approx(double.inertia_, rel=1e-3)


@pytest.mark.parametrize("weights", [None, 1 + np.arange(6000) % 3])
def test_copies_of_a_row_share_a_path_to_another_cluster(monkeypatch, weights):
    balance, n_paths = rechw.local.plan.balance, []

    def counted(*arguments):
        n_paths.append((found := balance(*arguments))[0])
        return found

    monkeypatch.setattr(rechw.local.plan, "balance", counted)
    X = np.random.default_rng(0).integers(0, 2, (6000, 3))
    fit_by_contract(KMeans(18, balance=0.01), X, weights)
    assert 0 < max(n_paths) < 500


def test_a_repair_that_cannot_succeed_keeps_its_lists_short(monkeypatch):
    nearest_exits, widths = rechw.local.exchanges._nearest_exits, []

    def measured(plan, *arguments):
        exits = nearest_exits(plan, *arguments)
        widths.append(plan.network.costs.shape[1])
        return exits

    monkeypatch.setattr(rechw.local.exchanges, "_nearest_exits", measured)
    rng = np.random.default_rng(0)
    X, weights = rng.random((300, 9)), rng.integers(1, 4, 300)
    fit_by_contract(KMeans(195, balance=0, effort="fast"), X, weights)
    assert max(widths) <= 40


def test_a_sliver_of_a_split_row_does_not_limit_the_paths_of_the_rest():
    rng = np.random.default_rng(0)
    for costs in np.sort(rng.exponential(size=(100, 1, 3))):
        nodes = np.zeros(4, transport.NODE)
        nodes["least"][:3] = nodes["most"][:3] = 0.5, 1e-4, 0.5
        # The row ties at all three, but for rounding.
        nodes["price"][:3] = costs.max() - costs[0] + 1e-16 * rng.normal(size=3) + 0.1
        flows, candidates = np.array([[1, 1e-4, 0]]), np.array([[0, 1, 2]], np.uint32)
        lists = np.empty((3, 2), np.int32), np.empty(18, transport.EDGE)
        queue = np.empty(26, transport.QUEUED), np.empty(4, np.int64)
        net = transport.Network(candidates, costs, flows, nodes, *lists, *queue, np.zeros(1))
        transport.open_network(net, 1e-13)
        assert transport.balance(net, 1e-12, 1e9) == (1, True)
        assert flows[0] == pytest.approx([0.5, 1e-4, 0.5])


def test_limits_that_do_not_bind_cost_nothing():
    X = skewed()
    model = fit_by_contract(KMeans(6, max_size=400), X)
    assert model.inertia_ == pytest.approx(KMeans(6, random_state=0).fit(X).inertia_)
    assert not model.prices_.any()


def test_new_rows_fill_the_clusters_evenly():
    X = skewed(3, 12_000)
    model = pickle.loads(pickle.dumps(KMeans(5, balance=0, random_state=0).fit(X[::2])))
    np.testing.assert_allclose(np.bincount(model.predict(X[1::2])), 1200, 0.1)
    assert model.predict(X[[1]]) == model.predict(X)[1]


def test_a_refit_keeps_its_centres_in_order():
    X = skewed()
    first = KMeans(6, balance=0, random_state=0).fit(X)
    start = first.cluster_centers_[::-1]
    second = fit_by_contract(KMeans(6, balance=0, init=start), X)
    assert (second.labels_ == 5 - first.labels_).mean() > 0.9


def test_no_time_still_meets_the_limits():
    fit_by_contract(KMeans(30, balance=0, time_limit=0), skewed(0, 5000))


def test_threads_do_not_change_the_result():
    X = skewed(0, 20_000)
    assert_same_bits(*(KMeans(20, balance=0, random_state=0, n_jobs=n).fit(X) for n in (1, 3)))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_size": 3}, "3 clusters hold at most 3 x 3 = 9, but there are 10 rows"),
        ({"max_size": 3.9}, "3 x 3 = 9"),
        ({"min_size": [2, 4, 5]}, "need at least 11, but there are 10 rows"),
        ({"min_size": [5, 1, 1], "max_size": 4}, "cluster 0 needs at least 5, and at most 4"),
        ({"min_size": [5, 1, 1], "balance": 0}, "balance allows 3 to 4"),
        ({"max_size": [5, 5]}, "max_size has 2 sizes"),
        ({"max_size": -1}, "max_size must be"),
        ({"min_size": "4"}, "min_size must be"),
        ({"balance": True}, "balance must be"),
        ({"max_size": 9, "sample_weight": [10] + [1] * 9}, "one row weighs 10"),
        ({"max_size": 6, "sample_weight": [4] * 4 + [0.1] * 6}, r"nearest has the sizes 8, "),
        ({"balance": 0, "sample_weight": [1, 1] + [0] * 8}, "2 have a positive weight"),
        ({"balance": 0, "trim": 0.1}, "trim cannot be used with balance"),
        ({"max_size": 5, "method": "rec-hw"}, "'rec-hw' cannot honour max_size=5"),
    ],
)
def test_what_cannot_be_done_is_explained(options, message):
    with pytest.raises(InputError, match=message):
        rechw.kmeans(skewed(0, 10), 3, random_state=0, **options)


def test_dask_is_refused_by_name():
    array = pytest.importorskip("dask.array")
    with pytest.raises(InputError, match="balance needs the rows in memory"):
        KMeans(3, balance=0).fit(array.from_array(skewed()))
