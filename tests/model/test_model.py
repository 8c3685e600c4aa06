import json
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rechw.errors import InputError
from rechw.model import Model, cluster_table
from rechw.model.storage import checksum

VERSION_1 = Path(__file__).with_name("version1.rechw")
SHOP = {
    "id": ["007", "008", "009", "010", "011"],
    "age": [20, 22, 24, 60, 62],
    "spend": [100.0, 110, 120, 900, 910],
}


@pytest.fixture(scope="module")
def fitted():
    return cluster_table(pl.DataFrame(SHOP), 2, scale="standard")


def test_a_fit_is_told_in_original_units(fitted):
    assert fitted.table.columns == [*SHOP, "cluster", "distance"]
    assert fitted.table["cluster"].to_list() == [0, 0, 0, 1, 1]
    assert (fitted.table["distance"] ** 2).sum() == pytest.approx(fitted.result.inertia)
    np.testing.assert_allclose(fitted.model.original_centers, [[22, 110], [61, 905]])
    np.testing.assert_allclose(fitted.profile.centers, [[22, 110], [61, 905]])


def test_pandas_comes_back_as_pandas_with_dropped_rows_in_place():
    frame = pd.DataFrame(SHOP, index=list("edcba")).assign(age=[20, 22, None, 60, 62], cluster=9)
    clustering = cluster_table(frame, 2, missing="drop")
    pd.testing.assert_frame_equal(clustering.table.iloc[:, :4], frame)
    assert clustering.table["cluster_2"].isna().tolist() == [False, False, True, False, False]
    assert clustering.labels[2] == -1
    pd.testing.assert_frame_equal(clustering.model.assign(frame, missing="drop"), clustering.table)


def test_columns_are_matched_by_name(fitted):
    later = pl.DataFrame({"Spend ": [950, 90], "extra": [1, 2], "AGE": [70, 19]})
    assert fitted.model.predict(later).tolist() == [1, 0]
    with pytest.raises(InputError, match="lacks columns that the model needs: age"):
        fitted.model.predict(later.drop("AGE"))


def test_unnamed_columns_are_matched_by_position():
    X = np.array([[9, 0.0], [9, 1], [9, 10]])
    model = cluster_table(X, 2, columns=2).model
    assert model.predict(X).tolist() == model.predict(X[:, 1]).tolist() == [0, 0, 1]
    with pytest.raises(InputError, match="3 columns without names"):
        model.predict(np.ones((2, 3)))


def test_later_blanks_take_the_means_of_the_fit(fitted):
    later = pl.DataFrame({"age": [None, 99.0], "spend": [100.0, 100]})
    assert fitted.model.apply(later, missing="mean").features.X[0].tolist() == pytest.approx(
        [37.6, 100]
    )


def test_a_refit_keeps_its_cluster_numbers(fitted):
    later = pl.DataFrame({"spend": [800.0, 820, 840, 100], "age": [55, 57, 59, 21]})
    assert cluster_table(later, init=fitted.model).labels.tolist() == [1, 1, 1, 0]
    with pytest.raises(InputError, match="2 centres, but K is 3"):
        cluster_table(later, 3, init=fitted.model)
    with pytest.raises(InputError, match="from the model"):
        cluster_table(later, init=fitted.model, scale="minmax")


def test_starting_centres_are_named_and_in_original_units():
    start = pl.DataFrame({"spend": [900, 100], "age": [60, 20]})
    clustering = cluster_table(pl.DataFrame(SHOP), init=start, scale="standard", method="lloyd")
    assert clustering.labels.tolist() == [1, 1, 1, 0, 0]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_saving_keeps_every_bit(tmp_path, dtype):
    X = np.random.default_rng(0).normal(size=(50, 3)).astype(dtype)
    clustering = cluster_table(X, 4, scale="minmax", method="lloyd")
    clustering.model.save(tmp_path / "m.rechw")
    loaded = Model.load(tmp_path / "m.rechw")
    assert loaded.centers.tobytes() == clustering.result.centers.tobytes()
    assert loaded.predict(X).tolist() == clustering.labels.tolist()


def saved_and_loaded(model, folder):
    model.save(folder / "m.rechw")
    return Model.load(folder / "m.rechw")


def test_the_model_keeps_how_numbers_were_read(tmp_path):
    (path := tmp_path / "in.csv").write_text("price;rate\n1.400,5 €;5%\n2,5 €;7%\n", "utf-8")
    model = saved_and_loaded(cluster_table(path, 2).model, tmp_path)
    path.write_text("price;rate\n1.400;5%\n")
    assert model.apply(path).features.X.tolist() == [[1400, 5]]
    assert model.apply(path, decimal="point").features.X.tolist() == [[1.4, 5]]
    for cell in ("1.5", "$3"):
        path.write_text(f"price;rate\n{cell};5%\n")
        with pytest.raises(InputError, match="not a finite number"):
            model.predict(path)


def test_predicting_guesses_no_headings_and_no_totals(tmp_path):
    model = cluster_table(pl.DataFrame({"price": [1.4, 9], "litres": [10, 99]}), 2).model
    (path := tmp_path / "next.csv").write_text("price,litres\nerror,error\n1.4,10\n")
    with pytest.raises(InputError, match="row 2, column 'price' holds 'error'"):
        model.predict(path)
    path.write_text("shop,price,litres\n" + "a,1,10\n" * 12 + "Total,12,120\n")
    assert model.predict(path).min() == 0


@pytest.mark.parametrize("name", ["=net", "@risk", "+x", "-y"])
def test_predict_reads_our_own_csv(tmp_path, name):
    clustering = cluster_table(pl.DataFrame({name: [1.5, 2, 9]}), 2)
    clustering.write(tmp_path / "out.csv")
    assert clustering.model.predict(tmp_path / "out.csv").tolist() == [0, 0, 1]


@pytest.mark.parametrize("container", ["list", "array", "pandas", "parquet"])
def test_a_column_of_vectors_is_a_block_of_features(tmp_path, container):
    V = np.random.default_rng(0).normal(size=(30, 4)).astype(np.float32)
    data = frame = pl.DataFrame({"text": ["a"] * 30, "v": V})
    if container == "list":
        data = frame.cast({"v": pl.List(pl.Float32)})
    elif container != "array":
        data = pd.DataFrame({"text": "a", "v": list(V)})
    if container == "parquet":
        data.to_parquet(data := tmp_path / "v.parquet")
    clustering = cluster_table(data, 3)
    assert clustering.features.X.tobytes() == V.tobytes()
    model = saved_and_loaded(clustering.model, tmp_path)
    assert model.columns == ("v[0]", "v[1]", "v[2]", "v[3]")
    assert model.predict(frame).tolist() == model.predict(V).tolist() == clustering.labels.tolist()
    later = pl.DataFrame({"v": [V[0].tolist(), None]})
    assert model.predict(later, missing="drop").tolist() == [clustering.labels[0], -1]
    with pytest.raises(InputError, match="row 2, column 'v': 2 numbers for 4"):
        model.predict(pl.DataFrame({"v": [V[0].tolist(), [1.0, 2.0]]}))


def test_python_callers_get_notices_and_keywords_that_work(tmp_path):
    (path := tmp_path / "in.csv").write_text("a;b\n1.234;5\n;8\n7;1\n")
    with pytest.raises(InputError, match='decimal="comma"'):
        cluster_table(path, 2)
    clustering = cluster_table(path, 2, decimal="comma", missing="drop")
    assert clustering.notices[1].startswith("Left out 1 row (3)")


@pytest.mark.parametrize("name", ["c.npy", "c.CSV", "c.pkl"])
def test_a_model_is_not_saved_under_the_name_of_another_format(fitted, tmp_path, name):
    with pytest.raises(InputError, match=r"end it in \.rechw"):
        fitted.model.save(tmp_path / name)
    assert not list(tmp_path.iterdir())


def test_the_order_of_the_keys_does_not_matter(fitted, tmp_path):
    fitted.model.save(path := tmp_path / "m.rechw")
    path.write_text(json.dumps(dict(reversed(json.loads(path.read_text()).items())), indent=2))
    assert Model.load(path).columns == ("age", "spend")


def test_a_version_1_file_loads():
    model = Model.load(VERSION_1)
    assert model.columns == ("age", "spend")
    np.testing.assert_allclose(model.original_centers, [[22, 110], [61, 905]])
    assert model.predict(pl.DataFrame(SHOP)).tolist() == [0, 0, 0, 1, 1]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text.replace('"version": 1', '"version": 3'), "version 3.*upgrade"),
        (lambda text: text.replace("37.6", "37.7"), "checksum"),
        (lambda text: text[:-30], "damaged"),
        (lambda text: text.replace('"model": ', '"model": ' + "[" * 10**5), "damaged"),
        (lambda text: "age,spend\n1,2\n", "not a rechw model"),
    ],
)
def test_a_damaged_or_newer_file_is_refused(tmp_path, damage, message):
    (tmp_path / "m.rechw").write_text(damage(VERSION_1.read_text()))
    with pytest.raises(InputError, match=message):
        Model.load(tmp_path / "m.rechw")


NUMBERS = st.floats() | st.sampled_from([0, -1, 1, 10**400, True])
JSON = st.recursive(
    st.none() | NUMBERS | st.sampled_from(["age", "", "unit", "float32"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.just("a"), inner),
    max_leaves=6,
) | st.lists(NUMBERS, min_size=2, max_size=2)


@settings(max_examples=200)
@given(st.data(), JSON, st.booleans())
def test_any_field_gives_a_sound_model_or_a_refusal(tmp_path_factory, data, value, is_version_1):
    path = tmp_path_factory.getbasetemp() / "fuzzed.rechw"
    Model.load(VERSION_1).save(path)
    document = json.loads((VERSION_1 if is_version_1 else path).read_text())
    body = document["model"]
    part = data.draw(st.sampled_from([body, body if is_version_1 else body["columns"][0]]))
    part[data.draw(st.sampled_from(sorted(part)))] = value
    document["sha256"] = checksum(body)
    path.write_text(json.dumps(document))
    try:
        model = Model.load(path)
    except InputError as error:
        assert "damaged" in str(error)
        return
    assert model.centers.shape[1:] == model.means.shape == (len(model.columns),)
    assert np.isfinite(model.centers).all() and (model.scaling.scale > 0).all()
