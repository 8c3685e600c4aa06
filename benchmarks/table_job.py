"""`rechw fit -k 20 -o out.csv` against a pandas and scikit-learn script, as whole processes."""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

K = 20
SCRIPT = f"""
import pandas as pd
from sklearn.cluster import KMeans

table = pd.read_csv("in.csv", dtype={{"id": str}})
X = table.select_dtypes("number")
model = KMeans({K}, random_state=0).fit(X)
table["cluster"] = model.labels_
table["distance"] = model.transform(X).min(axis=1)
table.to_csv("out.csv", index=False)
"""
JOBS = {
    "pandas and scikit-learn": ["-c", SCRIPT],
    "rechw fit": ["-m", "rechw", "fit", *f"in.csv -k {K} --scale none -o out.csv".split()],
}


def make_table(n_rows, n_columns):
    rng = np.random.default_rng(0)
    centers = rng.uniform(0, 100, (K, n_columns))
    X = (centers[rng.integers(K, size=n_rows)] + rng.normal(0, 10, (n_rows, n_columns))).round(2)
    return pl.DataFrame(X).select(
        pl.int_range(n_rows).cast(pl.String).str.zfill(8).alias("id"),
        pl.Series("note", rng.choice(["new", "call back, mornings", "pays late"], n_rows)),
        pl.all(),
    )


def run(arguments, folder):
    """Seconds, and the SSE recomputed from the labels that were written."""
    start = time.perf_counter()
    subprocess.run([sys.executable, *arguments], cwd=folder, check=True, capture_output=True)
    seconds = time.perf_counter() - start
    values = pl.col("^column_.*$")
    errors = ((values - values.mean().over("cluster")) ** 2).sum()
    return seconds, sum(pl.read_csv(folder / "out.csv").select(errors).row(0))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--columns", type=int, default=6)
    parser.add_argument("--repeats", type=int, default=3, help="the fastest counts")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        make_table(options.rows, options.columns).write_csv(folder / "in.csv")
        rounds = [[run(job, folder) for job in JOBS.values()] for _ in range(options.repeats)]
    best = [min(runs) for runs in zip(*rounds, strict=True)]
    print(f"{options.rows:,} rows, {options.columns} numeric columns, K = {K}\n")
    print("| Job | Seconds | Time ratio | SSE ratio |\n|---|---|---|---|")
    for job, (seconds, sse) in zip(JOBS, best, strict=True):
        print(f"| {job} | {seconds:.2f} | {seconds / best[0][0]:.2f} | {sse / best[0][1]:.4f} |")


if __name__ == "__main__":
    main()
