"""`kmeans_batch`: each problem is solved as if it were alone."""

import naive
import numpy as np
import pytest
from contract import blobs, peak_bytes
from scipy import sparse

import rechw
from rechw import InputError, kmeans, kmeans_batch
from rechw.errors import FewDistinctRowsWarning

# Rows, columns and clusters that lead to each way of solving.
SHAPES = {
    "one column": (1200, 1, 7),
    "one cluster": (30, 3, 1),
    "one start": (60, 3, 4),
    "wide": (40, 50, 3),
    "search": (3000, 4, 60),
    "mini-batches": (20_000, 4, 24),
}
every_shape = pytest.mark.parametrize(("n_rows", "n_columns", "k"), SHAPES.values(), ids=SHAPES)


def problems(count, n_rows, n_columns, k):
    return np.array([blobs(seed, n_rows, n_columns, k) for seed in range(count)])


def assert_consistent(result, X, k, weights=1.0):
    assert result.centers.shape == (len(X), k, X.shape[2])
    assert (result.labels.shape, result.inertia.shape) == (X.shape[:2], X.shape[:1])
    for number, own_weights in enumerate(np.broadcast_to(weights, X.shape[:2])):
        distances = naive.squared_distances(X[number], result.centers[number])
        own = distances[np.arange(X.shape[1]), result.labels[number]]
        np.testing.assert_allclose(own, distances.min(axis=1), 1e-9)
        assert result.inertia[number] == pytest.approx(own_weights @ own, 1e-9)
        masses = np.bincount(result.labels[number], own_weights, k)
        assert (np.diff(masses) <= 0).all()
        assert masses[-1] > 0 or result.inertia[number] == 0


@every_shape
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_each_problem_is_labelled_exactly_and_solved_about_as_well(n_rows, n_columns, k, dtype):
    X = problems(4, n_rows, n_columns, k).astype(dtype)
    result = kmeans_batch(X, k, random_state=0)
    assert result.centers.dtype == dtype
    assert_consistent(result, X, k)
    alone = [kmeans(table, k, effort="fast", random_state=0).inertia for table in X]
    assert np.mean(result.inertia / alone) < 1.01


@every_shape
def test_weights_may_be_shared_or_each_problems_own(n_rows, n_columns, k):
    X = problems(2, n_rows, n_columns, k)
    weights = np.random.default_rng(0).integers(4, size=X.shape[:2])
    assert_consistent(kmeans_batch(X, k, sample_weight=weights, random_state=0), X, k, weights)
    shared = kmeans_batch(X, k, sample_weight=weights[0], random_state=0)
    assert_consistent(shared, X, k, weights[0])


@every_shape
def test_threads_and_strides_do_not_change_a_bit(n_rows, n_columns, k):
    view = blobs(0, n_rows, 5 * n_columns, k).reshape(n_rows, 5, n_columns).swapaxes(0, 1)
    one = kmeans_batch(view.copy(), k, n_jobs=1, random_state=3)
    many = kmeans_batch(view, k, n_jobs=3, random_state=3)
    for name in ("centers", "labels", "inertia"):
        assert getattr(one, name).tobytes() == getattr(many, name).tobytes()


@pytest.mark.parametrize("effort", rechw.methods.EFFORTS)
def test_one_column_is_exact_at_every_effort(effort):
    X = np.random.default_rng(0).standard_t(3, (20, 200))
    lowest = [naive.lowest_sse_on_a_line(values, 16) for values in X]
    np.testing.assert_allclose(kmeans_batch(X[:, :, None], 16, effort=effort).inertia, lowest)


def test_more_effort_finds_lower_costs():
    X = np.random.default_rng(0).normal(size=(3, 500, 6))
    fast, normal = (kmeans_batch(X, 25, effort=each, random_state=0) for each in ("fast", "normal"))
    assert_consistent(normal, X, 25)
    assert (normal.inertia < fast.inertia).all()


def test_rare_far_rows_get_centres_among_many_rows():
    X = problems(3, 40_000, 4, 24)
    X[:, :3] += 1e4 * np.eye(3, 4)
    result = kmeans_batch(X, 24, random_state=0)
    assert [np.bincount(labels)[labels[:3]].tolist() for labels in result.labels] == [[1] * 3] * 3


def test_problems_of_any_scale_and_offset_stand_side_by_side():
    table = blobs(0, 80, 2, 3)
    X = np.array([table, table * 1e-100, table * 1e100, table + 1e9])
    result = kmeans_batch(X, 3, random_state=0)
    np.testing.assert_allclose(result.inertia / [1, 1e-200, 1e200, 1], result.inertia[0], 1e-5)


def test_few_distinct_rows_give_one_warning():
    X = problems(4, 30, 2, 3)
    X[2:] = X[2:, :2].repeat(15, axis=1)
    with pytest.warns(FewDistinctRowsWarning, match="Only 2 .* problem 2; 2 of 4") as caught:
        assert_consistent(kmeans_batch(X, 3), X, 3)
    assert len(caught) == 1


def test_a_view_is_not_copied_whole():
    X = np.random.default_rng(0).integers(256, size=(200, 100 * 40), dtype=np.uint8)
    view = X.reshape(200, 100, 40).swapaxes(0, 1)
    assert peak_bytes(lambda: kmeans_batch(view, 2, n_jobs=1, random_state=0)) < X.nbytes


def spoiled(array, value, *places):
    array = array.copy()
    for place in places:
        array[place] = value
    return array


GOOD, ONES = problems(6, 1000, 2, 3), np.ones((6, 1000))


@pytest.mark.parametrize(
    ("X", "options", "message"),
    [
        (spoiled(GOOD, np.nan, (3, 7, 1), (4, 0, 0)), {}, "problem 3: .*NaN at row 7, column 1"),
        (np.ma.masked_array(GOOD, spoiled(0 * GOOD, 1, (2, 0, 0))), {}, "problem 2: .*masked"),
        (GOOD, {"sample_weight": spoiled(ONES, -1, (5, 9))}, "problem 5: .*row 9 has -1"),
        (GOOD, {"sample_weight": spoiled(ONES, 0, 1)}, "problem 1: .*zero for every row"),
        (GOOD, {"sample_weight": ONES.T}, r"shape \(6, 1000\) or \(1000,\)"),
        (GOOD, {"effort": "most"}, "unknown effort"),
        (GOOD[:, :2], {}, "more clusters than rows"),
        (GOOD[0], {}, r"X\[:, :, None\]"),
        (GOOD[:0], {}, "at least one problem"),
        (GOOD[:, :, :0], {}, "no columns"),
        ([GOOD[0], GOOD[1, 1:]], {}, "one shape for all problems"),
        ([[["a"]] * 3], {}, "problem 0: .*only numbers"),
        (sparse.csr_array(GOOD[0]), {}, "dense"),
        (np.broadcast_to(GOOD[0], (10**10, 1000, 2)), {}, "GiB of memory"),
    ],
)
def test_bad_input_is_named(X, options, message):
    with pytest.raises(InputError, match=message):
        kmeans_batch(X, 3, **options)
