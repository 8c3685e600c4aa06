"""`rechw fetch` against a server on this machine, and the race on what it fetched."""

import csv
import io
import subprocess
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat
from sklearn.datasets import load_iris

from rechw.cli import main
from rechw.experiments import reproduce_rec_hw
from rechw.experiments.public_data import layouts, sources
from rechw.experiments.public_data.sources import Source, listed_sources, values_checksum

BENCHMARKS = Path(__file__).resolve().parents[2] / "benchmarks"
LISTED = listed_sources()
X = np.random.default_rng(0).integers(0, 99, (30, 2)) / 2
Y = np.arange(30) % 3


class QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


class Mirror:
    """Serves files under the paths that they have on GitHub, and fetches from there."""

    def __init__(self, root, url, capsys):
        self.root, self.url, self.capsys = root, url, capsys
        self.output = root.with_name("fetched")

    def paths(self, source):
        paths = [self.root / source.repository / source.revision / file for file in source.files]
        paths[0].parent.mkdir(parents=True, exist_ok=True)
        return paths

    def fetch(self, *arguments):
        with pytest.raises(SystemExit) as ended:
            main(["fetch", *arguments, "--mirror", self.url, "-o", str(self.output)])
        return ended.value.code, *self.capsys.readouterr()


@pytest.fixture
def mirror(tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    handler = partial(QuietHandler, directory=tmp_path / "served")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield Mirror(tmp_path / "served", f"http://127.0.0.1:{server.server_port}", capsys)
        server.shutdown()


def lines(rows, separator=" "):
    return "".join(separator.join(map(str, row)) + "\n" for row in rows)


def publish(layout, paths, arrays):
    """Write `arrays` as the publishers of that layout do."""
    X, y, path = arrays["X"], arrays.get("y"), paths[0]
    rows = X.tolist()
    with_class = (
        [] if y is None else [[*row, c + 1] for row, c in zip(rows, y.tolist(), strict=True)]
    )
    with_shape = lines([X.shape, *rows]) if "shape" in layout else ""
    names = [f"v{column}" for column in range(X.shape[1])]
    if layout == "points":
        path.write_text(lines(rows, "," if path.suffix == ".csv" else "   "))
        for labels in paths[1:2]:
            header = f"VQ PARTITIONING 2.0\n{y.max() + 1}\n{len(y)}\n{'-' * 37}\n"
            labels.write_text(header + lines(y[:, None] + 1))
        for centers in paths[2:]:
            centers.write_text(lines(arrays["centers"].tolist()))
    elif layout == "shape then points":
        path.write_text(with_shape)
    elif layout == "zipped shape then points":
        with ZipFile(path, "w") as archive:
            archive.writestr("__MACOSX/._set.txt", "x")
            archive.writestr("set.txt", with_shape)
    elif layout == "points with class":
        path.write_text(lines(with_class, "\t").replace("\t", "  ", 1))
    elif layout == "table with row indicators":
        publish("table with class", paths, {"X": X[:, len(X) :], "y": y})
    elif layout == "table with class" and path.suffix == ".csv":
        path.write_text(lines([[*names, "class"], *with_class], ","))
    elif layout == "table with class":
        header = "".join(f"@ATTRIBUTE {name}\tREAL\n" for name in names)
        body = lines([[*row[:-1], f"c-{row[-1]}"] for row in with_class], ",")
        path.write_text(f"% A\n@RELATION r\n{header}@attribute class {{ a}}\n@DATA\n{body}%\n%\n")
    elif layout == "tsplib":
        cities = lines([number, *row] for number, row in enumerate(rows, 1))
        path.write_text(f"NAME : set\nTYPE : TSP\nNODE_COORD_SECTION\n{cities}EOF\n")
    elif layout == "matlab":
        savemat(path, {"X": X.T, "y_true": y + 1})
    elif layout == "olivetti":
        savemat(path, {"faces": (X.T * 242).round().astype(np.uint8)})
    else:
        frame = pd.DataFrame(X.astype(float), columns=names).assign(c=pd.Categorical(y.astype(str)))
        pytest.importorskip("rdata").write_rda(path, {"set": frame})


@pytest.fixture
def small(mirror, monkeypatch):
    """Lists one more source, in place of the real ones."""
    listed = {}
    monkeypatch.setattr(sources, "listed_sources", lambda: listed)

    def add(name, layout="points", files=("set.txt",), arrays=None):
        arrays = arrays or {"X": X}
        checksum = values_checksum(arrays)
        listed[name] = Source(name, "tests", f"owner/{name}", "HEAD", files, layout, checksum)
        publish(layout, paths := mirror.paths(listed[name]), arrays)
        return paths[0]

    return add


@pytest.mark.parametrize(
    ("layout", "files", "arrays"),
    [
        ("points", ["a.csv"], {"X": X}),
        ("points", ["a.txt", "a-gt.pa", "a-gt.txt"], {"X": X, "y": Y, "centers": X[:3]}),
        ("shape then points", ["a.txt"], {"X": X}),
        ("zipped shape then points", ["a.zip"], {"X": X}),
        ("points with class", ["a.txt"], {"X": X, "y": Y}),
        ("table with class", ["01. UCI/a b.csv"], {"X": X, "y": Y}),
        ("table with row indicators", ["a.arff"], {"X": np.hstack([np.eye(30), X]), "y": Y}),
        ("tsplib", ["a.tsp"], {"X": X}),
        ("matlab", ["a.mat"], {"X": X, "y": Y}),
        ("olivetti", ["a.mat"], {"X": np.eye(30, 4), "y": np.arange(30) // 10}),
        ("R table with class", ["a.rda"], {"X": X, "y": Y}),
    ],
)
def test_each_layout_becomes_its_arrays(mirror, small, layout, files, arrays):
    small("set", layout, files, arrays)
    code, _, err = mirror.fetch()
    assert code == 0, err
    with np.load(mirror.output / "set.npz") as fetched:
        np.testing.assert_equal(dict(fetched), arrays)


def test_the_digits_are_blurred_on_a_white_background(tmp_path):
    rdata = pytest.importorskip("rdata")
    rows = np.full((2, 257), -1.0)
    rows[:, 0], rows[1, 1] = (7, 3), 1
    for name, row in zip("ab", rows, strict=True):
        rdata.write_rda(tmp_path / f"{name}.RData", {name: row[None]})
    arrays = layouts.LAYOUTS["blurred usps"](tmp_path / "a.RData", tmp_path / "b.RData")
    bell = np.exp(-(np.arange(-3, 4) ** 2) / (2 * 0.75**2))
    tail = np.pad(bell[3:] / bell.sum(), (0, 12))
    expected = [rows[0, 1:], 2 * np.outer(tail, tail).ravel() - 1]
    np.testing.assert_allclose(arrays["X"], expected, atol=1e-6)
    assert arrays["y"].tolist() == [1, 0]


def test_bad_sources_are_named_and_do_not_stop_the_others(mirror, small):
    small("gone").unlink()
    small("changed").write_text(lines(X[::-1].tolist()))
    small("garbled").write_text("<html>Sign in</html>")
    small("sound")
    code, out, err = mirror.fetch()
    assert (code, out[:6]) == (1, "1 of 4")
    assert f"gone: cannot download {mirror.url}/owner/gone/HEAD/set.txt: HTTP Error 404" in err
    assert "are not the listed ones" in err
    assert "garbled: cannot read" in err
    assert [path.name for path in mirror.output.iterdir()] == ["sound.npz"]


def test_a_file_that_is_there_is_checked_and_never_replaced(mirror, small):
    served = small("set")
    mirror.fetch()
    served.unlink()
    assert mirror.fetch()[::2] == (0, "set: already there\n")
    (target := mirror.output / "set.npz").write_text("mine")
    assert "exists with other contents" in mirror.fetch()[2]
    assert target.read_text() == "mine"


def test_the_checksum_sees_values_shapes_and_classes_but_not_types():
    same = [{"X": X, "y": Y}, {"X": np.asfortranarray(X, np.float32), "y": 7 - Y}]
    others = [{"X": X}, {"X": X.reshape(2, 30), "y": Y}, {"X": X, "y": np.sort(Y)}]
    assert len(set(map(values_checksum, same))) == 1
    assert len(set(map(values_checksum, same + others))) == 4


def test_the_list_and_a_wrong_name(mirror):
    code, out, _ = mirror.fetch("--list", "balance")
    assert code == 0
    assert "/01.%20UCI/balance-scale.arff" in out
    assert LISTED["balance"].sha256 in out
    assert "unknown data set 'a4'" in mirror.fetch("a4")[2]
    assert not mirror.output.exists()


def test_the_listed_iris_is_fetched_and_reproduce_reads_it(mirror):
    X, y = load_iris(return_X_y=True)
    X[34] = X[37] = X[9]  # The UCI copy has these two misprints.
    publish("table with class", mirror.paths(LISTED["iris"]), {"X": X, "y": y})
    assert mirror.fetch("iris")[0] == 0
    iris = reproduce_rec_hw(mirror.output, 8)["tables"][0]["rows"][0]
    assert (iris["status"], round(iris["ours"]["sse"], 2)) == ("comparable", 78.94)


def test_the_listed_checksums_are_those_of_the_measured_sets(shared_data):
    for name, source in LISTED.items():
        with np.load(shared_data / f"{name}.npz") as arrays:
            assert values_checksum(arrays) == source.sha256, name


def test_files_as_published_pass_their_checksums(mirror, shared_data):
    for name in ("a3", "dermatology"):
        for path in mirror.paths(LISTED[name]):
            path.write_bytes((shared_data / "raw" / path.name).read_bytes())
    assert mirror.fetch("a3", "dermatology")[0] == 0


def race_table():
    return list(csv.DictReader(io.StringIO((BENCHMARKS / "race_instances.csv").read_text())))


def test_every_set_of_the_race_but_the_mnist_sample_has_a_source():
    assert {row["name"] for row in race_table()} - set(LISTED) == {"mnistdata_10_standin"}
    assert {source.layout for source in LISTED.values()} == set(layouts.LAYOUTS)


def test_the_race_runs_on_a_fetched_folder(mirror, small):
    def race(*arguments):
        command = [sys.executable, BENCHMARKS / "race.py", "--data", mirror.output, *arguments]
        return subprocess.run(command, capture_output=True, text=True)

    small("glass")
    mirror.fetch()
    done = race("--tools", "sklearn", "--seeds", "1")
    assert done.returncode == 0, done.stderr
    assert "| glass | 30 x 2, 6 |" in done.stdout
    assert "no file for them: a3, s4" in done.stderr
    assert "rechw fetch" in race("--instances", "glass", "a3").stderr
