import csv
import datetime
import errno

import numpy as np
import openpyxl
import polars as pl
import pytest

from rechw.errors import InputError
from rechw.files.atomic import atomic_write, check_destination
from rechw.files.features import select_features
from rechw.files.labels import read_labels
from rechw.files.reading import read_table
from rechw.files.writing import write_result

ROWS = [
    ["id", "note", "=x", "card", "note"],
    ["000417", "=1+1", "-1.50", "12345678901234567", "{=A1}"],
    ["000418", ' say "hi", twice\n', "n/a", "7", "<r><t>a</t></r>"],
    ["000419", "-2+3", "2e3", "8", "http://a.example"],
]
LABELS, DISTANCES = np.array([1, -1, 0], np.int32), np.array([0.5, np.nan, 2.0])


@pytest.fixture
def write(tmp_path):
    with (tmp_path / "in.csv").open("w", newline="") as stream:
        csv.writer(stream).writerows(ROWS)

    def write(name, source=tmp_path / "in.csv", **options):
        features = select_features(source, missing="drop", **options)
        return tmp_path / name, write_result(tmp_path / name, features, LABELS, DISTANCES)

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
