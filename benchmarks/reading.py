"""The CPU time to read a large CSV file, as a multiple of `pandas.read_csv`'s.

`read_table` keeps the cells as text. The last two columns add choosing, parsing and checking the
features, against pandas' reading and `to_numpy`: first with blank rows dropped and no scaling, and
then with the defaults, which fill blanks in and scale each column.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl

from rechw import read_table
from rechw.tables.features import read_features, select_features


def cases():
    """Each case's name, its frame and what stands for a blank."""
    rng = np.random.default_rng(0)
    long, wide = rng.normal(size=(1_000_000, 16)), rng.normal(size=(200, 20_000))
    yield "1,000,000 x 16", long, ""
    gappy = np.where(rng.random(long.shape) < 0.05, np.nan, long)
    yield "with 5% empty cells", gappy, ""
    yield "with 5% NA", gappy, "NA"
    yield "200 x 20,000", wide, ""
    yield "with a row of NA", np.where(np.arange(200)[:, None] == 100, np.nan, wide), "NA"


def cpu_seconds(task):
    started = time.process_time()
    task()
    return time.process_time() - started


def race(path, repeats):
    """The least time of each task. They take turns, so that a busy moment hits them alike."""
    tasks = (
        lambda: pd.read_csv(path),
        lambda: read_table(path),
        lambda: pd.read_csv(path).dropna().to_numpy(),
        lambda: select_features(path, missing="drop"),
        lambda: read_features(path).scaled,
    )
    return np.min([list(map(cpu_seconds, tasks)) for _ in range(repeats)], axis=0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=5)
    repeats = parser.parse_args().repeats
    print(f"{'Table':22}{'pandas, s':>10}{'read_table':>12}{'to features':>13}{'by default':>13}")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table.csv"
        for name, X, blank in cases():
            pl.DataFrame(X.round(5), nan_to_null=True).write_csv(path, null_value=blank)
            theirs, ours, their_matrix, *matrices = race(path, repeats)
            ratios = "".join(f"{seconds / their_matrix:12.2f}x" for seconds in matrices)
            print(f"{name:22}{theirs:10.2f}{ours / theirs:11.2f}x{ratios}")


if __name__ == "__main__":
    main()
