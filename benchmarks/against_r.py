"""HartiganWong against R's kmeans, from the same starts."""

import argparse
from pathlib import Path
from statistics import fmean

import numpy as np
from harness import describe_machine, neutral_sse, print_table, verdict
from instances import DATA_FOLDER, load_set
from tools import TOOLS, r_kmeans, timed

from rechw import kmeans

R_SETS = {"a3": 50, "s4": 15, "glass": 6, "liver": 20, "pendigit": 10, "uspsdata_20": 10}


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
    parser.add_argument("--starts", type=int, default=20, help="for each set")
    parser.add_argument("--data", type=Path, default=DATA_FOLDER)
    print(describe_machine(1))
    print_table(
        "HartiganWong against R's kmeans, from the same starts, on one thread",
        ["Set", "K", "Mean SSE against R's", "Lower / higher", "Time / R's"],
        r_rows(parser.parse_args()),
    )


if __name__ == "__main__":
    main()
