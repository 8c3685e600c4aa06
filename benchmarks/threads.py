"""Large fits on more and more threads, beside one scikit-learn run on all of them."""

import argparse

import instances
import numpy as np
from harness import describe_machine, print_table
from tools import TOOLS, timed

from rechw import kmeans
from rechw.workers import thread_count


def _blobs(*shape, dtype=np.float64):
    return instances.blobs(np.random.default_rng(0), *shape).astype(dtype)


# The data, K, and the options of the fit.
CASES = {
    "Patches, `fast`": (lambda: instances.patches(200_000), 1000, {"effort": "fast"}),
    "Patches": (lambda: instances.patches(200_000), 1000, {}),
    "Wide patches": (lambda: instances.patches(50_000, 16, 16), 100, {}),
    "Pixels": (instances.pixels, 64, {}),
    "Narrow blobs": (lambda: _blobs(1_000_000, 8, 30, 2), 20, {}),
    "Wide blobs": (lambda: _blobs(300_000, 128, 40, 6, dtype=np.float32), 10, {}),
    "Noise": (lambda: np.random.default_rng(0).normal(size=(1_000_000, 8)), 20, {}),
    "Small blobs, `high`": (lambda: _blobs(20_000, 16, 60, 2), 26, {"effort": "high"}),
    "Flat blobs, `rec-hw`": (lambda: _blobs(100_000, 2, 100, 0.1), 100, {"method": "rec-hw"}),
}


def rows(counts):
    for name, (load, k, options) in CASES.items():
        X = load()
        kmeans(X, k, random_state=0, **options)  # Compiling is not what is measured.
        fits = [timed(kmeans, X, k, n_jobs=n, random_state=0, **options) for n in counts]
        assert len({fit.inertia for fit, _ in fits}) == 1
        first, *others = (seconds for _, seconds in fits)
        rival = "" if options else f"{others[-1] / TOOLS['sklearn'].fit(X, k, 0)[1]:.2f}"
        chain = f"1/{1 / fits[0][0].longest_chain:.1f}"
        shape = f"{len(X):,} × {X.shape[1]}, {k:,}"
        yield (
            name,
            shape,
            f"{first:.2f}",
            *(f"{first / other:.1f}" for other in others),
            chain,
            rival,
        )


def main():
    most = thread_count(None)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", nargs="+", type=int, default=[2, most], help="besides one")
    counts = sorted(set(parser.parse_args().threads))
    print_table(
        f"Speed-up over one thread ({describe_machine(most)})",
        [
            "Data",
            "N × D, K",
            "1 thread, s",
            *map(str, counts),
            "Longest chain",
            "Time / scikit-learn's",
        ],
        rows([1, *counts]),
    )


if __name__ == "__main__":
    main()
