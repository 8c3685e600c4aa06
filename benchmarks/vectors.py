"""Many clusters of real vectors: fits, index training and `predict`, against their rivals.

python benchmarks/vectors.py DIR
python benchmarks/vectors.py DIR --tables index --cases sift:4096 patches:1024

DIR holds each set as NAME.npy, float32 with its rows shuffled. The first 1,000 are the queries.
"""

import argparse
import time
import tracemalloc
from functools import cache
from pathlib import Path
from statistics import geometric_mean

import numpy as np
import sklearn.cluster
from harness import SETTLE_SECONDS, describe_machine, print_table
from superkmeans import SuperKMeans
from tools import TOOLS, timed

import rechw
from rechw.assign import Assigner
from rechw.workers import Workers, thread_count

CASES = [
    "sentences:1024",
    "sentences:4096",
    "tokens:2048",
    "sift:4096",
    "sift:16384",
    "patches:1024",
]
N_QUERIES, N_NEIGHBOURS, RECALL = 1000, 10, 0.9
# SuperKMeans is hierarchical by default on these sets. Its flat form is given all the rows.
RIVALS = {
    "flat": {"hierarchical": False, "sampling_fraction": 1.0, "max_points_per_cluster": 2**30},
    "hierarchical": {"hierarchical": True},
}


def settled(function, *arguments, **options):
    time.sleep(SETTLE_SECONDS)
    return timed(function, *arguments, **options)


class Case:
    def __init__(self, folder, text):
        name, k = text.split(":")
        vectors = np.load(folder / f"{name}.npy")
        self.name, self.k = f"{name}, {int(k):,}", int(k)
        self.queries, self.X = vectors[:N_QUERIES], vectors[N_QUERIES:]
        self.rival = cache(self._rival)

    def _rival(self, name):
        return settled(SuperKMeans(self.k, self.X.shape[1], **RIVALS[name]).train, self.X)

    def nearest(self, centers):
        with Workers() as workers:
            return Assigner(centers).nearest(self.X, workers)

    def sse(self, centers):
        return self.nearest(centers)[1].sum()

    def scanned(self, centers):
        """The mean number of rows that an index scans to reach the recall."""
        labels = self.nearest(centers)[0]
        scores = (self.X**2).sum(axis=1) - 2 * self.queries @ self.X.T
        neighbours = np.argpartition(scores, N_NEIGHBOURS)[:, :N_NEIGHBOURS]
        probes = np.argsort((centers**2).sum(axis=1) - 2 * self.queries @ centers.T)
        found_at = np.take_along_axis(np.argsort(probes), labels[neighbours], 1).ravel()
        recalls = np.cumsum(np.bincount(found_at, minlength=self.k)) / found_at.size
        rows = np.cumsum(np.bincount(labels, minlength=self.k)[probes].mean(axis=0))
        return np.interp(RECALL, np.r_[0, recalls], np.r_[0, rows])


def fit_table(cases):
    speedups = []
    for case in cases:
        result, seconds = settled(rechw.kmeans, case.X, case.k, effort="fast", random_state=0)
        flat_centers, flat_seconds = case.rival("flat")
        flat, (centers, their_seconds) = case.sse(flat_centers), case.rival("hierarchical")
        theirs = f"{their_seconds:.2f} s, {case.sse(centers) / flat - 1:+.1%}"
        speedups.append(flat_seconds / seconds)
        ours = f"{seconds:.2f} s, {result.inertia / flat - 1:+.1%}"
        yield case.name, theirs, f"{flat_seconds:.2f} s", ours, f"{speedups[-1]:.1f}"
    yield "Geometric mean", "", "", "", f"{geometric_mean(speedups):.1f}"


def index_table(cases):
    ratios = []
    for case in cases:
        centers, seconds = settled(rechw.train_ivf, case.X, case.k, random_state=0)
        flat, (theirs, their_seconds) = (
            case.scanned(case.rival("flat")[0]),
            case.rival("hierarchical"),
        )
        ratios.append(
            [case.scanned(theirs) / flat, case.scanned(centers) / flat, seconds / their_seconds]
        )
        yield case.name, f"{flat:,.0f}", *(f"{ratio:.2f}" for ratio in ratios[-1])
    yield (
        "Geometric mean",
        "",
        *(f"{geometric_mean(column):.2f}" for column in zip(*ratios, strict=True)),
    )


def default_table(cases):
    for case in cases:
        if case.k == 1024:
            result, seconds = settled(rechw.kmeans, case.X, case.k, random_state=0)
            centers, theirs = TOOLS["intelex"].fit(case.X, case.k, 0)
            gap = result.inertia / case.sse(centers) - 1
            yield case.name, f"{seconds:.2f}", f"{gap:+.1%}", f"{theirs / seconds:.1f}"


def predict_table(cases):
    for case in {case.name.split(",")[0]: case for case in cases}.values():
        for k in (256, 4096):
            start = case.X[-k:]
            theirs = sklearn.cluster.KMeans(k, init=start, max_iter=1).fit(case.X[: 10 * k])
            ours = rechw.KMeans(k)
            ours.cluster_centers_ = theirs.cluster_centers_
            ratios = []
            for n_rows in (1, 100, 1000, 50_000):
                best = []
                for model in (ours, theirs):
                    time.sleep(SETTLE_SECONDS)
                    best.append(min(timed(model.predict, case.X[:n_rows])[1] for _ in range(4)))
                ratios.append(f"{best[0] / best[1]:.2f}")
            yield case.name.split(",")[0], k, *ratios


def huge_table(cases):
    """A million rows: the narrowest set repeated, with noise."""
    X, k = np.resize(min(cases, key=lambda case: case.X.shape[1]).X, (10**6, 128)), 65_536
    X += np.random.default_rng(0).standard_normal(X.shape, np.float32) * X[:1000].std() / 10
    _, seconds = settled(rechw.train_ivf, X, k, random_state=0)
    _, theirs = settled(SuperKMeans(k, 128, hierarchical=True).train, X)
    tracemalloc.start()
    rechw.train_ivf(X, k, random_state=0)
    share = tracemalloc.get_traced_memory()[1] / X.nbytes
    tracemalloc.stop()
    yield f"{seconds:.1f}", f"{seconds / theirs:.2f}", f"{share:.2f}"


TABLES = {
    "fit": (
        fit_table,
        ["Set, K", "Hierarchical", "Flat", "`fast`", "Speed-up over flat"],
    ),
    "index": (
        index_table,
        [
            "Set, K",
            "Flat's rows",
            "Hierarchical's / that",
            "`train_ivf`'s / that",
            "Time / hierarchical's",
        ],
    ),
    "default": (default_table, ["Set, K", "Seconds", "SSE against intelex's", "Speed-up"]),
    "predict": (
        predict_table,
        ["Set", "K", "Time / scikit-learn's: 1 row", "100", "1,000", "50,000"],
    ),
    "huge": (huge_table, ["Seconds", "Time / hierarchical's", "Memory / the data's"]),
}


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--cases", nargs="+", default=CASES, metavar="NAME:K")
    parser.add_argument("--tables", nargs="+", default=TABLES, choices=TABLES)
    options = parser.parse_args()
    cases = [Case(options.folder, text) for text in options.cases]
    # Compiling is not what is measured.
    rechw.train_ivf(cases[0].X[:20_000], 512)
    rechw.kmeans(cases[0].X[:40_000], 512, effort="fast")
    rechw.kmeans(cases[0].X[:10_000], 512)
    print(describe_machine(thread_count(None)))
    for name in options.tables:
        table, header = TABLES[name]
        print_table(name, header, table(cases))


if __name__ == "__main__":
    main()
