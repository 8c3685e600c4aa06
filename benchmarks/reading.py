"""The time to read a large CSV file, as a multiple of `pandas.read_csv`'s.

`read_table` keeps the cells as text. The last column adds choosing, parsing and checking the
features, against pandas' reading and `to_numpy`.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl

from rechw import read_table
from rechw.tables.features import select_features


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


def best_seconds(task, repeats):
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        task()
        times.append(time.perf_counter() - started)
    return min(times)


def race(path, repeats):
    tasks = (
        lambda: pd.read_csv(path),
        lambda: read_table(path),
        lambda: pd.read_csv(path).dropna().to_numpy(),
        lambda: select_features(path, missing="drop"),
    )
    return [best_seconds(task, repeats) for task in tasks]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=5)
    repeats = parser.parse_args().repeats
    print(f"{'Table':22}{'pandas, s':>10}{'read_table':>12}{'to features':>13}")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table.csv"
        for name, X, blank in cases():
            pl.DataFrame(X.round(5), nan_to_null=True).write_csv(path, null_value=blank)
            theirs, ours, their_matrix, our_matrix = race(path, repeats)
            print(
                f"{name:22}{theirs:10.2f}{ours / theirs:11.2f}x{our_matrix / their_matrix:12.2f}x"
            )


if __name__ == "__main__":
    main()
