"""`kmeans_batch` against faiss's product quantiser, and against kmeans1d on rows of weights."""

import argparse
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import fmean, median

import faiss
import kmeans1d
import numpy as np
from harness import SETTLE_SECONDS, describe_machine, neutral_sse, print_table, verdict

import rechw

N_CODEBOOKS, N_BITS, N_LEVELS = 48, 8, 16
HELD_OUT_SHARE = 0.15
# Each is a way of starting and the clustering's parameters. The first is faiss's default.
FAISS_SETTINGS = {
    "defaults": (faiss.ProductQuantizer.Train_default, {}),
    "10 iterations": (faiss.ProductQuantizer.Train_default, {"niter": 10}),
    "10 iterations, all rows": (
        faiss.ProductQuantizer.Train_default,
        {"niter": 10, "max_points_per_centroid": 10**6},
    ),
    "10 iterations from a hypercube": (faiss.ProductQuantizer.Train_hypercube, {"niter": 10}),
}


def timed_runs(fit, n_runs):
    """What `fit(seed)` gave for each seed, and the median seconds."""
    outcomes, seconds = [], []
    for seed in range(n_runs):
        time.sleep(SETTLE_SECONDS)
        started = time.perf_counter()
        outcomes.append(fit(seed))
        seconds.append(time.perf_counter() - started)
    return outcomes, median(seconds)


def parts_of(vectors):
    return vectors.reshape(len(vectors), N_CODEBOOKS, -1).swapaxes(0, 1)


def faiss_codebooks(vectors, setting, seed):
    quantizer = faiss.ProductQuantizer(vectors.shape[1], N_CODEBOOKS, N_BITS)
    quantizer.train_type, parameters = setting
    for name, value in {**parameters, "seed": seed}.items():
        setattr(quantizer.cp, name, value)
    quantizer.train(vectors)
    return faiss.vector_to_array(quantizer.centroids).reshape(N_CODEBOOKS, 2**N_BITS, -1)


def codebook_rows(vectors, options):
    held_out, training = np.split(vectors, [int(HELD_OUT_SHARE * len(vectors))])

    def ours(seed, parts=slice(None)):
        X = parts_of(training)[parts]
        return rechw.kmeans_batch(X, 2**N_BITS, n_jobs=options.threads, random_state=seed).centers

    def race(fit, n_runs):
        runs, seconds = timed_runs(fit, n_runs)
        return seconds, fmean(sum(map(neutral_sse, parts_of(held_out), run)) for run in runs)

    ours(0, slice(2))
    own_seconds, own_error = race(ours, options.runs)
    yield "rechw, labels included", f"{own_seconds:.2f}", "", "", ""
    for name, setting in FAISS_SETTINGS.items():
        is_target = name == "defaults"
        seconds, error = race(
            lambda seed, setting=setting: faiss_codebooks(training, setting, seed),
            options.runs if is_target else 1,
        )
        target = verdict(seconds >= 3 * own_seconds and own_error <= error) if is_target else ""
        ratios = f"{seconds / own_seconds:.1f}", f"{error / own_error - 1:+.2%}"
        yield f"faiss, {name}", f"{seconds:.2f}", *ratios, target


def level_rows(matrix, options):
    def ours(_):
        return rechw.kmeans_batch(matrix[:, :, None], N_LEVELS, n_jobs=options.threads).centers

    def levels(row):
        return np.array(kmeans1d.cluster(row, N_LEVELS).centroids)[:, None]

    def on_threads(_):
        with ThreadPoolExecutor(options.threads) as pool:
            return list(pool.map(levels, matrix.tolist()))

    def race(fit, n_runs):
        runs, seconds = timed_runs(fit, n_runs)
        return seconds, np.array(list(map(neutral_sse, matrix[:, :, None], runs[0])))

    ours(0)
    own_seconds, own_errors = race(ours, options.runs)
    yield "rechw", f"{own_seconds:.2f}", "", "", ""
    rivals = {"a loop": lambda _: list(map(levels, matrix)), "lists on threads": on_threads}
    for name, fit in rivals.items():
        seconds, errors = race(fit, 1)
        excess = (own_errors / errors).max() - 1
        target = verdict(seconds >= 5 * own_seconds and excess < 1e-9)
        ratios = f"{seconds / own_seconds:.1f}", f"{excess:+.0e}"
        yield f"kmeans1d, {name}", f"{seconds:.2f}", *ratios, target


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--vectors", type=Path, required=True, help="a folder with sentences.npy and weights.npy"
    )
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    faiss.omp_set_num_threads(options.threads)
    print(describe_machine(options.threads))
    print_table(
        f"{N_CODEBOOKS} codebooks of {2**N_BITS} on sentences",
        ["Tool", "Seconds", "Times rechw's", "Held-out error against rechw's", "3x, no more error"],
        codebook_rows(np.load(options.vectors / "sentences.npy"), options),
    )
    print_table(
        f"{N_LEVELS} levels for each row of weights",
        ["Tool", "Seconds", "Times rechw's", "rechw's most excess SSE in a row", "5x, exact"],
        level_rows(np.load(options.vectors / "weights.npy"), options),
    )


if __name__ == "__main__":
    main()
