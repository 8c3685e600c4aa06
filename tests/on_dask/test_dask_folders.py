"""Folders from Python, and what their names and metadata state."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import zarr

from rechw import InputError, cluster_table, read_table
from rechw.io import folders

pytestmark = pytest.mark.usefixtures("in_process")
FRAME = pd.DataFrame({"spend": [1.5, 2, 90, 3, 91, 2.5]}, index=[900, 5, 800, 3, 1, 700])
LABELS = [0, 0, 1, 0, 1, 0]


def write(folder, frame=FRAME):
    folder.mkdir(parents=True)
    frame.to_parquet(folder / "part.parquet")


def test_python_fits_predicts_and_writes_a_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(folders, "PIECE_BYTES", 64)
    dd.from_pandas(FRAME, 2, sort=False).to_parquet(tmp_path / "in")
    clustering = cluster_table(tmp_path / "in", 2, scale="standard")
    assert clustering.model.columns == ("spend",) and "(the index)" in repr(clustering)
    assert clustering.labels.tolist() == clustering.table["cluster"].to_list() == LABELS
    assert clustering.model.predict(tmp_path / "in").tolist() == LABELS
    clustering.write(tmp_path / "out")
    written = pd.read_parquet(tmp_path / "out")
    assert (list(written.index), list(written["cluster"])) == (list(FRAME.index), LABELS)


def test_the_names_of_folders_are_columns(tmp_path):
    for year, cluster in ((2023, 7), (2024, 8)):
        write(tmp_path / f"in/year={year}/town=New%20York/cluster={cluster}")
    clustering = cluster_table(tmp_path / "in", 2)
    assert clustering.model.columns == ("spend", "year")
    assert set(clustering.table["town"]) == {"New York"}
    assert "cluster_2" in clustering.write(tmp_path / "out")[0]
    written = pd.read_parquet(tmp_path / "out")
    assert (list(written["cluster"]), list(written["cluster_2"])) == ([7] * 6 + [8] * 6, LABELS * 2)


@pytest.mark.parametrize("given", ["", "table", "table/year=2024"])
@pytest.mark.parametrize(
    ("kind", "log"),
    [
        ("Delta", "_delta_log/0.json"),
        ("Hudi", ".hoodie/x"),
        ("Iceberg", "metadata/1.metadata.json"),
    ],
)
def test_a_table_with_a_log_is_refused_by_name(tmp_path, given, kind, log):
    write(tmp_path / "table/year=2024")
    (tmp_path / "table" / log).parent.mkdir()
    (tmp_path / "table" / log).touch()
    with pytest.raises(InputError, match=f"a {kind} table"):
        cluster_table(tmp_path / given, 2)


def test_parts_in_different_time_zones(tmp_path):
    for number, zone in enumerate(["UTC", "+05:30", "Europe/Paris", None]):
        at = pd.date_range("2024-01-01", periods=6, tz=zone)
        write(tmp_path / f"in/{number}", FRAME.assign(at=at))
    cluster_table(tmp_path / "in", 2).write(tmp_path / "out")
    written = pd.read_parquet(tmp_path / "out/1/part.parquet")
    assert written["at"].iloc[0].isoformat() == "2024-01-01T00:00:00+05:30"
    assert list(written["cluster"]) == LABELS


def test_vectors_in_a_folder(tmp_path):
    write(tmp_path / "in", pd.DataFrame({"v": [[spend, 1.0] for spend in FRAME["spend"]]}))
    assert cluster_table(tmp_path / "in", 2).labels.tolist() == LABELS


@pytest.mark.parametrize(
    "blank",
    [
        {"fill_value": -32768},
        {"fill_value": -32768, "zarr_format": 2},
        {"attributes": {"_FillValue": -32768}},
        {"attributes": {"missing_value": -32768}},
    ],
)
def test_zarr_blanks_and_scale(tmp_path, blank):
    stored = np.array([[0, 2], [-32768, -32768], [4, 2], [900, 2]], np.int16)
    array = zarr.create_array(tmp_path / "x.zarr", data=stored, **blank)
    array.attrs.update({"scale_factor": 0.5, "add_offset": 10})
    expected = [[10, 11], [np.nan, np.nan], [12, 11], [460, 11]]
    np.testing.assert_array_equal(read_table(tmp_path / "x.zarr").cells, expected)
    assert cluster_table(tmp_path / "x.zarr", 2, missing="drop").labels.tolist() == [0, -1, 0, 1]
