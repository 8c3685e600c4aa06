import json

import numpy as np
import pytest

from rechw.cli import main


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        printed = capsys.readouterr()
        assert stop.value.code == status, printed.err
        return printed.err if status else printed.out

    return run


@pytest.mark.parametrize("name", ["grid.csv", "grid.tsv", "grid.parquet"])
def test_a_generated_grid_scores_perfectly_against_itself(run, name):
    run("generate", "grid", "--side", 3, "--size", 10, "--gap", 10, "-o", name)
    scores = json.loads(run("score", name, "--labels", "label", "--truth", "label", "--json"))
    assert (scores["n_rows"], scores["k"], scores["columns"]) == (90, 9, ["x", "y"])
    assert (scores["acc"], scores["ari"], scores["gci"], scores["bc_percent"]) == (1, 1, 0, 0)
    assert scores["hartigan_optimum"]
    assert scores["certificate"]["proven"]


def test_the_best_move_is_given_by_its_row_in_the_file(run, tmp_path):
    (tmp_path / "t.csv").write_text("x,w,cluster\n,1,\n0,1,low\n2,1,low\n3.5,1,high\n9,1,\n")
    printed = run("score", "t.csv", "--missing", "drop", "--weights", "w", "--scale", "none")
    assert "moving row 4 from cluster 'low' to 'high' lowers the SSE by 0.875" in printed
    assert "Scaling: none" in printed
    assert "row 2 has no label" in run("score", "t.csv", "--missing", "mean", status=1)


def test_labels_and_centres_from_files_with_noise(run, tmp_path):
    (tmp_path / "t.csv").write_text("x,kind\n0.5,a\n1.5,a\n10.5,b\n11.5,b\n12.5,stray\n")
    np.save("labels.npy", [4, 4, 9, 9, 9])
    np.save("centers.npy", [[1.0], [11.0]])
    arguments = ["score", "t.csv", "--labels", "labels.npy", "--truth", "kind", "--json"]
    arguments += ["--scale", "none"]
    scores = json.loads(run(*arguments, "--noise", "stray", "--true-centers", "centers.npy"))
    assert (scores["sse"], scores["ci"], scores["bc_percent"]) == (2.5, 0, 0)
    assert json.loads(run(*arguments))["acc"] == 0.8


def test_one_cluster_has_undefined_indices(run, tmp_path):
    (tmp_path / "t.csv").write_text("x,cluster\n0.5,a\n1.5,a\n")
    assert run("score", "t.csv").count("undefined") == 2
    assert json.loads(run("score", "t.csv", "--json"))["silhouette"] is None
    assert "--labels" in run("score", "t.csv", "--labels", "group", status=1)


def test_generate_prints_the_same_rows_for_the_same_seed(run):
    printed = run("generate", "customers", "--rows", 5)
    assert printed.startswith("customer_id,age,")
    assert printed.count("\n000") == 5
    assert printed == run("generate", "customers", "--rows", 5)
    assert printed != run("generate", "customers", "--rows", 5, "--seed", 1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["spiral"], "choose from grid, customers"),
        (["customers", "--side", 3], "--side does not apply"),
        (["grid", "-o", "grid.doc"], ".parquet"),
        (["grid", "--side", 10**7, "-o", "grid.csv"], "GiB"),
    ],
)
def test_generate_refuses_and_writes_nothing(run, tmp_path, arguments, message):
    assert message in run("generate", *arguments, status=1)
    assert not list(tmp_path.iterdir())
