"""Race rechw against dask-ml on two worker processes, and check the cost model in docs/dask.md.

Usage: python benchmarks/distributed_race.py [--rows N]
"""

import argparse
import time
import warnings

import dask.array as da
import numpy as np
from distributed import get_task_stream, wait
from sklearn.datasets import load_sample_image

from rechw import KMeans, distributed
from rechw.distributed.blocks import FAN_IN, Place
from rechw.distributed.budgets import Border, quota, summary_size
from rechw.workers import row_blocks

N_BLOCKS = 8


def patches(n_rows, side):
    """Square patches of a photograph, in the order in which they lie in it."""
    image = load_sample_image("china.jpg")
    windows = np.lib.stride_tricks.sliding_window_view(image, (side, side, 3))[:, :, 0]
    places = np.linspace(0, windows.shape[0] * windows.shape[1] - 1, n_rows).astype(int)
    return windows[divmod(places, windows.shape[1])].reshape(n_rows, -1) / 255


def heavy_tails(n_rows):
    rng = np.random.default_rng(0)
    centers = rng.normal(scale=10, size=(40, 10))
    return centers[rng.integers(40, size=n_rows)] + rng.standard_t(3, (n_rows, 10))


def neutral_sse(X, centers):
    def sse(block):
        return np.min([np.square(block - center).sum(axis=1) for center in centers], axis=0).sum()

    return sum(sse(X[rows]) for rows in row_blocks(len(X), 4096))


def timed(model, X):
    start = time.perf_counter()
    model.fit(X)
    return time.perf_counter() - start


def bytes_sent(client):
    return sum(client.run(lambda dask_worker: dask_worker.transfer_outgoing_bytes_total).values())


def modelled_bytes(n_rows, n_columns, k, n_iter):
    """The most that a fit moves: the output of every node of the tree, in every pass."""
    size, counts = summary_size(k, n_columns, "normal"), [N_BLOCKS]
    while counts[-1] > 1:
        counts.append(-(-counts[-1] // FAN_IN))

    def rows_sent(size):
        return sum(count * quota(size, Place(0, 0, 1 / count)) for count in counts)

    border = Border.of(size, n_rows, n_columns)
    border_rows = sum(rows_sent(border.at(number)) for number in range(1, n_iter + 1))
    other_rows = 2 * rows_sent(size) + n_iter * sum(counts) * k
    return border_rows * (8 * n_columns + 20) + other_rows * (8 * n_columns + 8)


def race(client, name, X, k, rival_class):
    lazy = da.from_array(X, (-(-len(X) // N_BLOCKS), -1)).persist()
    wait(lazy)
    ours = KMeans(k, random_state=0)
    before = bytes_sent(client)
    with get_task_stream(client) as stream:
        seconds = timed(ours, lazy)
    moved = bytes_sent(client) - before
    n_passes = sum("visit" in str(task["key"]) for task in stream.data) / N_BLOCKS
    versus = ["missing"] * 2
    if rival_class:
        rival = rival_class(k, random_state=0)
        time_ratio = seconds / timed(rival, lazy)
        sse_ratio = neutral_sse(X, ours.cluster_centers_) / neutral_sse(X, rival.cluster_centers_)
        versus = [f"{sse_ratio:.4f}", f"{time_ratio:.3f}"]
    bound = modelled_bytes(*X.shape, k, ours.n_iter_)
    cells = [name, f"{len(X):,} x {X.shape[1]}", k, *versus, f"{n_passes:g} ({1 + ours.n_iter_})"]
    return [*cells, f"{moved / bound:.2f}", f"{moved / X.nbytes:.3f}"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=250_000)
    n_rows = parser.parse_args().rows
    warnings.filterwarnings("ignore", "Sending large graph")  # Loading the data, once.
    try:
        from dask_ml.cluster import KMeans as rival_class
    except ImportError:
        rival_class = None
    cases = [
        ("pixels", patches(n_rows, 1), 16),
        ("4 x 4 patches", patches(n_rows // 2, 4), 10),
        ("heavy tails", heavy_tails(n_rows), 40),
    ]
    print("| Data | Shape | K | SSE / dask-ml | Time / dask-ml | Passes (model) ", end="")
    print("| Bytes moved / model's bound | Bytes moved / data |\n" + "|---" * 8 + "|")
    with distributed.cluster(n_workers=2) as client:
        # Neither side pays for importing or compiling on the workers.
        for _, X, k in cases:
            KMeans(k, random_state=0, max_iter=1).fit(da.from_array(X, (len(X) // 4, -1)))
        if rival_class:
            rival_class(2, random_state=0, max_iter=2).fit(da.from_array(X[:400], (100, -1)))
        for case in cases:
            print("|", " | ".join(map(str, race(client, *case, rival_class))), "|", flush=True)


if __name__ == "__main__":
    main()
