import csv
import datetime
import errno
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH
from pyarrow import parquet

from rechw.errors import InputError
from rechw.io.atomic import atomic_write, check_destination
from rechw.io.reading import read_table
from rechw.model import Model
from rechw.model.table_assignment import Assignment
from rechw.tables.features import select_features
from rechw.tables.label_columns import read_labels

ROWS = [
    ["id", "note", "=x", "card", "note"],
    ["000417", "=1+1", "-1.50", "12345678901234567", "{=A1}"],
    ["000418", ' say "hi", twice\n', "n/a", "7", "<r><t>a</t></r>"],
    ["000419", "-2+3", "2e3", "8", "http://a.example"],
]
LABELS, DISTANCES = np.array([1, -1, 0], np.int32), np.array([0.5, np.nan, 2.0])


class Given(Assignment):
    labels, distances = LABELS, DISTANCES


@pytest.fixture
def write(tmp_path):
    with (tmp_path / "in.csv").open("w", newline="") as stream:
        csv.writer(stream).writerows(ROWS)

    def write(name, source=tmp_path / "in.csv", **options):
        features = select_features(source, missing="drop", **options)
        model = Model(features.encoder, np.empty(0))
        return tmp_path / name, Given(source, features, model).write(tmp_path / name)

    return write


def test_csv_keeps_every_cell_and_disarms_formulas(write):
    path, notices = write("out.csv")
    with path.open(newline="") as stream:
        assert list(csv.reader(stream)) == [
            ["id", "note", "'=x", "card", "note", "cluster", "distance"],
            ["000417", "'=1+1", *ROWS[1][2:], "1", "0.5"],
            [*ROWS[2], "", ""],
            ["000419", "'-2+3", *ROWS[3][2:], "0", "2.0"],
        ]
    assert "formulas (3)" in notices[0]


def test_xlsx_keeps_text_as_text(write):
    sheet = openpyxl.load_workbook(write("out.xlsx")[0]).active
    rows = [[cell.value for cell in row] for row in sheet]
    assert rows[0] == [*ROWS[0], "cluster", "distance"]
    assert rows[1] == ["000417", "=1+1", -1.5, "12345678901234567", "{=A1}", 1, 0.5]
    assert rows[2] == [*ROWS[2], None, None]
    assert not any(cell.data_type == "f" or cell.hyperlink for row in sheet for cell in row)


def test_parquet_keeps_text_and_types_numbers(write):
    frame = pl.read_parquet(write("out.parquet")[0])
    assert frame.row(0) == ("000417", "=1+1", "-1.50", 12345678901234567, "{=A1}", 1, 0.5)
    assert frame["cluster"].to_list() == [1, None, 0]


def test_names_that_look_like_patterns(write, tmp_path):
    (tmp_path / "odd.csv").write_text("^a$,*,^b$\n1.5,2,=x\n3, 4,y\n5,7.5,z\n")
    assert write("out.csv", tmp_path / "odd.csv")[0].read_text().startswith("^a$,*,^b$,cluster")
    features = select_features(write("out.parquet", tmp_path / "odd.csv")[0])
    assert features.X.tolist() == [[1.5, 2], [3, 4], [5, 7.5]]


def test_label_files(write):
    assert np.load(write("out.npy")[0]).tolist() == [1, -1, 0]
    assert write("out.txt")[0].read_text() == "1\n-1\n0\n"
    assert read_labels(write("out.pa")[0], 3).tolist() == [2, 0, 1]


def test_a_semicolon_file_comes_back_in_its_own_dialect(write, tmp_path):
    (tmp_path / "de.csv").write_text("ä;cluster\n1,5;7\n-2,5;7\n3;7\n", "utf-8-sig")
    path, notices = write("out.csv", tmp_path / "de.csv")
    expected = "\ufeffä;cluster;cluster_2;distance\n1,5;7;1;0,5\n-2,5;7;;\n3;7;0;2,0\n"
    assert path.read_text("utf-8") == expected
    assert "cluster_2" in notices[0]


def test_accents_from_a_windows_file_come_back_readable_by_excel(write, tmp_path):
    (tmp_path / "win.csv").write_text("größe\n1.5\n2\n3\n", "cp1252")
    path, _ = write("out.csv", read_table(tmp_path / "win.csv", encoding="cp1252"))
    assert path.read_text("utf-8").startswith("\ufeffgröße,")


def test_typed_columns_reach_every_format(write):
    day = datetime.date(2024, 1, 2)
    frame = pl.DataFrame({"a": [1.5, 2, 3], "tags": [[1], [], None], "day": [day] * 3})
    frame = frame.with_columns(kind=pl.lit("=A1", pl.Categorical))
    assert pl.read_parquet(write("out.parquet", frame)[0])[:, :4].equals(frame)
    assert write("out.csv", frame)[0].read_text().split("\n")[1] == "1.5,[1],2024-01-02,'=A1,1,0.5"
    cell = openpyxl.load_workbook(write("out.xlsx", frame)[0]).active["C2"]
    assert cell.value.date() == day


def test_text_too_long_for_a_sheet_is_refused(write):
    with pytest.raises(InputError, match="longer than"):
        write("out.xlsx", pl.DataFrame({"a": [1.5, 2, 3], "b": ["x" * 40_000] * 3}))


@pytest.mark.parametrize("failure", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space")])
def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path, failure):
    path = tmp_path / "out.csv"
    path.write_text("old")
    with pytest.raises(type(failure)), atomic_write(path) as scratch:
        scratch.write_text("half")
        raise failure
    assert [(file, file.read_text()) for file in tmp_path.iterdir()] == [(path, "old")]


def test_a_replaced_file_stays_private_and_links_to_inputs_are_seen(tmp_path):
    path, link = tmp_path / "out.csv", tmp_path / "link.csv"
    path.touch(0o600)
    link.symlink_to(path)
    with atomic_write(link) as scratch:
        scratch.write_text("new")
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("new", 0o600)
    with pytest.raises(InputError, match="is an input"):
        check_destination(link, [path])


@pytest.mark.parametrize("epoch", [WINDOWS_EPOCH, MAC_EPOCH])
def test_a_sheet_comes_back_with_every_cell_as_it_was(write, tmp_path, epoch):
    noon, lap = datetime.time(12, 30), datetime.timedelta(hours=30)
    days = [datetime.datetime(*day) for day in [(1850, 3, 4), (1902, 5, 6), (2024, 1, 2)]]
    book = openpyxl.Workbook()
    book.epoch = epoch
    book.active.append(["größe", "born", "at", "time"])
    for row in zip([1.5, 2, 3], days, [noon] * 3, [lap, "DNF", lap], strict=True):
        book.active.append(row)
    book.save(source := tmp_path / "in.xlsx")
    written = list(openpyxl.load_workbook(write("out.xlsx", source)[0]).active.values)
    assert [row[:4] for row in written[1:]] == [
        (1.5, "1850-03-04", noon, lap),
        (2, days[1], noon, "DNF"),
        (3, days[2], noon, lap),
    ]
    text = write("out.csv", source)[0].read_text("utf-8")
    assert text.startswith("\ufeffgröße,born,at,time,cluster,distance\n1.5,1850-03-04,12:30:00")


def test_long_decimals_reach_a_sheet_whole(write):
    ids = [Decimal(123456789012345670 + i) for i in range(3)]
    frame = pl.DataFrame({"id": ids, "price": [Decimal("1.25")] * 3})
    written = list(openpyxl.load_workbook(write("out.xlsx", frame)[0]).active.values)
    assert [row[:2] for row in written[1:]] == [(str(value), 1.25) for value in ids]


def test_parquet_keeps_its_index_and_its_own_types(write, tmp_path):
    frame = pd.DataFrame(
        {
            "a": [1.5, 2, 3],
            "month": pd.period_range("2024-01", periods=3, freq="M"),
            "grade": pd.Categorical([1, 2, 1]),
            "band": pd.interval_range(0, 3),
            "at": pd.date_range("2024-01-01", periods=3, tz="+05:30"),
        },
        index=pd.Index([7.5, 7.5, 900], name="depth"),
    )
    arrow = pa.Table.from_pandas(frame).append_column("doc", pa.array(["{}"] * 3, pa.json_()))
    parquet.write_table(arrow, source := tmp_path / "in.parquet")
    features = select_features(source)
    assert (features.names, features.skipped["depth"]) == (["a"], "the index")
    path, _ = write("out.parquet", source)
    assert parquet.read_table(path).select(arrow.column_names).equals(parquet.read_table(source))
    pd.testing.assert_frame_equal(pd.read_parquet(path).iloc[:, :6], pd.read_parquet(source))
    assert '1.5,2024-01,1,"(0, 1]",2023-12-31T18:30' in write("out.csv", source)[0].read_text()
    assert openpyxl.load_workbook(write("out.xlsx", source)[0]).active["B2"].value == "2024-01"
