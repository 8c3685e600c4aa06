import gzip
import io
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rechw.errors import InputError
from rechw.io import capacity
from rechw.io.reading import read_table
from rechw.tables.features import select_features

CLEAN = "name,age,spend\nZoë,34,1234.5\nBob,41,-12.25\nEve,29,99\n"
VALUES = [[34, 1234.5], [41, -12.25], [29, 99]]
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def read(tmp_path):
    def read(content, suffix=".csv", **options):
        path = tmp_path / f"data [1]{suffix}"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return select_features(read_table(path, **options))

    return read


VARIANTS = {
    "clean": CLEAN,
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "pipes": CLEAN.replace(",", "|"),
    "aligned": CLEAN.replace(",", "   ").replace("Bob", '  "Bob  B"'),
    "decimal comma": GERMAN,
    "thousands points": GERMAN.replace("1234", "1.234"),
    "thousands spaces": GERMAN.replace("1234", "1\xa0234"),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"'),
    "currency": CLEAN.replace("1234.5", "$1234.5").replace("-12.25", "-$12.25"),
    "brackets": CLEAN.replace("-12.25", "(12.25)"),
    "typographic": CLEAN.replace("-", "−").replace("34,", "３４,"),
    "stray spaces": CLEAN.replace(",", " , "),
    "space before quote": 'age, name, spend\n34, a, 1234.5\n41, "b, c", -12.25\n29, d, 99\n',
    "inch marks": CLEAN.replace("Zoë", '12" pan').replace("Eve", '9" pan'),
    "line break in a cell": CLEAN.replace("Bob", '"Bob\n1,2,3"'),
    "empty rows": "\n" + CLEAN.replace("Bob", "\n,,\n  \nBob") + "\n,,\n",
    "title": "Customers, as of March, 2024, final\n\n" + CLEAN,
    "padded title": "Customers,,\nRows:,,\n,,\n" + CLEAN,
    "separator hint": "sep=;\n" + GERMAN,
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator in rows": CLEAN.replace("\n", ",\n").replace("spend,", "spend"),
    "units": CLEAN.replace("spend\n", "spend\n,years,EUR\n"),
    "R": '"age" "spend"\n"1" 34 1234.5\n"2" 41 -12.25\n"3" 29 99\n',
    "R with tabs": '"age"\t"spend"\n"1"\t34\t1234.5\n"2"\t41\t-12.25\n"3"\t29\t99\n',
    "R unquoted": "age,spend\n1,34,1234.5\n2,41,-12.25\n3,29,99\n",
    "R unquoted tabs": "age\tspend\nAnn\t34\t1234.5\nBob\t41\t-12.25\nEve\t29\t99\n",
    "R with text last": '"age","spend","n"\n"1",34,1234.5,"a"\n"2",41,-12.25,"b"\n"3",29,99,"c"\n',
    "R quoted header": '"age","spend"\n1,34,1234.5\n2,41,-12.25\n3,29,99\n',
    "doubled tabs": "name\tage\tspend\nZoë A\t\t34\t1234.5\nBob\t41\t\t-12.25\nEve\t29\t99\n",
    "all tabs doubled": CLEAN.replace(",", "\t\t"),
    "tabs doubled in rows": CLEAN.replace(",", "\t\t").replace("\t\t", "\t", 2),
    "survey headers": CLEAN.replace(
        "spend\n", 'spend\nName?,Age?,Spend in 2024?\n{id:QID1},{id:QID2},"{""id"":""QID3""}"\n'
    ),
    "title with a year": "Report 2024\n\nage spend\n34 1234.5\n41 -12.25\n29 99\n",
    "totals": CLEAN + "Total,,1321.25\n",
    "index column": ",age,spend\n0,34,1234.5\n1,41,-12.25\n2,29,99\n",
}


@pytest.mark.parametrize("content", VARIANTS.values(), ids=VARIANTS)
def test_files_as_people_save_them(read, content):
    features = read(content)
    assert features.names == ["age", "spend"]
    assert features.X.tolist() == VALUES


@pytest.mark.parametrize(
    "content",
    [
        "  34 1234.5\n\t41\t -12.25 \n29 99",
        "# age and spend\n# more\n34 1234.5\n41 -12.25\n29 99\n",
        "34,1234.5\n41,-12.25\n29,99\n",
        "Customers in March\n\n34,1234.5\n41,-12.25\n29,99\n",
        "34;1234,5\n41;-12,25\n29;99\n",
        "34 1234,5\n41 -12,25\n29 99\n",
    ],
)
def test_bare_numbers_keep_their_first_row(read, content):
    features = read(content)
    assert (features.names, features.X.tolist()) == (["x1", "x2"], VALUES)


@pytest.mark.parametrize(
    ("content", "message", "option", "values"),
    [
        ("a;b\n1.234;5\n7;8\n", "'1.234'.*decimal=", {"decimal": "comma"}, [[1234, 5], [7, 8]]),
        ("a;b\n1,234;5\n7;8\n", "'1,234'.*decimal=", {"decimal": "comma"}, [[1.234, 5], [7, 8]]),
        ('a,b\n"1,234",5\n7,8\n', "row 2.*decimal=", {"decimal": "point"}, [[1234, 5], [7, 8]]),
        ("0,1\n2.5,5\n7,1\n", "header=", {"header": True}, [[2.5, 5], [7, 1]]),
        ("1,5\n2,05\n7,5\n", "'2,05'.*decimal=", {"decimal": "comma"}, [[1.5], [2.05], [7.5]]),
        ("1,5\n2,05\n7,5\n", "separator=", {"separator": "comma"}, [[1, 5], [2, 5], [7, 5]]),
        ("1,5\n2\n7,5\n", "decimal=", {"decimal": "comma"}, [[1.5], [2], [7.5]]),
        ('n,p\n"1,4",1.400\n"2,5",2.407\n', "'1.400'", {"decimal": "point"}, [[1.4], [2.407]]),
        ("a\tb\n1,4\t1.400\n", "'1.400'", {"decimal": "comma"}, [[1.4, 1400]]),
        ("a,b\n1,2,5\n2,3,75\n", "header=True", {"header": True}, [[2, 5], [3, 75]]),
        ("a,b\n1,5\n".encode("utf-32"), "encoding=", {"encoding": "utf-32"}, [[1, 5]]),
        ("c,2020,2010\na,2,5\nb,7,1\n", "header=", {"header": True}, [[2, 5], [7, 1]]),
        ("c,2022\na,2\nb,7\n", "header=", {"header": True}, [[2], [7]]),
        ("nm,400.5,401,401.5\na,2,5,3\n", "header=", {"header": True}, [[2, 5, 3]]),
        ("m;a\n1.24;1,5\n2.24;3,5\n", "both decimal", {"decimal": "comma"}, [[1.5], [3.5]]),
        ("x\n1,5\n2,5\n", "decimal=", {"decimal": "comma"}, [[1.5], [2.5]]),
        ("3 2\n1 5 3\n2 9 4\n", "skip_rows=1", {"skip_rows": 1}, [[1, 5, 3], [2, 9, 4]]),
        ("é,b\n1,5\n".encode("cp1252"), "line 1.*encoding=", {"encoding": "cp1252"}, [[1, 5]]),
    ],
)
def test_an_ambiguous_file_names_the_option_that_settles_it(read, content, message, option, values):
    with pytest.raises(InputError, match=message):
        read(content)
    assert read(content, **option).X.tolist() == values


def test_one_column_from_r(read):
    assert read('"x"\n"1",1.5\n"2",3.5\n').X.tolist() == [[1.5], [3.5]]


def test_pairs_of_whole_numbers_are_two_columns(read):
    assert read("1,5\n2,25\n7,5\n").X.tolist() == [[1, 5], [2, 25], [7, 5]]


@pytest.mark.parametrize(
    "years", [["2019", "2020", "2021"], ["2020", "2010", "2000"], ["1990", "2020", "2021"]]
)
def test_years_name_columns(read, years):
    features = read(f"Country,Code,{','.join(years)}\nChad,TCD,1.5,2,3\nPeru,PER,4,5,6\n")
    assert (features.names, features.X.tolist()) == (years, [[1.5, 2, 3], [4, 5, 6]])
    assert select_features(features.table, columns="-".join(years[:2])).names == years[:2]


@pytest.mark.parametrize("separator", ",\t|")
def test_a_column_that_is_not_used_has_no_say_in_the_decimal_mark(tmp_path, separator):
    rows = ["pumps price litres", *['"1,4" 1.400 10', '"2,5" 2.407 11'] * 6]
    (path := tmp_path / "fuel.csv").write_text("\n".join(rows).replace(" ", separator))
    for options in ({"columns": "price,litres"}, {"exclude": "pumps"}):
        assert select_features(path, **options).X[:2].tolist() == [[1.4, 10], [2.407, 11]]


def test_a_wide_table_with_a_row_of_blanks(read):
    X = np.random.default_rng(0).normal(size=(5, 3000)).round(3)
    lines = [[f"g{i}" for i in range(3000)], *X[:2].astype(str), ["NA"] * 3000, *X[2:].astype(str)]
    path = read("a\n1").table.source
    Path(path).write_text("\n".join(map(",".join, lines)))
    np.testing.assert_array_equal(select_features(path, missing="drop").X, X)


def test_one_cell_settles_the_decimal_mark_for_the_whole_table(read):
    rows = ["1.234;7"] * 5000
    rows[3001] = "1.234;7,5"
    assert set(read("a;b\n" + "\n".join(rows)).X[:, 0]) == {1234}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no rows"),
        ("a,b\n", "no rows"),
        ("a,b\n1,2\n3,4,5\n6,7\n", "row 3: 3 cells"),
        ("1 2 7\n3 4\n5 6 7\n", "row 2: 2 cells"),
        ('a,b,c\n1,2,"x\n3,4,y\n', "row 2: a quote"),
        ("1,oops,3\n4,5,7\n7,8,1\n", "header or data"),
        ("Title\n\na,b\n1,2\n\n3,\n", "row 6, column 'b' is blank"),
        ("a\n1\n\n2\n", "row 3, column 'a' is blank"),
        ("a,b\n1,2\n3,10²\n5,6\n", "'10²'"),
        ("a,b\n1,0.2\n3,12%\n5,0.6\n", "'12%'"),
        ("a,b\nx,y\n", "no column to cluster"),
    ],
)
def test_damage_is_named(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_gzip_whole_and_cut_short(read):
    packed = gzip.compress(CLEAN.encode())
    assert read(packed, ".CSV.GZ").X.tolist() == VALUES
    with pytest.raises(InputError, match="cannot read"):
        read(packed[:-12], ".csv.gz")


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(CLEAN.encode())))
    assert select_features("-").X.tolist() == VALUES


def test_a_file_that_unpacks_to_too_much_is_refused(read, monkeypatch):
    monkeypatch.setattr(capacity, "memory_limit", lambda: 2**20)
    with pytest.raises(InputError, match="too much"):
        read(gzip.compress(b"1,2\n" * 2**18), ".csv.gz")


@given(
    st.lists(st.lists(st.floats(-1e12, 1e12), min_size=3, max_size=3), min_size=1, max_size=6),
    st.sampled_from([",", "\t", " ", "|"]),
    st.booleans(),
)
def test_written_numbers_are_read_back_exactly(tmp_path_factory, rows, separator, has_header):
    path = tmp_path_factory.getbasetemp() / "numbers.txt"
    lines = [["a", "b", "c"]] * has_header + [list(map(repr, row)) for row in rows]
    path.write_text("".join(separator.join(line) + "\n" for line in lines))
    assert select_features(path, columns="1-3").X.tolist() == rows


PIECES = [*',;\t |\n\n\n\r"#.-%$()\0é', "1", "23", "4.5", "1,234", "1e999", "n/a", "id", "Total"]


@settings(max_examples=80)
@given(st.lists(st.sampled_from(PIECES), max_size=30), st.sampled_from(["", CLEAN]))
def test_any_text_gives_numbers_or_a_refusal_of_our_own(tmp_path_factory, pieces, start):
    path = tmp_path_factory.getbasetemp() / "noise.csv"
    path.write_bytes((start + "".join(pieces)).encode())
    try:
        assert np.isfinite(select_features(path, missing="drop").X).all()
    except InputError as error:
        assert error.__cause__ is None
