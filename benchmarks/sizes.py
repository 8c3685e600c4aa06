"""Size limits: quality and speed against published values, a rival, free fits and exact answers.

python benchmarks/sizes.py --quick
python benchmarks/sizes.py rival --rival-python /path/to/a/venv/bin/python

The rival is k-means-constrained, which pins its own libraries and so gets its own interpreter.
"""

import argparse
import csv
import json
import subprocess
import sys
import time
import tracemalloc
from pathlib import Path
from statistics import geometric_mean

import numpy as np
from harness import describe_machine, print_table, verdict
from instances import DATA_FOLDER, blobs, load_set, race_instances
from scipy import sparse
from scipy.optimize import linprog
from scipy.spatial.distance import cdist

import rechw

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
import naive

# The score is the SSE of its labels about their means.
RIVAL = """
import json, sys, time
import numpy as np
from k_means_constrained import KMeansConstrained
X, (k, least, most) = np.load(sys.argv[1])["X"].astype(float), map(int, sys.argv[2:5])
clock = getattr(time, sys.argv[5])
began = clock()
labels = KMeansConstrained(k, size_min=least, size_max=most, random_state=0).fit_predict(X)
seconds = clock() - began
sse = sum(X[labels == j].var(0).sum() * (labels == j).sum() for j in range(k))
print(json.dumps([sse, seconds]))
"""


def timed(options, X, k, **arguments):
    """A fit and its seconds. A first fit of fewer rows loads the kernels."""
    n_rows = min(len(X), max(3000, 4 * k))
    some = np.linspace(0, len(X) - 1, n_rows).astype(int)
    weights = np.arange(n_rows) % 3 + 1.0 if "sample_weight" in arguments else None
    rechw.kmeans(X[some], min(k, 20), balance=0.1, sample_weight=weights, random_state=1)
    clock = getattr(time, options.clock)
    began = clock()
    result = rechw.kmeans(X, k, random_state=0, n_jobs=options.threads, **arguments)
    return result, clock() - began


def balanced(options):
    folder, ratios, n_reached = options.data / "balanced", [], []

    def line(case):
        X, best = load_set(folder, case["name"]), float(case["best_known"])
        result, seconds = timed(options, X, int(case["k"]), balance=0, effort="high")
        assert np.ptp(result.sizes) <= 1
        rounded = float(f"{result.inertia:.3g}")
        ratios.append(seconds / float(case["published_seconds"]))
        n_reached.append(rounded <= best)
        outcome = "beaten" if rounded < best else verdict(rounded == best)
        return case["name"], f"{best:.3g}", f"{result.inertia:.5g}", outcome, f"{seconds:.2f}"

    with (folder / "best_known.csv").open() as file:
        header = "Set", "Best known", "`high`", "", "Seconds"
        print_table("Equal sizes", header, map(line, csv.DictReader(file)))
    ratio = geometric_mean(ratios)
    print(f"\n{sum(n_reached)} of {len(ratios)} reached: {verdict(all(n_reached))}")
    print(f"{ratio:.3f} of the published times: {verdict(ratio <= 0.1)}")


def rival(options):
    def lines():
        for case in race_instances(options.data):
            if options.sets and case.name not in options.sets:
                continue
            if not 5000 <= len(X := case.load()) <= 20000:
                continue
            n, k = len(X), case.k
            ranges = {"equal": (n // k, -(-n // k)), "loose": (n // (2 * k), 3 * n // (2 * k))}
            for name, (least, most) in ranges.items():
                ours, seconds = timed(options, X, k, min_size=least, max_size=most)
                arguments = options.data / f"{case.name}.npz", k, least, most, options.clock
                command = [options.rival_python, "-c", RIVAL, *map(str, arguments)]
                run = subprocess.run(command, capture_output=True, text=True, check=False)
                if run.returncode:
                    failure = run.stderr.strip().splitlines()[-1]
                    yield case.name, name, f"{ours.inertia:.6g}", failure, f"{seconds:.3f}", "", ""
                    continue
                sse, theirs = json.loads(run.stdout)
                is_met = ours.inertia <= sse * 1.0001 and theirs >= 100 * seconds
                costs = f"{ours.inertia:.6g}", f"{sse:.6g} ({sse / ours.inertia - 1:+.2%})"
                times = f"{seconds:.3f}", f"{theirs:.1f} ({theirs / seconds:.0f}x)"
                yield case.name, name, *costs, *times, verdict(is_met)

    header = "Set", "Limits", "SSE", "Theirs", "Seconds", "Theirs", ""
    print_table("Against k-means-constrained", header, lines())


def peak_megabytes(X, k, limits):
    tracemalloc.start()
    rechw.kmeans(X, k, random_state=0, **limits)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def large(options):
    rng, n_wide = np.random.default_rng(0), 200_000 if options.quick else 1_000_000
    cases = {
        "birch3, 100,000 x 2": (lambda: load_set(options.data, "birch3"), 1000),
        f"blobs, {n_wide:,} x 150": (lambda: blobs(rng, n_wide, 150, 50).astype(np.float32), 50),
    }

    def lines():
        for name, (load, k) in cases.items():
            X = load()
            _, plain = min((timed(options, X, k) for _ in range(2)), key=lambda fit: fit[1])
            demands = rng.integers(1, 100, len(X))
            for about, limits in {
                "balance=0": {"balance": 0},
                "balance=0.3": {"balance": 0.3},
                "balance=0.05, weighted": {"balance": 0.05, "sample_weight": demands},
            }.items():
                _, seconds = timed(options, X, k, **limits)
                peak = "" if options.quick else f"{peak_megabytes(X, k, limits):.0f}"
                times = f"{plain:.2f}", f"{seconds:.2f} ({seconds / plain:.1f}x)"
                yield name, k, about, *times, verdict(seconds <= 5 * plain), peak

    header = "Data", "K", "Limits", "Seconds without", "With", "", "Peak MB"
    print_table("Large data", header, lines())


def split_rows_cost(X, weights, centers, capacity):
    """The least cost at these centres, if a row may be split among them."""
    n, k = len(X), len(centers)
    costs = cdist(X, centers, "sqeuclidean")
    by_row = sparse.kron(sparse.eye(n), np.ones((1, k)))
    by_cluster = sparse.kron(np.ones((1, n)), sparse.eye(k))
    scale = costs.min(axis=1).mean()
    return scale * linprog((costs / scale).ravel(), by_cluster, [capacity] * k, by_row, weights).fun


def capacitated(options):
    def line(path):
        with np.load(path) as case:
            X, weights = case["X"].astype(float), case["weights"].astype(float)
            k, capacity = int(case["k"]), float(case["capacity"])
        result, seconds = timed(options, X, k, sample_weight=weights, max_size=capacity)
        fullest, gap = np.bincount(result.labels, weights).max(), None
        if len(X) >= 100 * k and not (options.quick and len(X) > 5000):
            gap = result.inertia / split_rows_cost(X, weights, result.centers, capacity) - 1
        is_met = fullest <= capacity and (gap or 0) <= 0.005
        shown = "" if gap is None else f"{gap:.3%}"
        return (
            path.stem,
            k,
            f"{fullest:g} of {capacity:g}",
            shown,
            f"{seconds:.2f}",
            verdict(is_met),
        )

    header = "Set", "K", "Fullest", "Above the linear program", "Seconds", ""
    print_table("Capacities", header, map(line, sorted(options.data.glob("capacitated/*.npz"))))


def tiny(options):
    outcomes = []
    for seed in range(40 if options.quick else 400):
        X, weights, k, least, most, metric = naive.tiny_limited_case(seed)
        lowest = naive.lowest_cost_within(X, weights, least, most, metric)
        limits = {"min_size": least, "max_size": most, "sample_weight": weights, "metric": metric}
        try:
            found = rechw.kmeans(X, k, effort="high", random_state=seed, **limits).inertia
        except rechw.InputError:
            found = np.inf
        outcomes.append(bool(np.isclose(found, lowest, rtol=1e-7)))
    print(f"\n{sum(outcomes)} of {len(outcomes)} tiny cases equal exhaustive search:", end=" ")
    print(verdict(all(outcomes)))


PARTS = {part.__name__: part for part in (balanced, rival, large, capacitated, tiny)}


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}")
    parser.add_argument("--quick", action="store_true", help="a selection, in under 3 minutes")
    parser.add_argument("--data", type=Path, default=DATA_FOLDER)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rival-python", default=sys.executable)
    parser.add_argument("--sets", nargs="+", help="race the rival on just these")
    parser.add_argument("--clock", choices=["perf_counter", "process_time"], default="perf_counter")
    options = parser.parse_args()
    options.sets = options.sets or (["s4"] if options.quick else None)
    print(describe_machine(options.threads))
    for name in options.parts or PARTS:
        PARTS[name](options)


if __name__ == "__main__":
    main()
