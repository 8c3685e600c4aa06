from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared_data():
    """The folder of public benchmark sets, which is kept outside the repository."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the benchmark sets are not in ../shared/data")
    return folder


@pytest.fixture(scope="session")
def benchmark_set(shared_data):
    """Loads a benchmark set by name: X as float64, with y and centers where it has them."""

    def load(name):
        with np.load(shared_data / f"{name}.npz") as arrays:
            return {**arrays, "X": arrays["X"].astype(np.float64)}

    return load


@pytest.fixture
def one_column_searched(monkeypatch):
    """Sends one column to the general search. Padding would not do: sparse zeros are dropped."""
    monkeypatch.setattr("rechw.search.solve.is_a_line", lambda task: False)


@pytest.fixture
def empty_folder(tmp_path, monkeypatch):
    """A working directory for programs that write files and draw plots."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    return tmp_path
