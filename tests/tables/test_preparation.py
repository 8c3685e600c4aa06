"""The default preparation: which columns count, and how much."""

import datetime
from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import issparse
from scipy.spatial.distance import pdist
from sklearn.datasets import load_iris

from rechw import InputError, Model, cluster_table, kmeans
from rechw.metrics import ari
from rechw.tables.dates import days
from rechw.tables.features import apply_encoder, read_features
from rechw.tables.sampling import Sample

N = 400
GROUP = np.arange(N) % 2


def noise(seed=0):
    return np.random.default_rng(seed).normal(size=N)


def table(**columns):
    """Two groups that show in two columns of very different units."""
    return pl.DataFrame(
        {"age": 40 + 5 * (6 * GROUP + noise(1)), "rate": (6 * GROUP + noise(2)) / 99, **columns}
    )


def with_first(value, others):
    return np.r_[value, others[1:]]


@pytest.mark.parametrize(
    "column",
    [
        1e6 * noise(),
        np.exp(3 * noise()),
        with_first(1e9, noise()),
        with_first(1, np.zeros(N)),
        np.arange(N) < 3,
        np.where(np.arange(N) < 6, 1e4 * abs(noise()), 0),
        np.random.default_rng(0).choice(["m", "f"], N),
        1e200 * noise(),
    ],
    ids=[
        "large unit",
        "skew",
        "wild",
        "rare flag",
        "rare true",
        "mostly zero",
        "unrelated",
        "huge",
    ],
)
def test_no_single_column_takes_over(column, recwarn):
    found = cluster_table(table(other=column), 2)
    assert "other" in found.features.sources and ari(GROUP, found.labels) > 0.98
    assert cluster_table(table(other=column), 3).profile.shares.min() > 0.1
    assert not recwarn


def test_units_change_nothing():
    frame = table(spend=np.exp(noise()))
    other = frame.with_columns(pl.col("spend") * 1000, pl.col("rate") / 7)
    np.testing.assert_allclose(read_features(frame).scaled, read_features(other).scaled, atol=1e-9)


@pytest.mark.parametrize(
    "column",
    [
        np.array(["basic", "plus"])[GROUP],
        GROUP == 1,
        np.array(["2019-01-05", "2024-06-30"])[GROUP],
        np.array(["25/01/2019", "03/06/2024"])[GROUP],
        np.array(["2019-01-05", "2024-06-30"], "datetime64[D]")[GROUP],
        np.array(["2", "5 or more"])[GROUP],
    ],
)
def test_categories_and_dates_make_groups_alone(column):
    assert ari(GROUP, cluster_table(pl.DataFrame({"what": column}), 2).labels) == 1


@pytest.mark.parametrize(
    "names",
    [
        None,
        ["a (cm)", "b (cm)", "c (cm)", "d (cm)"],
        ["Sepal.Length", "Sepal.Width", "Petal.Length", "Petal.Width"],
        ["2019", "2020", "2021", "2022"],
    ],
)
def test_bare_numbers_and_a_shared_unit_keep_their_geometry(names):
    X = load_iris().data
    found = cluster_table(X if names is None else pl.DataFrame(X, names), 3)
    assert found.result.inertia == pytest.approx(kmeans(X, 3, random_state=0).inertia)
    assert any("keep their geometry" in line for line in found.notices)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_a_frame_around_an_array_is_bare_numbers(frame):
    assert read_features(frame(table().to_numpy())).scaling.method == "none"


def test_numbered_names_alone_are_no_shared_unit():
    assert read_features(table().rename({"age": "V1", "rate": "V2"})).scaling.method == "auto"


def test_coordinates_and_vectors_keep_their_shape_beside_other_columns():
    V = np.c_[noise(3), 9 * noise(4)]
    features = read_features(table(lat=V[:, 0], lon=V[:, 1], v=V))
    np.testing.assert_allclose(
        features.scaled[:, 3].std() / features.scaled[:, 2].std(), V[:, 1].std() / V[:, 0].std()
    )
    assert features.scaling.scale[4] == features.scaling.scale[5]


def test_each_choice_can_be_overridden():
    frame = table(zip=GROUP + 10115, spend=np.exp(2 * noise()), visits=20 + noise(3))
    assert "zip" in read_features(frame).skipped
    found = read_features(
        frame, prepare={"zip": "category", "spend": "number", "age": "raw", "vis*": "log"}
    )
    scaled = dict(zip(found.names, found.scaled.T, strict=True))
    assert scaled["zip: 10116"].tolist() == GROUP.tolist()
    assert scaled["age"].std() == pytest.approx(frame["age"].std(ddof=0))
    np.testing.assert_allclose(
        scaled["spend"], (frame["spend"] - frame["spend"].mean()) / frame["spend"].std(ddof=0)
    )
    assert "Skewed, so put on a log scale and standardised: visits" in found.notices


def test_a_named_scaling_takes_only_the_numbers():
    frame = table(plan=np.array(["a", "b"])[GROUP], since=[datetime.date(2020, 1, 1)] * N)
    features = read_features(frame, scale="none", missing="error")
    assert features.names == ["age", "rate"] and features.scaled is features.X


def test_dates_that_could_be_either_way_are_not_guessed():
    frame = table(since=np.array(["04/09/2012", "08/03/2014"])[GROUP])
    assert "since=day-first" in read_features(frame).skipped["since"]
    with pytest.raises(InputError, match="since=month-first"):
        read_features(frame, columns="since")
    for order, first in (("day-first", "2012-09-04"), ("month-first", "2012-04-09")):
        assert read_features(frame, prepare=f"since={order}").X[0, 2] == np.datetime64(
            first
        ).astype(int)


def test_times_count_to_the_second_and_in_utc():
    cells = [
        "1970-01-02",
        "19700102",
        "1970-1-2 06:00",
        "1970-01-02T11:30:00+05:30",
        "2/1/1970 12:00 AM",
    ]
    found = days(pl.Series([*cells, "1970-02-30", "soon", None]), "day-first")
    np.testing.assert_array_equal(found, [1, 1, 1.25, 1.25, 1, np.nan, np.nan, np.nan])


def test_blanks_are_filled_in_and_what_is_mostly_blank_is_left_out():
    frame = pl.DataFrame(
        {
            "a": [1.0, None, 3, 900, None],
            "b": [5.0, 6, 7, 8, None],
            "seldom": [1.5, None, None, None, 2],
            "plan": ["x", "x", None, "y", None],
            "ticked": [None, None, None, "yes", None],
        }
    )
    features = read_features(pl.concat([frame] * 2))
    assert features.names == [
        "a",
        "b",
        "plan: blank",
        "plan: x",
        "plan: y",
        "ticked: blank",
        "ticked: yes",
    ]
    assert (
        features.X[:, 0].tolist() == [1, 3, 3, 900] * 2
        and features.skipped["seldom"] == "60% blank"
    )
    assert "Left out 2 rows (5, 10), mostly blank." in features.notices
    assert read_features(features.table, missing="drop", exclude="seldom").kept.sum() == 4


def test_durations_are_skipped_or_refused_by_name():
    frame = table(wait=[datetime.timedelta(days=1)] * N)
    assert read_features(frame).skipped == {"wait": "dates or times"}
    with pytest.raises(InputError, match="'wait' holds Duration"):
        read_features(frame, prepare="wait=category")


def test_identifiers_and_free_text_are_no_categories():
    words = [f"customer {i % 50} wrote to say that all was well" for i in range(N)]
    features = read_features(table(who=[f"C{i}" for i in range(N)], note=words, same=["x"] * N))
    assert features.names == ["age", "rate"]


def test_thousands_of_categories_stay_sparse_and_predict_alike():
    rng = np.random.default_rng(0)
    group = rng.integers(2, size=20_000)
    towns = [f"town {i}" for i in 2 * rng.integers(1500, size=len(group)) + group]
    frame = pl.DataFrame({"at_home": 1e9 + 8 * group + rng.normal(size=len(group)), "town": towns})
    found = cluster_table(frame, 2, effort="fast")
    assert issparse(found.features.scaled) and found.features.scaled.nnz == 40_000
    assert ari(group, found.labels) > 0.99
    assert found.model.predict(frame[:5]).tolist() == found.labels[:5].tolist()


def test_weights_act_as_repeated_rows():
    frame = table(spend=np.exp(noise()), n=np.arange(N) % 3).drop("rate")
    repeated = frame[np.repeat(np.arange(N), frame["n"])].drop("n")
    weighted, plain = read_features(frame, weights="n"), read_features(repeated)
    np.testing.assert_allclose(weighted.scaling.scale, plain.scaling.scale)


@given(
    st.lists(st.tuples(st.integers(-3, 3) | st.none(), st.integers(1, 3)), min_size=1, max_size=12)
)
def test_quantiles_are_those_of_the_repeated_values(pairs):
    values, counts = np.array(pairs, float).T
    known = np.repeat(values, counts.astype(int))
    known, shares = known[~np.isnan(known)], [0, 0.31, 0.77, 1]
    found = Sample.drawn(values[:, None], counts).quantiles(shares)[:, 0]
    expected = np.quantile(known, shares, method="inverted_cdf") if len(known) else np.nan
    np.testing.assert_array_equal(found, expected)


def test_every_container_and_the_saved_model_prepare_alike(tmp_path):
    frame = table(spend=np.exp(noise()).round(3), member=GROUP == 1).to_pandas().round(6)
    frame["plan"] = np.array(["Köln", "Lyon", None], object)[np.arange(N) % 3]
    frame["since"] = pd.date_range("2024-01-01", periods=N, freq="7h")
    frame.to_csv(tmp_path / "t.csv", index=False)
    frame.to_excel(tmp_path / "t.xlsx", index=False)
    frame.to_parquet(tmp_path / "t.parquet")
    expected, files = cluster_table(frame, 3), list(tmp_path.iterdir())
    expected.model.save(tmp_path / "m.rechw")
    encoder = Model.load(tmp_path / "m.rechw").encoder
    for data in [*files, pl.from_pandas(frame)]:
        for features in read_features(data), apply_encoder(encoder, data):
            assert features.names == expected.features.names
            np.testing.assert_allclose(features.scaled, expected.features.scaled, atol=1e-7)


CELLS = st.sampled_from([None, "", "0", "1", "2.5", "-7", "1e300", "n/a", "a", "b", "2020-01-01"])


@settings(max_examples=120)
@given(st.lists(st.tuples(CELLS, CELLS, CELLS), min_size=1, max_size=14), st.integers(1, 3))
def test_any_table_gives_a_model_that_repeats_its_labels_or_a_refusal(
    tmp_path_factory, rows, times
):
    frame = pl.DataFrame(rows * times, dict.fromkeys("abc", pl.String), orient="row")
    try:
        found = cluster_table(frame, totals="keep")
    except InputError:
        return
    found.model.save(path := tmp_path_factory.getbasetemp() / "any.rechw")
    assert np.isfinite(found.features.scaled).all() and len(found.stability) == found.k
    if found.features.kept.all():
        assert Model.load(path).predict(frame).tolist() == found.labels.tolist()


DAYS = pd.date_range("2024-01-05", periods=12, freq="9D")
DAY_NUMBERS = DAYS.to_numpy("datetime64[D]").astype(int).tolist()


@pytest.mark.parametrize("form", ["%d.%m.%Y", "%d %b %Y", "%d-%b-%Y", "%B %d, %Y", "%Y%m%d"])
def test_dates_as_people_write_them(form):
    frame = pl.DataFrame({"joined": list(DAYS.strftime(form)), "spend": noise()[:12]})
    assert read_features(frame).X[:, 0].tolist() == DAY_NUMBERS


def test_a_spreadsheets_day_numbers_are_a_feature_where_dates_are():
    frame = pl.DataFrame({"joined": np.add(DAY_NUMBERS, 25569), "spend": noise()[:12]})
    assert read_features(frame).X[:, 0].tolist() == frame["joined"].to_list()
    assert read_features(frame, scale="none").names == ["spend"]


@pytest.mark.parametrize(
    ("first", "values"),
    [(DAYS.strftime("%Y-%m-%d"), DAY_NUMBERS), (range(2001, 2013), list(range(2001, 2013)))],
)
def test_a_total_row_changes_no_column(tmp_path, first, values):
    rows = [f"{cell},{'ab'[i % 2]},{i}.5" for i, cell in enumerate(first)]
    (path := tmp_path / "t.csv").write_text("\n".join(["when,plan,spend", *rows, "Total,,72"]))
    features = read_features(path)
    assert features.names == ["when", "spend", "plan: a", "plan: b"]
    assert features.X[:, 0].tolist() == values
    assert "Left out 1 row (14) of totals." in features.notices


def test_an_accent_is_the_same_in_either_coding_except_in_an_early_model():
    frame = pl.DataFrame({"town": ["K\xf6ln", "Ko\u0308ln", "Lyon", "Lyon", "K\xf6ln"]})
    features = read_features(frame)
    assert features.names == ["town: Köln", "town: Lyon"]
    assert features.X[:, 0].tolist() == [1, 1, 0, 0, 1]
    early = replace(features.encoder.columns[0], is_composed=False)
    assert early.indicators(frame["town"])[0].toarray()[:, 0].tolist() == [1, 0, 0, 0, 1]


def test_categories_that_are_spelt_alike_are_pointed_out():
    features = read_features(pl.DataFrame({"plan": ["basic", "plus"] * 9 + ["Basic", "plus."]}))
    assert len(features.names) == 4
    assert "'basic' and 'Basic', 'plus' and 'plus.'" in " ".join(features.notices)


def test_a_column_that_repeats_another_adds_no_say():
    frame = table(other=noise(3))
    repeated = read_features(frame.with_columns(born=2024 - pl.col("age"), same=pl.col("age") * 12))
    np.testing.assert_allclose(pdist(repeated.scaled), pdist(read_features(frame).scaled))
    assert "Counted once together, as they repeat each other: age, born, same" in repeated.notices
