import json

import numpy as np
import polars as pl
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
    assert "row 2 has no label" in run(
        "score", "t.csv", "--missing", "error", "--exclude", "x", "--columns", "w", status=1
    )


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


def write_rows(names):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(150, len(names))) * rng.uniform(0.5, 3, (150, 1))
    pl.DataFrame(X, names).with_columns(w=rng.integers(1, 6, 150)).write_csv("t.csv")


@pytest.mark.parametrize(
    ("names", "only_in_fit", "output"),
    [
        (["a", "b", "c"], ["--metric", "cosine"], "out.csv"),
        (["a", "b", "c"], ["--metric", "cosine", "--trim", 0.1], "out.parquet"),
        (["a", "b"], ["--trim", 0.1], "out.csv"),
        (["a", "b"], ["--trim", 0.1], "out.npy"),
        (["lat", "lon"], [], "out.csv"),
    ],
)
def test_a_fit_scores_as_it_reported(run, names, only_in_fit, output):
    write_rows(names)
    shared = ["--weights", "w", "--json"]
    fit = json.loads(run("fit", "t.csv", "-k", 4, *only_in_fit, *shared, "-o", output))
    data = ["t.csv", "--labels", output] if output == "out.npy" else [output]
    scores = json.loads(run("score", *data, *shared))
    assert [scores[key] for key in ("k", "n_rows", "metric")] == [4, fit["n_rows"], fit["metric"]]
    assert scores["sse"] == pytest.approx(fit["sse"])
    assert scores["hartigan_optimum"]
    assert scores["matches_distances"] is (None if output == "out.npy" else True)


def test_a_balanced_fit_is_not_blamed_and_a_forgotten_option_is_noticed(run):
    write_rows(["a", "b"])
    run("fit", "t.csv", "-k", 4, "--weights", "w", "--balance", 0.01, "-o", "out.csv")
    printed = run("score", "out.csv", "--weights", "w")
    assert "plain SSE" in printed and "--balance" in printed and "may differ" not in printed
    assert "repeat its options" in json.loads(run("score", "out.csv", "--json"))["notices"][-1]


@pytest.mark.parametrize("seed", range(4))
def test_the_best_cosine_move_is_the_best_of_all_moves(run, seed):
    rng = np.random.default_rng(seed)
    X, weights, labels = rng.normal(size=(12, 3)), rng.lognormal(size=12), np.arange(12) % 3
    X[5], labels[0] = 0, 3  # A row with no direction, and one that is alone.
    pl.DataFrame(X, ["a", "b", "c"]).with_columns(w=weights, cluster=labels).write_csv("t.csv")
    pulls = weights[:, None] * X / np.linalg.norm(X, axis=1, keepdims=True).clip(1e-9)

    def cost(labels):
        return weights.sum() - sum(np.linalg.norm(pulls[labels == j].sum(0)) for j in range(4))

    least, row, target = min(
        (cost(np.where(np.arange(12) == i, j, labels)), i, j) for i in range(12) for j in range(4)
    )
    scores = json.loads(run("score", "t.csv", "--metric", "cosine", "--weights", "w", "--json"))
    assert scores["sse"] == pytest.approx(cost(labels))
    move = scores["best_move"]
    assert (move["row"], move["target"]) == (row + 2, target)
    assert move["gain"] == pytest.approx(cost(labels) - least)
    assert "lowers the sum of 1 - cos" in run("score", "t.csv", "--metric", "cosine")
    assert "cosine" in run("score", "t.csv", "--metric", "cos", status=1)
