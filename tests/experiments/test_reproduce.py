import json

import numpy as np
import pytest
from sklearn.datasets import load_iris

from rechw import InputError
from rechw.cli import main
from rechw.experiments import published, reproduce_easy_data, reproduce_rec_hw
from rechw.experiments.easy_data import reversals
from rechw.experiments.rec_hw import gap_percent, verdicts
from rechw.experiments.rec_hw_sets import load_paper_set, locate_paper_sets


def run(capsys, *arguments):
    with pytest.raises(SystemExit) as ended:
        main(["reproduce", *map(str, arguments)])
    return ended.value.code, *capsys.readouterr()


@pytest.fixture
def folder(tmp_path):
    """Iris as the paper has it, and a small thing under the name of one of its 2-D sets."""
    X, y = load_iris(return_X_y=True)
    np.savez(tmp_path / "Iris.npz", X=X, y=y)
    np.savetxt(tmp_path / "asymmetric.txt", X[:, :2])
    return tmp_path


def test_iris_beside_the_paper(folder):
    outcome = reproduce_rec_hw(folder, [10, "8"])
    results, indices = (table["rows"] for table in outcome["tables"])
    iris = results[0]
    assert (iris["status"], iris["published"]["sse"]) == ("comparable", 78.95)
    assert iris["ours"]["sse"] == iris["high"]["sse"] == pytest.approx(78.8514, abs=1e-4)
    assert iris["gap_percent"] == pytest.approx(100 * (78.85 / 78.95 - 1))
    assert (iris["ours"]["ci"], round(iris["ours"]["silhouette"], 2)) == (0, 0.55)
    assert iris["time_ratio"] == pytest.approx(0.59 / iris["ours"]["seconds"])
    assert indices[0]["ours"]["acc"] == pytest.approx(0.8933, abs=0.02)
    assert {(row["status"], row["ours"]) for row in results[1:]} == {("no data", None)}
    assert outcome["summary"]["n_sse_rows"] == 1


def test_another_shape_is_shown_but_not_counted(folder, capsys):
    code, out, _ = run(capsys, "rec-hw", "--data", folder, "--table", 3, "--figures", folder / "f")
    assert code == 0
    assert "Asymmetric* is not comparable: its shape is (150, 2)" in out
    assert "no data" in out
    assert "other hardware" in out
    assert "comparable rows" not in out
    assert [path.name for path in (folder / "f").iterdir()] == ["asymmetric-partition.png"]


def test_gaps_are_taken_at_the_papers_precision():
    assert gap_percent(0.2349, 0.23) == 0
    assert gap_percent(101.0, 100.0) == pytest.approx(1)


def test_the_verdict_names_misses_and_skips_what_is_not_comparable():
    def row(name, gap, high, ratio, status="comparable"):
        values = {"gap_percent": gap, "high": {"gap_percent": high}, "time_ratio": ratio}
        return {"row": name, "status": status, "method": "rec-hw", **values}

    rows = [row("a", 0.6, 0, 4), row("b", 0.4, 0.01, 9), row("c", 9, 9, 1, "not comparable")]
    summary = verdicts({"3": rows})
    assert summary["rec_hw_beyond_tolerance"] == ["Table 3, a"]
    assert summary["high_above_published"] == ["Table 3, b"]
    assert (summary["worst_gap_percent"], summary["time_ratio"]) == pytest.approx((0.6, 6))


def test_preparation_keeps_the_papers_columns(shared_data):
    paths = locate_paper_sets(shared_data)
    rows = [row for row in published.rows("rec_hw_results") if row["table"] == 7]
    counts = {row["row"]: row["n_columns"] for row in rows} | {"Birch2": 1}
    for name in ("Birch2", "MSRA25", "Binalpha", "Ecoli"):
        found = load_paper_set(name, paths[name])
        assert (found.data.X.shape[1], found.comparable) == (counts[name], True)
    for name in ("USPSdata_20", "MnistData_05"):
        assert not load_paper_set(name, paths[name]).comparable


@pytest.mark.parametrize("name", ["A3", "Iris", "Dermatology"])
def test_published_formats_give_the_same_sets(shared_data, name):
    raw, packed = (
        load_paper_set(name, locate_paper_sets(folder)[name]).data
        for folder in (shared_data / "raw", shared_data)
    )
    np.testing.assert_allclose(np.sort(raw.X, axis=0), np.sort(packed.X, axis=0))
    assert sorted(np.bincount(raw.labels)) == sorted(np.bincount(packed.labels))
    assert (raw.centers is None) == (packed.centers is None)


def test_table_1(shared_data):
    lloyd, *_, ours = reproduce_rec_hw(shared_data, 1)["tables"][0]["rows"]
    assert (ours["gap_percent"], ours["ours"]["ci"], ours["ours"]["success_percent"]) == (0, 0, 100)
    assert lloyd["ours"]["success_percent"] == 0


def test_easy_data_table_one(tmp_path, capsys):
    arguments = ["easy-data", "--table", "i", "--samples", 6]
    outcome = json.loads(run(capsys, *arguments, "--json")[1])
    ours = {row["method"]: row["ours"] for row in outcome["tables"][0]["rows"]}
    assert ours["tc-k-means"]["ss"] == pytest.approx(32_500, rel=0.04)
    assert ours["k-means"]["bc_percent"] > 10
    assert ours["rechw.KMeans"] == pytest.approx(ours["tc-k-means"])
    assert outcome["default_bc_percent"] == {"I": 0}
    last = outcome["ranking"][-1]
    assert (last["method"], last["published"]["rank"], last["ours"]["rank"]) == ("k-means", 6, 6)
    # The paper's deviation is 7.37, over 30 samples.
    assert last["published"]["bc_percent_margin"] == pytest.approx(2.752, abs=1e-3)

    _, out, _ = run(capsys, *arguments, "--figures", tmp_path)
    assert "BC% = 0 in 1 of 1 settings, 6 samples each" in out
    erring = {f"table-I-{name}.png" for name, row in ours.items() if row["bc_percent"]}
    assert {path.name for path in tmp_path.iterdir()} == erring


def test_a_table_depends_on_neither_threads_nor_other_tables():
    alone = reproduce_easy_data("XVI", n_samples=2, n_jobs=1)
    together = reproduce_easy_data(["XVI", "I"], n_samples=2, n_jobs=2)
    assert alone["tables"][0] == together["tables"][1]


def test_a_reversal_must_exceed_sampling_error():
    def row(name, theirs, ours):
        cells = [{"bc_percent": mean, "bc_percent_sd": 2} for mean in (theirs, ours)]
        return {"method": name, "published": cells[0], "ours": cells[1]}

    assert reversals([row("a", 1, 5), row("b", 5, 1)], 30) == [("a", "b")]
    assert reversals([row("a", 1, 5), row("b", 5, 4.5)], 30) == []


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["rec-hw"], "needs --data"),
        (["rec-hw", "--data", "absent"], "no folder absent"),
        (["rec-hw", "--data", ".", "--table", "2"], "choose from 1, 3, 5"),
        (["easy-data", "--table", "XX"], "unknown table 'XX'"),
        (["easy-data", "--samples", "1"], "at least 2"),
        (["other"], "unknown paper"),
    ],
)
def test_refusals(capsys, arguments, cause):
    code, out, err = run(capsys, *arguments)
    assert (code, out) == (1, "")
    assert cause in err


def test_a_folder_without_any_set_is_refused(tmp_path):
    with pytest.raises(InputError, match="none of the paper's data sets"):
        reproduce_rec_hw(tmp_path)
