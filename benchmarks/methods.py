"""Each method and seeding at two sizes, and HartiganWong against R's from the same starts."""

import argparse
from pathlib import Path
from statistics import fmean

import numpy as np
from harness import describe_machine, neutral_sse, print_table, verdict
from instances import DATA_FOLDER, blobs, load_set
from tools import TOOLS, r_kmeans, timed

from rechw import kmeans
from rechw.methods import METHODS, SEEDINGS

N_COLUMNS, K = 8, 20
R_SETS = {"a3": 50, "s4": 15, "glass": 6, "liver": 20, "pendigit": 10, "uspsdata_20": 10}


def timing_rows(fits, options):
    """Each fit's time at each size, and its ratio to one scikit-learn run."""
    data = [blobs(np.random.default_rng(0), size, N_COLUMNS, K, spread=2) for size in options.rows]
    clocks = [min(TOOLS["sklearn"].fit(X, K, 0)[1] for _ in range(3)) for X in data]
    for name, settings in fits.items():
        settings = {**settings, "n_jobs": options.threads, "random_state": 0}
        kmeans(data[0], K, **settings)
        times = [timed(kmeans, X, K, **settings)[1] for X in data]
        cells = zip(times, clocks, strict=True)
        yield name, *(f"{1000 * time:,.1f} ms ({time / clock:.1f}x)" for time, clock in cells)


def r_rows(options):
    if not TOOLS["R"].is_installed:
        yield "R is missing", "", "", "", ""
        return
    differences = []
    for name, k in R_SETS.items():
        X = load_set(options.data, name)
        distinct = np.unique(X, axis=0)
        kmeans(X, k, method="hartigan-wong")
        pairs = []
        for seed in range(options.starts):
            start = np.random.default_rng(seed).choice(distinct, k, replace=False)
            ours, our_time = timed(kmeans, X, k, method="hartigan-wong", init=start, n_jobs=1)
            centers, r_time = r_kmeans(X, k, seed, start)
            pairs.append(
                [neutral_sse(X, ours.centers) / neutral_sse(X, centers), our_time / r_time]
            )
        sse, time = np.transpose(pairs)
        differences.extend(sse - 1)
        tally = f"{(sse < 1 - 1e-9).sum()} / {(sse > 1 + 1e-9).sum()}"
        yield name, k, f"{sse.mean() - 1:+.3%}", tally, f"{np.median(time):.2f}x"
    mean, error = fmean(differences), np.std(differences) / len(differences) ** 0.5
    yield "all", "", f"{mean:+.3%} (standard error {error:.3%}): {verdict(mean <= 0)}", "", ""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["methods", "seedings", "R"])
    parser.add_argument("--skip", nargs="+", default=[], help="methods or seedings to leave out")
    parser.add_argument("--rows", nargs="+", type=int, default=[1000, 100_000])
    parser.add_argument("--starts", type=int, default=10, help="for each set, against R")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--data", type=Path, default=DATA_FOLDER)
    options = parser.parse_args()
    print(describe_machine(options.threads))
    groups = {
        "methods": {name: {"method": name} for name in METHODS},
        "seedings": {name: {"method": "lloyd", "init": name, "max_iter": 1} for name in SEEDINGS},
    }
    for group, fits in groups.items():
        if options.only in (None, group):
            print_table(
                f"{group.title()}, D = {N_COLUMNS}, K = {K} (ratio to one scikit-learn run)",
                ["Name", *(f"{size:,} rows" for size in options.rows)],
                timing_rows(
                    {name: fits[name] for name in fits if name not in options.skip}, options
                ),
            )
    if options.only in (None, "R"):
        print_table(
            "HartiganWong against R's kmeans, from the same starts, on one thread",
            ["Set", "K", "Mean SSE against R's", "Lower / higher", "Time / R's"],
            r_rows(options),
        )


if __name__ == "__main__":
    main()
