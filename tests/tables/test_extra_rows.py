import numpy as np
import polars as pl
import pytest

from rechw.errors import InputError
from rechw.tables.features import select_features

NORTH, SOUTH = "x,1,20\ny,2,30\n", "z,7,40\nw,5,45\n"
SHOPS = NORTH + SOUTH
VALUES = [[1, 20], [2, 30], [7, 40], [5, 45]]


@pytest.fixture
def read(tmp_path):
    def read(rows, header="shop,a,b", **options):
        (tmp_path / "shops.csv").write_text(f"{header}\n{rows}")
        return select_features(tmp_path / "shops.csv", missing="drop", **options)

    return read


@pytest.mark.parametrize(
    ("rows", "notice"),
    [
        (f"{SHOPS}Total,15,135", "1 row (6) of totals"),
        (f"{SHOPS}Total,15.1,34", "1 row (6) of totals"),
        (f"{SHOPS}Total,15,135\nSource: the till", "1 row (6) of totals"),
        (f"All shops (total),15,135\n{SHOPS}", "1 row (2) of totals"),
        (f"{NORTH}N Total,3,50\n{SOUTH}S Total,12,85\nGrand Total,15,135", "(4, 7, 8) of totals"),
        (f"Subtotal,3,50\n{NORTH}Subtotal,12,85\n{SOUTH}", "(2, 5) of totals"),
        (f"{SHOPS}Average,3.75,34\nTotal,15,135", "1 row (6) of statistics"),
        (f"{SHOPS}Total,15,135\nMean:,3.75,34", "1 row (7) of statistics"),
        (f"{SHOPS}Count,4,4\nStd. dev,2.75,11.1\nMax,7,45", "(6, 7, 8) of statistics"),
        (f",years,EUR\n{SHOPS}", "1 row (2) of headings"),
    ],
)
def test_rows_that_summarise_are_left_out(read, rows, notice):
    features = read(rows)
    assert features.X.tolist() == VALUES
    assert notice in " ".join(features.notices)


@pytest.mark.parametrize(
    "rows",
    [
        f"{SHOPS}Mean,9,70",
        f"{SHOPS}Mean Street,3.75,33.75",
        f"{SHOPS}Max,3,41",
        f"{SHOPS}Total,9,50",
        f"{SHOPS}Total,99,999",
        f"Total,99,999\n{SHOPS}",
        "x,1,2\nx,1,2\ny,3,4\ny,3,4\n",
        f"{NORTH}Total Energies,3,50\n{SOUTH}",
        f"Average,3.75,33.75\n{SHOPS}Average,3.75,33.75",
        f"v,1950,2020\n{SHOPS}",
    ],
)
def test_a_label_alone_costs_no_row(read, rows):
    assert read(rows).kept.all()


def test_max_may_be_the_last_person_above_the_summaries(read):
    for summary in ("Total,18,176", "Mean,3.6,35.2"):
        assert read(f"{SHOPS}Max,3,41\n{summary}").X.tolist() == [*VALUES, [3, 41]]


def test_a_total_with_no_label_may_have_an_average_among_its_sums(read):
    shops = "x,1,20,0.5\ny,2,30,0.3\n" * 4
    assert len(read(f"{shops},12,200,0.4", header="shop,a,b,rate", totals="drop").X) == 8
    assert len(read(f"{shops},12,201,0.4", header="shop,a,b,rate").X) == 9


@pytest.mark.parametrize(
    ("rows", "named"),
    [
        (f"{NORTH},3,50\n{SOUTH},12,85", "4, 7"),
        (f"{NORTH},3,50\n{SOUTH},12,85\n,15,135", "4, 7, 8"),
        (f"North,3,50\n{NORTH}South,12,85\n{SOUTH}", "2, 5"),
        (f"North,3,50\n{NORTH}South,12,85\n{SOUTH}Grand Total,15,135", "2, 5, 8"),
        (f"All,15,135\nNorth,3,50\n{NORTH}South,12,85\n{SOUTH}", "2, 3, 6"),
    ],
)
def test_sums_with_no_label_stop_until_told(read, rows, named):
    with pytest.raises(InputError, match=rf'\({named}\).*totals="drop".*totals="keep"'):
        read(rows)
    assert read(rows, totals="drop").X.tolist() == VALUES
    assert read(rows, totals="keep").kept.all()


def test_a_total_that_adds_up_in_few_columns_is_in_doubt(read):
    with pytest.raises(InputError, match=r"1 row \(4\).*totals="):
        read("x,10,5,1\ny,12,4,1\nTotal,200,100,2", header="firm,a,b,c")


def test_a_first_row_without_values_is_no_heading(read):
    notices = " ".join(read(f"Ann,DNF,DNF\n{SHOPS}").notices)
    assert "holds 'DNF'" in notices and "headings" not in notices


def test_years_under_a_spanning_heading(read):
    assert read(f",2023,2024\n{SHOPS}", header="shop,Sales,").X.tolist() == VALUES


def test_ratings_that_add_up_by_chance_beside_free_text_are_kept(tmp_path):
    rng = np.random.default_rng(0)
    notes = rng.choice(["fine", "a total mess", "in sum, good"], 3000)
    ratings = pl.DataFrame(rng.integers(1, 6, (3000, 2)))
    ratings.with_columns(note=notes).write_csv(tmp_path / "survey.csv")
    assert select_features(tmp_path / "survey.csv").kept.all()
