import datetime
import io

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest
import scipy.io
import scipy.sparse
import xlsxwriter

from rechw.errors import InputError
from rechw.io.reading import read_table
from rechw.tables.features import select_features
from rechw.tables.label_columns import read_labels

X = np.array([[1.5, 2], [3, 4.25], [5, 7]])


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


WRITERS = {
    "npy": lambda path: np.save(path, X.astype(">f8", order="F")),
    "npz": lambda path: np.savez(path, points=X, y=[1, 2, 1]),
    "mat": lambda path: scipy.io.savemat(path, {"fea": X, "centres": X[:2], "note": "text"}),
    "parquet": lambda path: pl.DataFrame(X).with_columns(note=pl.lit("a")).write_parquet(path),
    "xlsx": lambda path: workbook(
        path, notes=[["Read me"]], data=[["Title"], [], ["a", "b"], *X.tolist()]
    ),
    "arff": lambda path: path.write_text(
        "@relation r\n@attribute a real\n@attribute b real\n@attribute c {1,2}\n@data\n"
        "1.5,2,1\n3,4.25,2\n5,7,1\n"
    ),
}


@pytest.mark.parametrize("suffix", WRITERS)
def test_each_format_whole_and_cut_short(tmp_path, suffix):
    path = tmp_path / f"data [1].{suffix}"
    WRITERS[suffix](path)
    assert select_features(path).X.tolist() == X.tolist()
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(InputError, match="data"):
        select_features(path)


def test_a_float32_array_is_mapped_and_not_copied(tmp_path):
    np.save(tmp_path / "x.npy", X.astype(np.float32))
    features = select_features(tmp_path / "x.npy")
    assert features.X.dtype == np.float32
    assert np.shares_memory(features.scaled, features.table.cells)


def test_a_sparse_archive_stays_sparse(tmp_path):
    scipy.sparse.save_npz(tmp_path / "x.npz", scipy.sparse.csc_array(X))
    assert select_features(tmp_path / "x.npz", columns=2).X.toarray().tolist() == X[:, 1:].tolist()


def test_several_arrays_or_sheets_need_a_choice(tmp_path):
    np.savez(tmp_path / "x.npz", train=X, test=X[:2], kind=[4, 5, 4])
    workbook(tmp_path / "x.xlsx", train=X.tolist(), test=X[:2].tolist())
    for name in ("x.npz", "x.xlsx"):
        with pytest.raises(InputError, match=r"train.*test.*sheet="):
            read_table(tmp_path / name)
        assert len(read_table(tmp_path / name, sheet="test")) == 2
    table = read_table(tmp_path / "x.npz", sheet="train")
    assert select_features(table, truth="kind").truth.tolist() == [4, 5, 4]


def test_a_mat_file_that_crashes_its_reader_is_refused(tmp_path):
    scipy.io.savemat(tmp_path / "x.mat", {"X": X})
    content = bytearray((tmp_path / "x.mat").read_bytes())
    content[176] = 200  # The type of the array's data.
    (tmp_path / "x.mat").write_bytes(content)
    with pytest.raises(InputError, match="damaged"):
        read_table(tmp_path / "x.mat")


def test_pickled_arrays_are_not_loaded(tmp_path):
    np.save(tmp_path / "x.npy", np.array([{}], object))
    np.savez(tmp_path / "x.npz", X=np.array([{}], object))
    for name in ("x.npy", "x.npz"):
        with pytest.raises(InputError, match=r"[Oo]bject"):
            read_table(tmp_path / name)


def test_numbers_beside_text_in_a_sheet_keep_their_digits(tmp_path):
    day = datetime.date(2024, 1, 2)
    rows = [["a", "when"], [1.23456789e-12, day], ["oops", day], [2.000000000123, day]]
    features = select_features(workbook(tmp_path / "x.xlsx", data=rows), missing="drop")
    assert features.X[:, 0].tolist() == [1.23456789e-12, 2.000000000123]
    assert features.table.frame["when"][0] == day


def test_a_time_of_day_gains_no_date(tmp_path):
    time = datetime.time(13, 4)
    path = workbook(tmp_path / "x.xlsx", data=[["a", "at"], [1.5, time], [2, None]])
    assert read_table(path).frame["at"].to_list() == [time, None]


def test_a_sheet_keeps_its_n_a_and_does_not_take_numbers_for_thousands(tmp_path):
    path = workbook(tmp_path / "x.xlsx", data=[["a"], [1.5], ["n/a"], [2]])
    assert read_table(path).frame["a"].to_list() == ["1.5", "n/a", "2"]
    workbook(path, data=[["a"], [1.234], ["12,5"], [2]])
    assert select_features(path).X[:, 0].tolist() == [1.234, 12.5, 2]


def test_formulas_that_were_never_computed_are_refused(tmp_path):
    rows = [["a", "b"], [1.5, "=A2*2"], [4, "=A3*2"]]
    path = workbook(tmp_path / "x.xlsx", plain=X.tolist(), derived=rows)
    assert len(read_table(path, sheet="plain")) == 3
    with pytest.raises(InputError, match=r"2 formulas with no saved value \(first: B2\)"):
        read_table(path, sheet="derived")

    def written(values):
        with xlsxwriter.Workbook(path) as book:
            sheet = book.add_worksheet()
            for row, value in enumerate(values):
                sheet.write(row, 0, row + 0.5)
                sheet.write_formula(row, 1, "=A1*2", value=value)
        return read_table(path)

    assert written([0, 3]).frame["x2"].to_list() == [0, 3]
    assert "1 error such as #N/A" in written([1, 3, "#DIV/0!"]).notices[0]
    with pytest.raises(InputError, match="no saved value"):
        written([0, 0])


def test_what_would_not_fit_in_memory_is_refused_unread(tmp_path, monkeypatch):
    monkeypatch.setattr("rechw.limits.memory_limit", lambda: 2**26)
    zeros = np.zeros((2**22, 3))
    np.savez_compressed(tmp_path / "x.npz", X=zeros)
    scipy.io.savemat(tmp_path / "x.mat", {"X": X})
    with (tmp_path / "x.mat").open("rb+") as stream:
        stream.seek(160)  # The array's shape.
        stream.write(np.array([2**30, 2**20], np.int32).tobytes())
    pl.select(a=pl.repeat(False, 2**23)).write_parquet(tmp_path / "x.parquet")
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = 1
    book.save(tmp_path / "x.xlsx")
    pl.select(a=pl.repeat("x" * 2**12, 2**15)).write_parquet(tmp_path / "x.texts.parquet")
    scipy.sparse.save_npz(tmp_path / "x.wide.npz", scipy.sparse.csr_array((2, 2**24)))
    for suffix in ("npz", "mat", "parquet", "xlsx", "texts.parquet", "wide.npz"):
        with pytest.raises(InputError, match="GiB of memory"):
            read_table(tmp_path / f"x.{suffix}")


def test_a_header_that_claims_too_much_is_refused(tmp_path):
    header = io.BytesIO()
    claim = {"descr": "<f8", "fortran_order": False, "shape": (10**12, 10**3)}
    np.lib.format.write_array_header_1_0(header, claim)
    (tmp_path / "x.npy").write_bytes(header.getvalue())
    with pytest.raises(InputError, match="cannot read"):
        read_table(tmp_path / "x.npy")


@pytest.mark.parametrize(
    ("name", "content", "labels"),
    [
        ("a.pa", "VQ PARTITIONING 2.0\n2\n3\n--------\n2\n1\n2\n", [2, 1, 2]),
        ("a.txt", "2\n1\n2\n", [2, 1, 2]),
        ("a.txt", "kind\n2\n1\n2\n", [2, 1, 2]),
        ("a.csv", "cat\ndog\ncat\n", ["cat", "dog", "cat"]),
        ("a.csv", "kind\ncat\ndog\ncat\n", ["cat", "dog", "cat"]),
        ("a.csv", "x,cluster,distance\n5,2,.1\n5,1,.1\n5,2,.1\n", [2, 1, 2]),
    ],
)
def test_label_files(tmp_path, name, content, labels):
    (tmp_path / name).write_text(content)
    assert read_labels(tmp_path / name, 3).tolist() == labels
    with pytest.raises(InputError, match="but there are 7 rows"):
        read_labels(tmp_path / name, 7)


def test_pandas_columns_of_every_kind():
    frame = pd.DataFrame(
        {
            "mixed": [1.5, "n/a", 3],
            "nullable": pd.array([1, 5, None], "Int64"),
            "kind": pd.Categorical([1, 2, 1]),
            "when": pd.date_range("2024-01-01", periods=3),
            "flag": [True, False, True],
        }
    )
    features = select_features(frame, missing="mean")
    assert features.X.tolist() == [[1.5, 1], [2.25, 5], [3, 3]]
    assert list(features.skipped) == ["kind", "when", "flag"]


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("a3.txt", (7500, 2)),
        ("dermatology_uni.mat", (366, 34)),
        ("iris.arff", (150, 4)),
        ("liver_disorders.data", (345, 7)),
    ],
)
def test_files_as_their_authors_publish_them(shared_data, name, shape):
    assert select_features(shared_data / "raw" / name).X.shape == shape


def test_an_arff_row_with_too_many_values_is_refused(tmp_path):
    path = tmp_path / "data.arff"
    top = "@relation r\n@attribute a real\n@attribute b real\n@data\n% a, b, c\n1,2\n"
    path.write_text(top + "3,4,\n")
    assert len(read_table(path)) == 2
    path.write_text(top + "3,5,4\n")
    with pytest.raises(InputError, match="line 7: 3 values for 2 attributes"):
        read_table(path)


def test_skip_rows_is_not_ignored_where_it_cannot_apply(tmp_path):
    np.save(tmp_path / "data.npy", X)
    with pytest.raises(InputError, match="skip_rows="):
        read_table(tmp_path / "data.npy", skip_rows=1)


def test_pandas_dates_and_durations_are_called_so():
    days = pd.to_datetime(["2024-01-01", None, "2024-03-01"])
    times = {"day": days, "zoned": days.tz_localize("UTC"), "wait": days - days[0]}
    skipped = select_features(pd.DataFrame({"a": X[:, 0], **times})).skipped
    assert skipped == dict.fromkeys(times, "dates or times")


def test_what_is_no_table_is_named_by_its_type():
    with pytest.raises(InputError, match="got dict"):
        select_features({"a": [1, 2]})


def test_arff_as_the_format_defines_it(tmp_path):
    (path := tmp_path / "data.arff").write_text(
        '@RELATION r\n@attribute "net weight" NUMERIC\n@attribute day date\n'
        "@attribute 'it\\'s' string\n@attribute class{a,'b, c'}\n@DATA\n"
        "1.5,2024-01-02T03:04:05,größe,a % a remark\n"
        "2, '2024-01-03T00:00:00', \"x, y\", 'b, c'\n\n3,?,'?',?\n",
        "utf-8",
    )
    table = read_table(path)
    assert table.names == ["net weight", "day", "it's", "class"]
    assert table.frame.rows() == [
        (1.5, datetime.datetime(2024, 1, 2, 3, 4, 5), "größe", "a"),
        (2, datetime.datetime(2024, 1, 3), "x, y", "b, c"),
        (3, None, "?", None),
    ]
    assert select_features(table, truth="class").truth.tolist() == ["a", "b, c", ""]


def test_what_stands_beside_an_array_does_no_harm(tmp_path):
    np.savez(tmp_path / "x.npz", points=X, about=np.array({"by": "me"}, object))
    assert select_features(tmp_path / "x.npz").X.tolist() == X.tolist()


def test_a_logical_sparse_matrix(tmp_path):
    flags = scipy.sparse.eye_array(10**5, dtype=bool, format="csc")
    scipy.io.savemat(tmp_path / "x.mat", {"X": flags})
    assert (flags != select_features(tmp_path / "x.mat").X).nnz == 0


def test_a_workbook_as_people_keep_it(tmp_path):
    lap = datetime.timedelta(minutes=95)
    rows = [["Race"], ["a", "b", "time"], [1.5, 2, lap], [3, 4.25, "DNF"], [5, 7, lap]]
    path = workbook(tmp_path / "x.xlsx", lookup=[[1, 2], [3, 4]], data=rows, empty=[])
    book = openpyxl.load_workbook(path)
    book["lookup"].sheet_state = "hidden"
    book["data"]["XFD1048576"].number_format = "0.00"
    book.save(path)
    for options in ({}, {"skip_rows": 1}):
        assert select_features(read_table(path, **options)).X.tolist() == X.tolist()
    assert len(read_table(path, sheet="lookup")) == 2
