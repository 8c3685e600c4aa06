"""Tables in a process that is forked, or short of address space or disk."""

import subprocess
import sys

import numpy as np
import polars as pl
import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs fork and resource limits")


def run(code, folder):
    command = [sys.executable, "-c", code]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=300)


def limited(resource, size, arguments):
    return (
        f"import resource; resource.setrlimit(resource.{resource}, ({size}, {size}))\n"
        f"from rechw.cli import main; main({arguments!r}.split())"
    )


FORKS = """
import os, signal
from rechw import InputError, cluster_table

def fit_in_child():
    if os.fork():
        return os.wait()
    signal.alarm(200)
    try:
        print(cluster_table("data.csv", 2).labels, flush=True)
    except InputError as error:
        print(error, flush=True)
    os._exit(0)

fit_in_child()
cluster_table("data.csv", 2)
fit_in_child()
"""


def test_a_forked_child_fits_or_is_told_to_spawn(tmp_path):
    (tmp_path / "data.csv").write_text("a\n1.5\n2\n9\n")
    before, after = run(FORKS, tmp_path).stdout.splitlines()
    assert before == "[0 0 1]" and '"spawn"' in after


@pytest.mark.parametrize("size", [10**9, 15 * 10**8])
def test_too_little_address_space_is_a_refusal(tmp_path, size):
    X = np.random.default_rng(0).normal(size=(70_000, 8))
    pl.DataFrame(X).write_csv(tmp_path / "data.csv")
    done = run(limited("RLIMIT_AS", size, "fit data.csv -k 2"), tmp_path)
    assert done.returncode == 1 and "ulimit -v" in done.stderr


@pytest.mark.parametrize("suffix", ["xlsx", "csv", "parquet"])
@pytest.mark.parametrize("n_rows", [3, 3000])
def test_a_write_that_finds_no_room_is_one_line(tmp_path, suffix, n_rows):
    pl.DataFrame(np.random.default_rng(0).normal(size=(n_rows, 80))).write_csv(tmp_path / "in.csv")
    arguments = f"fit in.csv -k 1 -o out.{suffix}"
    done = run(limited("RLIMIT_FSIZE", 4000, arguments), tmp_path)
    assert done.stderr.splitlines()[-1].startswith(f"Error: cannot write out.{suffix}")
    assert "Traceback" not in done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["in.csv"]
