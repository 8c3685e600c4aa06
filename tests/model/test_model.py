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
    assert fitted.model.features(later, missing="mean").X[0].tolist() == pytest.approx([37.6, 100])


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


def test_a_version_1_file_loads():
    model = Model.load(VERSION_1)
    assert model.columns == ("age", "spend")
    np.testing.assert_allclose(model.original_centers, [[22, 110], [61, 905]])
    assert model.predict(pl.DataFrame(SHOP)).tolist() == [0, 0, 0, 1, 1]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text.replace('"version": 1', '"version": 2'), "version 2.*upgrade"),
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
@given(st.data(), JSON)
def test_any_field_gives_a_sound_model_or_a_refusal(tmp_path_factory, data, value):
    document = json.loads(VERSION_1.read_text())
    document["model"][data.draw(st.sampled_from(sorted(document["model"])))] = value
    document["sha256"] = checksum(document["model"])
    path = tmp_path_factory.getbasetemp() / "fuzzed.rechw"
    path.write_text(json.dumps(document))
    try:
        model = Model.load(path)
    except InputError as error:
        assert "damaged" in str(error)
        return
    assert model.centers.shape[1:] == model.means.shape == (len(model.columns),)
    assert np.isfinite(model.centers).all() and (model.scaling.scale > 0).all()
