"""One pass of `partial_fit`, against scikit-learn's `MiniBatchKMeans` on the same batches.

Each SSE is over all rows, against that of `rechw.KMeans` on all rows at once. The times include
reading the centres at the end or, with --predict, a `predict` after each batch.

python benchmarks/streaming.py [--vectors FOLDER]
"""

import argparse
import time
from pathlib import Path

import numpy as np
import sklearn.cluster
from instances import KINDS

import rechw

DRAWN = [
    ("uniform", 1_000_000, 2, 100),
    ("lognormal", 500_000, 8, 20),
    ("student", 500_000, 16, 50),
    ("stretched", 1_000_000, 32, 100),
    ("binary_groups", 300_000, 64, 8),
    ("uniform", 200_000, 128, 256),
]


def cases(seed, vectors):
    for number, (kind, n_rows, n_columns, k) in enumerate(DRAWN):
        X = KINDS[kind](np.random.default_rng([seed, number]), n_rows, n_columns)
        yield f"{kind} {n_rows:,} x {n_columns}", X.astype(np.float32), k
    for name, k in [("sentences", 64), ("sift", 256)] if vectors else []:
        yield name, np.load(vectors / f"{name}.npy").astype(np.float32), k


def one_pass(model, X, batch_rows, predicts):
    """The seconds, and the centres."""
    began = time.perf_counter()
    for start in range(0, len(X), batch_rows):
        model.partial_fit(X[start : start + batch_rows])
        if predicts:
            model.predict(X[start : start + batch_rows])
    centers = model.cluster_centers_
    return time.perf_counter() - began, centers


def sse(X, centers):
    model = rechw.KMeans(len(centers))
    model.cluster_centers_ = centers
    return -model.score(X)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--vectors", type=Path, help="a folder with sentences.npy and sift.npy")
    parser.add_argument("--batch", type=int, default=1024, help="rows in a batch")
    parser.add_argument("--predict", action="store_true")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    print("| Data | K | Order | rechw's SSE | scikit-learn's | rechw's time against its |")
    print("|---|--:|---|--:|--:|--:|")
    for name, X, k in cases(options.seed, options.vectors):
        whole = rechw.KMeans(k, random_state=0).fit(X)
        one_pass(rechw.MiniBatchKMeans(k), X[:100_000], options.batch, options.predict)
        shuffled = np.random.default_rng(0).permutation(len(X))
        for order, rows in ("shuffled", shuffled), ("sorted", np.argsort(whole.labels_)):
            (ours, our_centers), (theirs, their_centers) = (
                one_pass(make(k, random_state=0), X[rows], options.batch, options.predict)
                for make in (rechw.MiniBatchKMeans, sklearn.cluster.MiniBatchKMeans)
            )
            gaps = (sse(X, each) / whole.inertia_ - 1 for each in (our_centers, their_centers))
            print(
                f"| {name} | {k} | {order} | {' | '.join(f'{gap:+.2%}' for gap in gaps)} "
                f"| {ours / theirs:.2f} ({ours:.2f} s) |",
                flush=True,
            )


if __name__ == "__main__":
    main()
