"""A comparison spread over two real worker processes."""

import json

import numpy as np
import pytest

from rechw.cli import main
from rechw.datasets import make_grid
from rechw.experiments import Dataset, builtin, compare, load_dataset

GRID = make_grid(3, 12, random_state=0)
SETS = {"grid": Dataset(GRID.X, labels=GRID.labels), "bare": Dataset(GRID.X[::2], 4)}
METHODS = ["lloyd:init=random", "hartigan-wong:n_init=3"]


def untimed(records):
    return [record | {"seconds": None} for record in records]


def test_a_cluster_gives_the_serial_records(client, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    np.savez("grid.npz", X=GRID.X, y=GRID.labels)
    command = f"compare grid.npz -m lloyd --seeds 2 --json --scheduler {client.scheduler.address}"
    with monkeypatch.context() as patch:
        patch.delattr(builtin, "kmeans")  # Only the workers can fit.
        spread = compare(SETS, METHODS, 2, client=client, folder=tmp_path)
        with pytest.raises(SystemExit, match="0"):
            main(command.split())
    assert untimed(spread.records) == untimed(compare(SETS, METHODS, 2).records)
    serial = compare({"grid": load_dataset("grid.npz")}, ["lloyd"], 2)
    assert untimed(json.loads(capsys.readouterr().out)["records"]) == untimed(serial.records)
    assert compare(SETS, METHODS, 2, folder=tmp_path).n_reused == 8


def test_functions_and_estimators_run_on_the_workers(client):
    methods = {"first rows": lambda X, k: X[:k], "library": "sklearn.cluster.BisectingKMeans"}
    spread, serial = (compare(SETS, methods, 2, client=each) for each in (client, None))
    assert untimed(spread.records) == untimed(serial.records)
