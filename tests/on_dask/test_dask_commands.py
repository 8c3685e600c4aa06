"""`rechw fit` and `rechw predict` on folders, against the same rows in one file."""

import contextlib
import json
import subprocess
import sys

import numpy as np
import polars as pl
import psutil
import pytest
import zarr

from rechw import distributed
from rechw.cli import main
from rechw.io import folders as pieces
from rechw.tables import piecewise


@pytest.fixture
def run(capsys, tmp_path, monkeypatch, in_process):
    """Runs a command with its tasks in this process. Returns its exit code, output and notices."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(distributed, "cluster", lambda *_, **__: contextlib.nullcontext())
    monkeypatch.setattr(pieces, "PIECE_BYTES", 4800)

    def run(command):
        with pytest.raises(SystemExit) as stop:
            main(command.split())
        return stop.value.code, *capsys.readouterr()

    return run


def as_json(run, command):
    code, out, err = run(f"{command} --json")
    assert code == 0, err
    return json.loads(out)


def customers(n=480):
    rng = np.random.default_rng(0)
    group = np.repeat([0, 1, 2], [n // 2, n // 3, n // 6])
    return pl.DataFrame(
        {
            "serial": np.arange(n) + 7000,
            "name": [f"{i:06}" for i in range(n)],
            "spend": 900.0 * group + rng.normal(500, 40, n),
            "visits": 9.0 * (group == 1) + rng.normal(3, 0.5, n),
            "w": rng.random(n) + 0.1,
        }
    )


def with_blanks(frame, column, where):
    return frame.with_columns(frame[column].clone().scatter(where, None))


def write(frame, folder):
    """As twelve files and an empty one, and as one file beside them."""
    folder.mkdir()
    for i, part in enumerate([*frame.head(110).iter_slices(10), frame[110:], frame.clear()]):
        part.write_parquet(folder / f"part.{i}.parquet")
    (folder / "_SUCCESS").touch()
    frame.write_parquet(folder.with_suffix(".parquet"))


def read(folder):
    return pl.concat([pl.read_parquet(path) for path in folder.rglob("*.parquet")]).sort("serial")


@pytest.mark.parametrize(
    "options",
    [
        "--missing drop --exclude w",
        "--missing mean --scale standard --weights w",
        "--missing drop --scale minmax --columns spend,visits",
        "--missing mean --scale max --exclude w",
        "--missing mean --scale standard --exclude w --metric cosine",
    ],
)
def test_a_folder_gives_what_one_file_gives(run, tmp_path, options):
    write(with_blanks(customers(), "visits", [*range(10), 200]), tmp_path / "data")
    expected = as_json(run, f"fit data.parquet -k 3 {options} -o one.parquet")
    found = as_json(run, f"fit data -k 3 {options} -o out --save m.rechw")

    assert found.keys() == expected.keys()
    assert found["columns"] == ["spend", "visits"]
    for key in ("n_rows", "n_dropped", "skipped", "scale", "sizes", "traits", "converged"):
        assert found[key] == expected[key]
    for key in ("sse", "explained", "centers", "cluster_sse"):
        np.testing.assert_allclose(found[key], expected[key], rtol=1e-9)
    written, one = read(tmp_path / "out"), pl.read_parquet(tmp_path / "one.parquet")
    assert written.drop("distance").equals(one.drop("distance"))
    np.testing.assert_allclose(written["distance"], one["distance"], rtol=1e-6)

    missing = options.split()[1]
    predicted = as_json(run, f"predict m.rechw data --missing {missing} -o again")
    assert predicted["sizes"] == found["sizes"]
    np.testing.assert_array_equal(read(tmp_path / "again")["cluster"], written["cluster"])


def with_void_rows(frame):
    return with_blanks(with_blanks(frame, "spend", range(20, 60)), "visits", range(20, 60))


def with_decimal_commas(frame):
    return frame.with_columns(pl.col("spend").round(3).cast(str).str.replace(r"\.", ","))


def with_padded_names(frame):
    return frame.rename({"spend": " spend ", "visits": "*"})


@pytest.mark.parametrize("change", [with_void_rows, with_decimal_commas, with_padded_names])
def test_untidy_cells_are_read_as_in_one_file(run, tmp_path, change):
    write(change(customers()), tmp_path / "data")
    found, expected = (
        as_json(run, f"fit {data} -k 3 --exclude w --missing mean")
        for data in ("data", "data.parquet")
    )
    assert (found["columns"], found["sizes"]) == (expected["columns"], expected["sizes"])
    assert found["sse"] == pytest.approx(expected["sse"])


def test_choose_k_and_score_take_a_folder(run, tmp_path):
    write(customers(), tmp_path / "data")
    found, expected = (as_json(run, f"choose-k {d} --max-k 4") for d in ("data", "data.parquet"))
    assert found == expected
    fitted = as_json(run, "fit data -k 3 -o out")
    assert as_json(run, "score out")["sse"] == pytest.approx(fitted["sse"])


def test_the_summary_and_notices(run, tmp_path):
    write(customers(), tmp_path / "data")
    (tmp_path / "data/more.csv").touch()
    _, out, err = run("fit data -k 3 --exclude w")
    assert "not a Parquet file: more.csv\n" in err
    expected = run("fit data.parquet -k 3 --exclude w")[1]
    assert out.partition("Cluster ")[2] in expected and "Stability" in out
    assert "serial (an identifier" in err and "Standardised" in err


def test_a_folder_with_categories_needs_no_options(run, tmp_path):
    frame = with_blanks(customers(), "visits", [3, 200]).drop("w")
    write(frame.with_columns(plan=np.repeat(["a", "b", "c"], [240, 160, 80])), tmp_path / "data")
    expected = as_json(run, "fit data.parquet")
    found = as_json(run, "fit data --save m.rechw --name 0=Most -o out")
    assert found["sizes"] == expected["sizes"] == [240, 160, 80] and "plan: c" in found["columns"]
    assert found["sse"] == pytest.approx(expected["sse"]) and min(found["stability"]) > 0.9
    assert read(tmp_path / "out")["cluster_name"][0] == "Most"
    assert as_json(run, "predict m.rechw data")["sizes"] == found["sizes"]
    assert as_json(run, "fit data --init m.rechw")["kept"] == 1


def test_a_column_that_starts_blank_is_still_a_feature(run, tmp_path, monkeypatch):
    monkeypatch.setattr(piecewise, "SAMPLE_ROWS", 20)
    write(with_blanks(customers(), "visits", range(50)), tmp_path / "data")
    assert "visits" in as_json(run, "fit data -k 3 --missing mean")["columns"]


def test_a_refit_keeps_the_cluster_numbers(run, tmp_path):
    write(customers(), tmp_path / "data")
    (tmp_path / "start.csv").write_text("visits,spend\n3,2300\n3,500\n12,1400\n")
    first = as_json(run, "fit data --init start.csv --exclude w --scale standard --save m.rechw")
    assert first["sizes"] == as_json(run, "fit data --init m.rechw")["sizes"] == [80, 240, 160]


def test_a_zarr_array(run, tmp_path):
    X = customers()["spend", "visits"].to_numpy().astype(np.float32)
    zarr.create_array(tmp_path / "x.zarr", data=X, chunks=(70, 1))
    np.save(tmp_path / "x.npy", X)
    expected = as_json(run, "fit x.npy -k 3 -o labels.npy")
    found = as_json(run, "fit x.zarr -k 3 -o out.zarr --save m.rechw")
    assert found["sse"] == pytest.approx(expected["sse"])
    labels = zarr.open(tmp_path / "out.zarr")["cluster"][:]
    np.testing.assert_array_equal(labels, np.load(tmp_path / "labels.npy"))
    assert "Rows assigned: 480 of 480" in run("predict m.rechw x.zarr")[1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("data --text name", "--text works on a single file"),
        ("data --missing error -o out", "part.11.parquet, row 291, column 'visits' is blank"),
        ("data --report r.html", "--report works on a single file"),
        ("data --separator tab", "--separator works on a single file"),
        ("data --method lloyd", "only kmeans"),
        ("data --missing drop --trim 0.1", "trim needs the rows in memory"),
        ("data -o out.csv", "written as a folder"),
        ("data -o data", "exists"),
        ("data -o data/out", "inside the input"),
        ("data --save data/part.0.parquet", "is an input"),
        ("data --columns age", "no column 'age'"),
        ("data.parquet --scheduler tcp://127.0.0.1:1", "not a folder"),
        ("data --missing drop --columns spend --weights zero", "a weight of zero"),
        ("empty", "neither Parquet files nor"),
        ("mixed", "only one has a column 'name'"),
        ("damaged", "cannot read"),
    ],
)
def test_a_refusal_names_its_cause_and_leaves_nothing(run, tmp_path, arguments, message):
    write(with_blanks(customers(), "visits", [400]).with_columns(zero=0), tmp_path / "data")
    for name in ("empty", "mixed", "damaged"):
        (tmp_path / name).mkdir()
    customers().write_parquet(tmp_path / "mixed/a.parquet")
    customers().drop("name").write_parquet(tmp_path / "mixed/b.parquet")
    (tmp_path / "damaged/a.parquet").write_text("PAR1")
    before = set(tmp_path.rglob("*"))
    code, out, err = run(f"fit -k 3 {arguments}")
    assert (code, out) == (1, "")
    assert message in err
    assert set(tmp_path.rglob("*")) == before


def test_on_an_existing_cluster(client, tmp_path, capsys, monkeypatch):
    write(customers(), tmp_path / "data")
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SystemExit, match="0"):
        main(["fit", "data", "-k", "3", "-o", "out", "--scheduler", client.scheduler.address])
    assert read(tmp_path / "out")["cluster"].value_counts(sort=True)["count"][0] == 240


def test_the_command_stops_the_cluster_that_it_starts(tmp_path):
    write(customers(), tmp_path / "data")
    command = [sys.executable, "-m", "rechw", "fit", "data", "-k", "3", "-j", "1", "--json"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert json.loads(done.stdout)["sizes"] == [240, 160, 80], done.stderr
    assert "Traceback" not in done.stderr
    here = [p for p in psutil.process_iter(["cwd", "cmdline"]) if p.info["cwd"] == str(tmp_path)]
    assert not [p for p in here if "spawn_main" in " ".join(p.info["cmdline"])]
