import numpy as np
import polars as pl
import pytest

from rechw.errors import InputError
from rechw.tables.features import select_features

RNG = np.random.default_rng(0)
N = 40
BASE = {"height": RNG.normal(size=N), "width": RNG.normal(size=N)}
SCATTERED = RNG.choice(np.arange(1000, 9000), N, replace=False)


@pytest.mark.parametrize(
    ("name", "values", "reason"),
    [
        ("CustomerID", SCATTERED // 1000, "identifier"),
        ("order_no", SCATTERED, "identifier"),
        ("customer_number", SCATTERED // 1000, "identifier"),
        ("order_date", SCATTERED % 28 + 20240101, "dates"),
        ("zip", SCATTERED, "identifier"),
        ("Sample Number", [1, 2, 30, 31] * 10, "identifier"),
        ("__index_level_0__", [0, 1] * 20, "identifier"),
        ("ean", SCATTERED + 4 * 10**12, "identifier"),
        ("cluster", SCATTERED % 3, "earlier result"),
        ("created_at", SCATTERED + 40_000, "dates"),
        ("class", SCATTERED % 3, "labels"),
        ("note", ["call back"] * (N - 1) + ["7"], "mostly text"),
        ("nothing", [None] * N, "empty"),
    ],
)
def test_what_is_no_measurement_is_skipped_with_a_reason(name, values, reason):
    frame = pl.DataFrame({name: values, **BASE})
    features = select_features(frame)
    assert features.names == list(BASE)
    assert reason in features.skipped[name]
    assert any(name in notice and reason in notice for notice in features.notices)


@pytest.mark.parametrize(
    "name", ["paid", "phone_calls", "distance", "grid", "number of orders", "orders_to_date"]
)
def test_whole_numbers_can_be_measurements(name):
    assert name in select_features(pl.DataFrame({name: SCATTERED, **BASE})).names


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("revenue", SCATTERED + 10**8),
        ("salary", np.sort(SCATTERED)),
        ("score", RNG.permutation(N) + 1),
        ("atomic number", np.arange(N) + 1),
        ("price index", SCATTERED),
        ("minutes", [f"{value:02}" for value in RNG.permutation(60)[:N]]),
    ],
)
def test_a_look_alone_drops_no_measurement(name, values):
    features = select_features(pl.DataFrame({name: values, **BASE}))
    assert features.X[:, 0].tolist() == list(map(int, values))
    assert any(f"{name} could be identifiers" in line for line in features.notices)


@pytest.mark.parametrize(
    ("wanted", "names"),
    [
        ("mnt*", ["MntWines", "MntFish"]),
        ("*Fish,age", ["MntFish", "age"]),
        ("age-MntFish", ["age", "MntWines", "MntFish"]),
        ("MntFish:net-pay", ["MntFish", "net-pay"]),
        ("net-pay-x[1]", ["net-pay", "x[1]"]),
        ("x[?]", ["x[1]"]),
        ("2-3", ["MntWines", "MntFish"]),
    ],
)
def test_ranges_and_patterns(wanted, names):
    header = ["age", "MntWines", "MntFish", "net-pay", "x[1]"]
    frame = pl.DataFrame(RNG.normal(size=(9, 5)), header)
    assert select_features(frame, columns=wanted).names == names
    assert select_features(frame, exclude=wanted).names == [n for n in header if n not in names]
    with pytest.raises(InputError, match="no column 'Num"):
        select_features(frame, exclude="Num*")


def test_a_cell_with_a_number_is_never_filled_in():
    frame = pl.DataFrame({"a": [":", "1", ": c", "3"], "b": ["10.2 p", "9.5 e", "8 p", "7"]})
    with pytest.raises(InputError, match=r"row 1, column 'b' holds '10.2 p'.*exclude="):
        select_features(frame, missing="mean")
    assert select_features(frame, missing="mean", exclude="b").X[:, 0].tolist() == [2, 1, 2, 3]
    assert select_features(frame, missing="drop").X.tolist() == [[3, 7]]


@pytest.mark.parametrize("scale", ["standard", "minmax", "auto"])
@pytest.mark.parametrize("size", [1, 1e20])
def test_rounding_noise_is_not_scaled_up(scale, size):
    noise = np.tile([1.0000000000000002, 0.9999999999999998], 4) * size
    frame = pl.DataFrame({"x": [1, 2, 3, 4, 7, 8, 9, 10], "noise": noise})
    frame = frame.with_columns(tiny=pl.col("x") * 1e-15)
    spreads = select_features(frame, scale=scale).scaled.std(axis=0)
    assert spreads[1] < 1e-14 and spreads[2] == pytest.approx(spreads[0])


def test_a_possible_identifier_is_pointed_out_and_can_be_chosen_or_excluded():
    frame = pl.DataFrame({**BASE, "kunde": SCATTERED + 100_000, "id": SCATTERED})
    assert any("kunde could be identifiers" in line for line in select_features(frame).notices)
    assert select_features(frame, exclude=["Kunde"]).names == list(BASE)
    assert select_features(frame, columns=["id,1-2"]).names == ["id", *BASE]
    with pytest.raises(InputError, match="no column 'depth'; it has height, width"):
        select_features(frame, columns="depth")


def test_a_first_column_of_different_whole_numbers_is_pointed_out():
    notices = select_features(pl.DataFrame({"kunde": SCATTERED, **BASE})).notices
    assert any("kunde could be identifiers" in line for line in notices)


def test_means_do_not_stand_in_for_a_column_of_text():
    frame = pl.DataFrame({"mass": ["heavy", "light", "7"], "b": [1.5, 2, 3]})
    with pytest.raises(InputError, match="'mass' holds mostly text, such as 'heavy'"):
        select_features(frame, columns="mass,b", missing="mean")


def test_truth_that_is_neither_a_file_nor_a_column():
    with pytest.raises(InputError, match=r"neither a file nor a column.* no column"):
        select_features(pl.DataFrame(BASE), truth="kinds.txt")


def test_a_column_of_mostly_blanks_is_still_numbers():
    cells = ["n/a"] * 5000
    cells[1001] = "4"
    features = select_features(pl.DataFrame({"a": cells, "b": [0.5] * 5000}), missing="drop")
    assert features.X.tolist() == [[4, 0.5]]


GAPS = pl.DataFrame({"a": ["1", "n/a", "4", "7"], "b": [2.0, 4, None, 9], "w": [3, 1, 1, 0]})


def test_blank_cells_stop_drop_or_take_the_mean():
    with pytest.raises(InputError, match=r"row 2, column 'a' is blank.*2 cells.*missing=.drop"):
        select_features(GAPS)
    dropped = select_features(GAPS, missing="drop", weights="w")
    assert dropped.kept.tolist() == [True, False, False, True]
    assert (dropped.X.tolist(), dropped.weights.tolist()) == ([[1, 2], [7, 9]], [3, 0])
    filled = select_features(GAPS, missing="mean", weights="w")
    assert filled.X.tolist() == [[1, 2], [1.75, 4], [4, 2.5], [7, 9]]


def test_a_row_without_any_number_is_left_out_rather_than_invented():
    features = select_features(np.array([[np.nan, np.nan], [1, np.nan], [3, 4]]), missing="mean")
    assert features.kept.tolist() == [False, True, True]
    assert features.X.tolist() == [[1, 4], [3, 4]]


def test_the_mean_of_huge_numbers_is_finite():
    assert select_features(np.array([1e308, np.nan, 1e308]), missing="mean").X[1, 0] == 1e308


def test_filling_leaves_the_callers_array_alone():
    X = np.array([[1.0, np.nan], [3, 4]])
    assert select_features(X, missing="mean").X.tolist() == [[1, 4], [3, 4]]
    assert np.isnan(X[0, 1])


@pytest.mark.parametrize(
    ("weights", "message"),
    [([1, -1], "row 2.*negative"), ([1, None], "row 2.*blank"), ([0, 0], "zero")],
)
def test_bad_weights(weights, message):
    with pytest.raises(InputError, match=message):
        select_features(pl.DataFrame({"a": [1.5, 2], "w": weights}), weights="w")


def test_a_dominant_column_of_an_array_is_pointed_out_until_scaled():
    X = np.c_[BASE["width"], BASE["height"] * 1000]
    assert "'x2' holds" in select_features(X, scale="auto").notices[-1]
    scaled = select_features(X, scale="standard")
    assert not any("variance" in notice for notice in scaled.notices)
    np.testing.assert_allclose(scaled.scaled.std(axis=0), 1)
