"""`choose_k`, scoring included, against a separate default fit for each K of the same range.

Run as `python benchmarks/choosing.py`. The target is a speed-up of at least 2.
"""

import argparse
import time

import numpy as np
from harness import describe_machine, print_table, verdict

from rechw import choose_k, kmeans
from rechw.workers import thread_count

# Rows, columns, true groups (1 is a single cloud), and max_k (None is the default range).
CASES = [
    (1_000, 5, 4, 10),
    (1_000, 5, 4, None),
    (5_000, 2, 15, 30),
    (7_500, 2, 50, None),
    (5_000, 10, 1, 20),
    (5_000, 64, 10, 30),
    (200_000, 8, 12, 20),
]


def groups(n_rows, n_columns, k):
    """Unit Gaussians at random points of a lattice of step 6."""
    rng = np.random.default_rng(0)
    side = max(2, int(np.ceil((2 * k) ** (1 / n_columns))))
    sites = np.unique(rng.integers(side, size=(20 * k, n_columns)), axis=0)
    centers = 6.0 * rng.permutation(sites)[:k]
    return centers[rng.integers(k, size=n_rows)] + rng.normal(size=(n_rows, n_columns))


def measure(n_rows, n_columns, k, max_k):
    X = groups(n_rows, n_columns, k)
    choose_k(X, 3, random_state=0)  # Loads the kernels that this shape needs.
    kmeans(X, 3, random_state=0)
    start = time.perf_counter()
    choice = choose_k(X, max_k, random_state=0)
    middle = time.perf_counter()
    separate = [kmeans(X, each, random_state=0).inertia for each in choice.ks]
    speedup = (time.perf_counter() - middle) / (middle - start)
    gaps = choice.sse / separate - 1
    return (
        f"{n_rows:,} x {n_columns}",
        f"1 to {choice.ks[-1]}",
        k,
        choice.k or "no clear K",
        f"{gaps.mean():.1%}",
        f"{gaps.max():.1%}",
        f"{speedup:.1f}x",
        verdict(speedup >= 2),
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tiny", action="store_true", help="only check that the script runs")
    cases = [(200, 2, 3, 5)] if parser.parse_args().tiny else CASES
    print(describe_machine(thread_count(None)))
    print_table(
        "One sweep against separate fits",
        ["Data", "K", "Groups", "Answer", "Mean SSE gap", "Worst SSE gap", "Speed-up", "Target"],
        (measure(*case) for case in cases),
    )
