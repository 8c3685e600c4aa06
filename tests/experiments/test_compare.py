import csv
import json

import numba
import numpy as np
import pytest
from scipy import sparse
from sklearn.metrics import adjusted_rand_score

from rechw import InputError, kmeans
from rechw.cli import main
from rechw.datasets import make_grid
from rechw.experiments import Dataset, Method, builtin, compare, load_dataset, runs

GRID = make_grid(3, 12, random_state=0)
SETS = {"grid": Dataset(GRID.X, labels=GRID.labels), "bare": Dataset(GRID.X[::2], 4)}
METHODS = ["lloyd:init=random", "hartigan-wong:n_init=3"]


def untimed(records):
    return [record | {"seconds": None} for record in records]


def test_each_record_is_the_fit_with_that_seed():
    records = compare(SETS, METHODS, [3, 5]).records
    assert len({(r["dataset"], r["method"], r["seed"]) for r in records}) == len(records) == 8
    for record in records:
        data, method = SETS[record["dataset"]], Method.parse(record["method"])
        fit = kmeans(
            data.X, data.k, method=method.name, random_state=record["seed"], **method.options
        )
        assert (record["sse"], record["n_iter"]) == (pytest.approx(fit.inertia), fit.n_iter)
        if record["dataset"] == "grid":
            assert record["ari"] == adjusted_rand_score(GRID.labels, fit.labels)
        else:
            assert record["ari"] is record["ci"] is None


def test_summary_and_ranks():
    methods = {"poor": "lloyd:init=random", "told": "lloyd:init=truth"}
    comparison = compare({"grid": SETS["grid"]}, methods, 8)
    poor, told = comparison.summary()
    records = comparison.groups()["grid"]["poor"]
    assert poor["sse"] == pytest.approx(np.mean([record["sse"] for record in records]))
    assert poor["success_percent"] == 12.5 * sum(record["ci"] == 0 for record in records) < 100
    assert (told["success_percent"], told["ari"]) == (100, 1)
    for measure in ("sse", "ari"):
        assert comparison.rank_tests(measure).mean_ranks == {"told": 1, "poor": 2}


def test_a_blank_label_is_no_class():
    labels = [f"c{label}" if row % 4 else "" for row, label in enumerate(GRID.labels)]
    (record,) = compare({"grid": Dataset(GRID.X, labels=labels)}, "lloyd:init=truth", 1).records
    assert (record["k"], record["ci"], record["acc"]) == (9, 0, 1)


def test_an_infinite_sse_is_refused():
    with pytest.raises(InputError, match="lloyd on huge: the SSE is too large"):
        compare({"huge": Dataset(GRID.X * 1e200, 2)}, "lloyd", 2)


def test_an_interrupted_comparison_resumes(tmp_path, monkeypatch):
    def interrupt(fraction):
        if fraction >= 3 / 8:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        compare(SETS, METHODS, 2, folder=tmp_path, progress=interrupt)
    resumed = compare(SETS, METHODS, 2, folder=tmp_path)
    assert resumed.n_reused == 3
    assert untimed(resumed.records) == untimed(compare(SETS, METHODS, 2).records)
    monkeypatch.delattr(builtin, "kmeans")
    assert compare(SETS, METHODS, 2, folder=tmp_path).records == resumed.records


@pytest.mark.parametrize(
    ("data", "method", "n_reused"),
    [
        (Dataset(GRID.X.copy(), 9), "lloyd:n_init=1", 1),
        (Dataset(GRID.X + np.eye(*GRID.X.shape), 9), "lloyd", 0),
        (Dataset(GRID.X.reshape(-1, 4), 9), "lloyd", 0),
        (Dataset(GRID.X, 8), "lloyd", 0),
        (Dataset(GRID.X, labels=GRID.labels), "lloyd", 0),
        (Dataset(GRID.X, 9, sample_weight=2), "lloyd", 0),
        (Dataset(GRID.X, 9), "lloyd:n_init=2", 0),
        (Dataset(GRID.X, 9), Method("lloyd", {"init": GRID.centers}), 0),
    ],
)
def test_only_identical_runs_are_reused(tmp_path, data, method, n_reused):
    compare({"a": Dataset(GRID.X, 9)}, {"m": "lloyd"}, 1, folder=tmp_path)
    assert compare({"a": data}, {"m": method}, 1, folder=tmp_path).n_reused == n_reused


def test_fingerprints_see_inside_arrays():
    plain, flipped = (sparse.csr_array(X) for X in (np.eye(3), np.eye(3)[::-1]))
    assert Dataset(plain, 2).fingerprint == Dataset(plain.copy(), 2).fingerprint
    assert Dataset(plain, 2).fingerprint != Dataset(flipped, 2).fingerprint
    starts = [Method("lloyd", {"init": GRID.centers + shift}) for shift in (0, 1)]
    assert starts[0].fingerprint != starts[1].fingerprint


def test_a_run_that_compiled_is_redone(monkeypatch):
    fresh, compiled_before = numba.njit(lambda: 1), []

    def fit(*_, **__):
        compiled_before.append(bool(fresh.signatures))
        return fresh()

    monkeypatch.setattr(builtin, "kmeans", fit)
    runs.timed_fit(Method(), SETS["grid"], 0, 1)
    assert compiled_before == [False, True]


@pytest.mark.parametrize(
    ("methods", "seeds", "cause"),
    [
        (["loyd"], 1, "unknown method 'loyd'"),
        (["lloyd:effort=high"], 1, "unknown lloyd option 'effort'"),
        (["lloyd:n_init"], 1, "option=value"),
        (["lloyd:n_init=0"], 1, "lloyd:n_init=0 on grid: n_init"),
        (["lloyd:init=truth"], 1, "on bare: init=truth needs true labels"),
        (["lloyd", "lloyd"], 1, "same name"),
        ([], 1, "no methods"),
        (["lloyd"], 0, "seeds"),
        (["lloyd"], [1, 1], "none twice"),
    ],
)
def test_bad_requests(methods, seeds, cause):
    with pytest.raises(InputError, match=cause):
        compare(SETS, methods, seeds)


def test_a_damaged_journal_is_named_and_left_alone(tmp_path):
    (journal := tmp_path / "runs.sqlite").write_text("not a database")
    with pytest.raises(InputError, match=r"runs\.sqlite"):
        compare(SETS, METHODS, 1, folder=tmp_path)
    assert journal.read_text() == "not a database"


def test_truth_is_found_in_and_beside_files(tmp_path):
    np.savez(tmp_path / "a.npz", X=GRID.X, y=GRID.labels, centers=GRID.centers)
    np.savetxt(tmp_path / "b.txt", GRID.X)
    np.savetxt(tmp_path / "b-gt.txt", GRID.centers)
    np.savetxt(tmp_path / "b-gt.pa", GRID.labels + 1, "%d", header="VQ\n-----", comments="")
    for name in ("a.npz", "b.txt"):
        data = load_dataset(tmp_path / name)
        assert data.k == 9
        np.testing.assert_array_equal(data.labels, GRID.labels)
        np.testing.assert_allclose(data.centers, GRID.centers)


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    np.savez("=1+1.npz", X=GRID.X, y=GRID.labels, centers=GRID.centers)
    np.savetxt("records.csv", GRID.X[::2], delimiter=",")

    def run(*arguments):
        with pytest.raises(SystemExit) as ended:
            main(["compare", "--seeds", "2", *arguments])
        return ended.value.code, *capsys.readouterr()

    return run


def test_command_writes_records_and_resumes(command, tmp_path):
    arguments = ["=1+1.npz", "records.csv", "-k", "9", "-k", "4", "--scale", "standard"]
    code, out, _ = command(*arguments, "-m", "lloyd", "-m", "kmeans", "-m", "nie")
    assert code == 0
    assert all(word in out for word in ("SR%", "avIT", "Friedman", "Wilcoxon"))
    _, out, _ = command(*arguments, "-m", "kmeans", "--json")
    printed, folder = json.loads(out), tmp_path / "rechw-compare"
    assert printed["n_reused"] == 4
    assert [row["success_percent"] for row in printed["summary"]] == [100, None]
    assert json.loads((folder / "records.json").read_text()) == printed["records"]
    rows = list(csv.DictReader((folder / "records.csv").read_text().splitlines()))
    assert [float(row["sse"]) for row in rows] == [record["sse"] for record in printed["records"]]
    assert rows[0]["dataset"] == "'=1+1"
    assert (folder / "plot.png").read_bytes().startswith(b"\x89PNG")


def test_one_file_with_several_k_is_read_once(command):
    _, out, err = command("records.csv", "-k", "2", "-k", "3", "-m", "lloyd", "--json")
    assert [row["dataset"] for row in json.loads(out)["summary"]] == [
        "records -k 2",
        "records -k 3",
    ]
    assert err.count("Columns used") == 1


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["records.csv"], "number of clusters is needed"),
        (["records.csv", "-k", "3", "-o", "."], "is an input"),
        (["records.csv", "-k", "3", "--rank-by", "ari"], "needs true labels"),
        (["records.csv", "records.csv", "-k", "3"], "given twice"),
        (["records.csv", "-k", "3,x"], "whole numbers"),
        (["records.csv", "=1+1.npz", "-k", "2", "-k", "3", "-k", "4"], "write -k 2,3,4"),
    ],
)
def test_command_refusals(command, arguments, cause):
    code, out, err = command(*arguments)
    assert (code, out) == (1, "")
    assert cause in err


def test_every_k_on_every_file(command):
    _, out, err = command("=1+1.npz", "records.csv", "-k", "2,3", "-m", "lloyd", "--json")
    summary = json.loads(out)["summary"]
    assert [(row["dataset"], row["k"], row["fewest_clusters"]) for row in summary] == [
        (f"{name} -k {k}", k, k) for name in ("=1+1", "records") for k in (2, 3)
    ]
    assert err.count("Columns used") == 2
    _, out, _ = command("=1+1.npz", "records.csv", "-k", "2,3", "-k", "5", "-m", "lloyd", "--json")
    assert [row["k"] for row in json.loads(out)["summary"]] == [2, 3, 5]


def test_every_k_on_files_rows_and_data_sets(tmp_path):
    np.save(file := tmp_path / "grid.npy", GRID.X)
    compare(SETS, "lloyd", 1)  # Leaves a fingerprint behind, which another K must not inherit.
    sources = {"file": file, "rows": GRID.X, "set": SETS["grid"]}
    records = compare(sources, "lloyd", 1, k=[2, 5]).records
    expected = [kmeans(GRID.X, k, method="lloyd", random_state=0).inertia for k in (2, 5)]
    assert [record["sse"] for record in records] == pytest.approx(3 * expected)
    assert list(compare([file], "lloyd", 1, k=[2, 5]).groups()) == ["grid -k 2", "grid -k 5"]


@pytest.mark.parametrize(
    ("datasets", "k", "cause"),
    [
        (SETS, [], "at least one"),
        (SETS, [2, 2], "twice"),
        (SETS, [2, 60], "bare: more clusters than rows"),
        (GRID.X, 2, "must list files, or map names"),
        ({}, 2, "must list files, or map names"),
    ],
)
def test_bad_data_sets(datasets, k, cause):
    with pytest.raises(InputError, match=cause):
        compare(datasets, "lloyd", 1, k=k)
