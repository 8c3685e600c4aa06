import json

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.metrics import calinski_harabasz_score, silhouette_score

from rechw import InputError, choose_k, kmeans
from rechw.cli import main
from rechw.datasets import make_customers, make_grid
from rechw.tables.features import read_features


def blobs(sizes, n_columns, gap, spreads=1.0):
    """Gaussian groups whose nearest two centres are `gap` apart."""
    rng = np.random.default_rng(0)
    centers = rng.normal(size=(len(sizes), n_columns))
    centers *= gap / np.sort(cdist(centers, centers))[:, 1].min()
    noise = (
        rng.normal(size=(sum(sizes), n_columns))
        * np.resize(spreads, len(sizes)).repeat(sizes)[:, None]
    )
    return centers.repeat(sizes, axis=0) + noise


def naive_sse(X, centers, weights=1.0):
    return (weights * cdist(X, centers, "sqeuclidean").min(axis=1)).sum()


THREE = blobs([60, 50, 40], 3, 8)


@pytest.mark.parametrize(("name", "k"), [("s1", 15), ("s2", 15), ("s3", 15), ("a3", 50)])
def test_benchmark_sets_with_the_default_range(benchmark_set, name, k):
    assert choose_k(benchmark_set(name)["X"], random_state=0).k == k


@pytest.mark.parametrize(
    ("X", "k"),
    [
        pytest.param(blobs([100, 100], 1, 5), 2, id="one column"),
        pytest.param(blobs([10, 10, 10], 2, 10), 3, id="few rows"),
        pytest.param(blobs([4, 4, 4], 2, 40), 3, id="a handful of rows"),
        pytest.param(blobs([900, 200, 40, 40], 2, 7, [1, 0.3]), 4, id="uneven"),
        pytest.param(blobs([40] * 12, 50, 8), 12, id="many columns"),
        pytest.param(blobs([30] * 3, 500, 20), 3, id="more columns than rows"),
        pytest.param(make_grid(5, noise=0.3, random_state=0).X, 25, id="noisy grid"),
        pytest.param(THREE + 1e9, 3, id="far from zero"),
        pytest.param(1e20 * THREE.astype(np.float32), 3, id="huge float32"),
        pytest.param(1e-30 * THREE.astype(np.float32), 3, id="tiny float32"),
        pytest.param(1e200 * THREE, 3, id="huge"),
        pytest.param(1e-200 * THREE, 3, id="tiny"),
        pytest.param(sparse.csr_array(THREE), 3, id="sparse"),
    ],
)
def test_generated_groups_are_counted(X, k):
    assert choose_k(X, k + 6, random_state=0).k == k


CLOUDS = {
    "uniform": lambda rng, shape: rng.random(shape),
    "gaussian": lambda rng, shape: rng.normal(size=shape),
    "stretched": lambda rng, shape: rng.normal(size=shape) * 3.0 ** np.arange(shape[1]),
    "skewed": lambda rng, shape: rng.lognormal(size=shape),
    "whole numbers": lambda rng, shape: rng.normal(40, 2, shape).round(),
}


@pytest.mark.parametrize("n_columns", [1, 2, 3, 8, 20])
@pytest.mark.parametrize("kind", CLOUDS)
def test_one_cloud_has_no_clear_k(kind, n_columns):
    rng = np.random.default_rng(n_columns)
    for n_rows in (60, 800):
        choice = choose_k(CLOUDS[kind](rng, (n_rows, n_columns)), 16, random_state=0)
        assert (choice.k, choice.alternatives) == (None, ())


def test_sparse_whole_numbers_are_one_cloud_too():
    X = CLOUDS["whole numbers"](np.random.default_rng(0), (800, 1))
    assert choose_k(sparse.csr_array(X), 16, random_state=0).k is None


@pytest.mark.parametrize(("unit", "weight"), [(2.0**500, 2.0**-1030), (2.0**-400, 2.0**1020)])
def test_figures_are_in_the_callers_units(unit, weight):
    plain = choose_k(THREE, 4, min_k=3, random_state=0)
    choice = choose_k(THREE * unit, 4, min_k=3, sample_weight=weight, random_state=0)
    assert_allclose(choice.sse[0], plain.sse[0] * (unit * weight * unit))
    assert_allclose(choice.explained[0], plain.explained[0])
    assert_allclose(choice.centers[3], plain.centers[3] * unit)


def test_groups_of_groups_give_the_finer_k_and_mention_the_coarser():
    pair = blobs([50, 50], 2, 8)
    choice = choose_k(np.r_[pair, pair + 200], 10, random_state=0)
    assert (choice.k, choice.alternatives) == (4, (2,))


def test_a_choice_at_the_end_of_the_range_says_so():
    assert "largest K tried" in choose_k(THREE, 3, random_state=0).reason
    assert "largest K tried" not in choose_k(THREE, 6, random_state=0).reason


@pytest.mark.parametrize(("side", "last"), [(9, 128), (13, 256)])
def test_the_default_range_grows_until_it_holds_the_groups(side, last):
    seen, X = [], make_grid(side, cluster_size=15, random_state=0).X
    choice = choose_k(X, random_state=0, progress=seen.append)
    assert (choice.k, choice.ks[-1]) == (side**2, last)
    assert seen == sorted(seen)


@pytest.mark.parametrize(
    ("X", "max_k"),
    [
        pytest.param(make_grid(9, cluster_size=15, random_state=0).X, 64, id="the caller's range"),
        pytest.param(
            make_grid(8, cluster_size=15, random_state=0).X, None, id="just as many groups"
        ),
        pytest.param(np.random.default_rng(0).random((1000, 1)), None, id="indices rise on noise"),
    ],
)
def test_the_range_does_not_grow_otherwise(X, max_k):
    assert choose_k(X, max_k, random_state=0).ks[-1] == 64


@pytest.mark.parametrize(
    ("limit", "value", "last"), [("ranges.MAX_K", 70, 70), ("choice.memory_limit", lambda: 1, 64)]
)
def test_a_range_that_may_not_grow_further_says_so(monkeypatch, limit, value, last):
    monkeypatch.setattr(f"rechw.choosing.{limit}", value)
    choice = choose_k(make_grid(9, random_state=0).X, random_state=0)
    assert choice.ks[-1] == last
    assert "largest K tried" in choice.reason


@pytest.mark.parametrize(("side", "seed"), [(4, 0), (4, 1), (5, 2)])
def test_many_overlapping_groups_are_suggested(side, seed):
    centers = np.repeat(3 * np.indices((side, side)).reshape(2, -1).T, 100, axis=0)
    choice = choose_k(
        centers + np.random.default_rng(seed).normal(size=centers.shape), random_state=0
    )
    assert (choice.k, choice.suggested) == (None, side**2)
    assert "overlapping groups" in choice.advice


@pytest.mark.parametrize("seed", range(4))
def test_noise_is_not_taken_for_overlapping_groups(seed):
    assert choose_k(np.random.default_rng(seed).random((1600, 2)), random_state=0).suggested <= 8


def test_two_groups_of_seven_rows_are_told_from_fourteen_of_noise():
    centers = np.repeat([[0, 0], [10, 0]], 7, axis=0)
    noises = np.random.default_rng(0).normal(size=(40, 14, 2))
    assert sum(choose_k(centers + noise, random_state=0).k == 2 for noise in noises) >= 36
    assert sum(choose_k(noise, random_state=0).k is not None for noise in noises) <= 1


def with_coin(seed, shift=0.0, sides=(0, 1)):
    """Noise and a category. The column `a` moves by `shift` from one category to the next."""
    rng = np.random.default_rng(seed)
    a, b, tosses = *rng.normal(size=(2, 1000)), rng.integers(len(sides), size=1000)
    return pl.DataFrame({"a": a + shift * tosses, "b": b, "coin": np.array(sides)[tosses]})


@pytest.mark.parametrize("sides", [(0, 1), ("red", "green", "blue")])
@pytest.mark.parametrize("seed", range(6))
def test_a_category_unrelated_to_the_rest_makes_no_groups(seed, sides):
    choice = choose_k(with_coin(seed, sides=sides), random_state=0)
    assert choice.k is None
    assert choice.reason.endswith("make no groups: coin.")


def test_a_category_makes_groups_if_it_is_related_to_a_column_or_alone():
    assert choose_k(with_coin(0, shift=2), random_state=0).k == 2
    assert choose_k(with_coin(0).select("coin"), random_state=0).k == 2


def test_weights_can_relate_categories():
    table = pl.DataFrame({"p": ["x", "x", "y", "y"] * 100, "q": ["u", "v", "u", "v"] * 100})
    assert choose_k(table, random_state=0).k is None
    assert choose_k(table, sample_weight=[50, 1, 1, 50] * 100, random_state=0).k == 2


def test_many_unrelated_levels_in_a_sparse_table_make_no_groups():
    shops = np.random.default_rng(9).integers(150, size=1000)
    table = with_coin(0).with_columns(shop=np.array([f"shop {each}" for each in shops]))
    assert sparse.issparse(read_features(table).scaled)
    choice = choose_k(table, random_state=0)
    assert choice.k is None
    assert choice.reason.endswith("make no groups: coin, shop.")


@given(seed=st.integers(0, 999), n_rows=st.integers(2, 40), n_columns=st.integers(1, 3))
def test_the_sse_is_exact_and_never_rises(seed, n_rows, n_columns):
    rng = np.random.default_rng(seed)
    X, weights = rng.standard_cauchy((n_rows, n_columns)).round(), rng.uniform(0.1, 9, n_rows)
    choice = choose_k(X, min(n_rows, 12), sample_weight=weights, random_state=seed)
    assert choice.ks.tolist() == list(range(1, min(len(np.unique(X, axis=0)), 12) + 1))
    expected = [naive_sse(X, choice.centers[k], weights) for k in choice.ks]
    assert_allclose(choice.sse, expected, atol=1e-9)
    assert (np.diff(choice.sse) <= 0).all()


def test_a_poor_solution_in_the_sweep_is_replaced(monkeypatch):
    solutions = [THREE.mean(axis=0, keepdims=True), THREE[:2] + 50]
    monkeypatch.setattr("rechw.choosing.scan.centers_by_k", lambda *_: solutions)
    choice = choose_k(THREE, 2, random_state=0)
    assert choice.sse[1] == pytest.approx(naive_sse(THREE, choice.centers[2]))
    assert choice.sse[1] < choice.sse[0]


def test_large_data_is_searched_on_a_summary_and_measured_on_all_rows():
    X = blobs([20_000, 9000, 1000], 2, 8)
    choice = choose_k(X, 6, random_state=0)
    assert choice.k == 3
    assert_allclose(choice.sse, [naive_sse(X, choice.centers[k]) for k in choice.ks])
    assert choice.sse[2] < 1.01 * kmeans(X, 3, random_state=0).inertia


def test_indices_agree_with_scikit_learn():
    choice = choose_k(THREE, 6, min_k=3, random_state=0)
    labels = [cdist(THREE, choice.centers[k]).argmin(axis=1) for k in (3, 4, 5, 6)]
    assert_allclose(choice.silhouette, [silhouette_score(THREE, each) for each in labels], 1e-5)
    expected = [calinski_harabasz_score(THREE, each) for each in labels]
    assert_allclose(choice.calinski_harabasz, expected, 1e-2)
    assert choice.favourites == {"silhouette": 3, "calinski_harabasz": 3, "elbow": 3}


def test_the_sampled_silhouette_sees_a_rare_far_group():
    X = np.r_[np.random.default_rng(0).normal(size=(15_000, 2)), [[900, 0], [901, 0], [900, 1]]]
    assert choose_k(X, 2, random_state=0).silhouette[1] > 0.99


def test_rows_without_weight_do_not_count():
    weights = np.arange(len(THREE)) < 110
    assert choose_k(THREE, 6, sample_weight=weights, random_state=0).k == 2


def test_the_sweep_ends_at_the_number_of_distinct_rows():
    choice = choose_k(np.repeat([[1.0], [2], [3]], 50, axis=0), random_state=0)
    assert (choice.k, choice.ks[-1], choice.sse[-1]) == (3, 3, 0)
    assert choose_k(np.zeros((50, 2)), random_state=0).k is None


def test_threads_change_nothing_and_progress_ends_at_one():
    X, seen = np.random.default_rng(0).random((3000, 2)), []
    one = choose_k(X, 8, n_jobs=1, random_state=5, progress=seen.append)
    three = choose_k(X, 8, n_jobs=3, random_state=5)
    assert_array_equal([one.sse, one.silhouette], [three.sse, three.silhouette])
    assert seen == sorted(seen)
    assert seen[-1] == 1


@pytest.mark.parametrize(
    ("X", "options", "cause"),
    [
        (THREE, {"max_k": 151}, "only 150 rows"),
        (THREE, {"min_k": 5, "max_k": 4}, "max_k must be a whole number of at least 5"),
        (THREE, {"min_k": 0}, "min_k must be"),
        (np.zeros((2000, 1)), {"max_k": 1001}, "the limit is 1,000"),
        (np.eye(2).repeat(9, axis=0), {"min_k": 4}, "only 2 rows are distinct"),
        ([[1.0], [np.nan]], {}, "NaN"),
    ],
)
def test_bad_input_names_its_cause(X, options, cause):
    with pytest.raises(InputError, match=cause):
        choose_k(X, **options)


@pytest.fixture
def command(tmp_path, capsys):
    def run(X, *arguments):
        np.savetxt(tmp_path / "data.csv", X, delimiter=",")
        with pytest.raises(SystemExit) as stop:
            main(["choose-k", str(tmp_path / "data.csv"), *map(str, arguments)])
        return stop.value.code, *capsys.readouterr()

    return run


def test_the_command_recommends_and_plots(command, tmp_path):
    code, out, _ = command(THREE, "--plot", tmp_path / "k.png")
    assert code == 0
    assert "Recommended: K = 3." in out
    assert "..." in out
    assert (tmp_path / "k.png").read_bytes().startswith(b"\x89PNG")


def test_no_clear_k_is_an_answer_not_an_error(command):
    code, out, _ = command(np.random.default_rng(0).random((300, 2)), "--max-k", 5, "--json")
    answer = json.loads(out)
    assert (code, answer["k"], answer["ks"]) == (0, None, [1, 2, 3, 4, 5])
    assert answer["silhouette"][0] is None and 2 <= answer["suggested"] <= 5


def test_a_square_of_noise_is_divided_in_four_and_not_called_groups():
    choice = choose_k(np.random.default_rng(0).random((2000, 2)), 12, random_state=0)
    assert (choice.k, choice.suggested) == (None, 4) and "useful division" in choice.advice


def test_a_suggestion_has_no_tiny_cluster():
    X = np.random.default_rng(0).lognormal(size=(1000, 2))
    choice = choose_k(X, 12, random_state=0)
    nearest = ((X[:, None] - choice.centers[choice.suggested]) ** 2).sum(axis=2).argmin(axis=1)
    assert choice.k is None and np.bincount(nearest).min() >= 25


@pytest.mark.parametrize("X", [np.ones((1, 2)), np.ones((9, 2))])
def test_there_is_a_suggestion_however_few_rows_differ(X):
    assert choose_k(X, random_state=0).suggested == 1


def test_a_table_is_prepared_and_an_array_is_not(tmp_path):
    customers = make_customers(600, random_state=0)
    customers.write_csv(tmp_path / "c.csv", separator=";")
    for table in customers, customers.to_pandas(), tmp_path / "c.csv":
        choice = choose_k(table, 8, random_state=0)
        assert choice.k == choice.suggested == 4 and "Columns used" in choice.notices[0]
    X = customers["spend", "orders"].to_numpy()
    plain = choose_k(customers, 3, columns="spend,orders", scale="none", random_state=0)
    assert plain.sse[0] == pytest.approx(600 * X.var(axis=0).sum()) == choose_k(X, 3).sse[0]


def test_the_command_refuses_a_bad_plot_name_before_the_work(command, tmp_path):
    code, out, err = command(THREE, "--plot", tmp_path / "k.doc")
    assert (code, out) == (1, "")
    assert "unknown plot file type 'doc'" in err
