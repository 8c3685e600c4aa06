"""Times every index, the certificate and the generators, beside scikit-learn where it has one.

`python benchmarks/indices.py` takes about a minute. scikit-learn's exact silhouette of 100,000
rows takes longer than that alone, so only `--full` runs it; otherwise 30,000 rows stand in.
"""

import argparse
import time
from functools import partial

import numpy as np
from harness import SETTLE_SECONDS, describe_machine, print_table
from scipy import sparse
from scipy.optimize import linear_sum_assignment
from sklearn import metrics as sk
from sklearn.datasets import make_blobs

from rechw import certify, metrics
from rechw.datasets import make_customers, make_grid
from rechw.workers import thread_count

HEADER = ["Task", "Rows", "rechw (ms)", "scikit-learn (ms)", "Speed-up"]


def seconds(task):
    """The best of up to 20 calls within about 0.3 s."""
    time.sleep(SETTLE_SECONDS)
    times = []
    while sum(times) < 0.3 and len(times) < 20:
        start = time.perf_counter()
        task()
        times.append(time.perf_counter() - start)
    return min(times)


def row(name, n_rows, ours, theirs=None):
    mine = seconds(ours)
    cells = [name, f"{n_rows:,}", f"{1000 * mine:,.2f}"]
    if theirs is None:
        return [*cells, "", ""]
    rival = seconds(theirs)
    return [*cells, f"{1000 * rival:,.2f}", f"{rival / mine:.1f}x"]


def matched_accuracy(truth, labels):
    table = sk.cluster.contingency_matrix(truth, labels)
    return table[linear_sum_assignment(table, maximize=True)].sum() / len(truth)


def index_tasks(n_rows):
    """Each task's name, our call and, if there is one, scikit-learn's. D is 2 and K is 25."""
    X, truth, centers = make_blobs(n_rows, centers=25, random_state=0, return_centers=True)
    labels = sk.pairwise_distances_argmin(X, centers)
    for arguments, pairs in (
        (
            (X, labels),
            [
                (metrics.sse,),
                (metrics.distortion,),
                (metrics.calinski_harabasz, sk.calinski_harabasz_score),
                (metrics.is_hartigan_optimum,),
                (certify,),
            ],
        ),
        (
            (truth, labels),
            [
                (metrics.generalized_centroid_index,),
                (metrics.accuracy, matched_accuracy),
                (metrics.purity_accuracy,),
                (metrics.nmi, sk.normalized_mutual_info_score),
                (metrics.ari, sk.adjusted_rand_score),
                (metrics.f_score, sk.pair_confusion_matrix),
                (metrics.bad_cluster_percent,),
            ],
        ),
        ((centers, centers + 0.1), [(metrics.centroid_index,)]),
        ((np.arange(1.0, n_rows + 1).reshape(-1, 5),), [(metrics.relative_sse,)]),
    ):
        for pair in pairs:
            yield pair[0].__name__, *(partial(function, *arguments) for function in pair)
    sampled = (metrics.silhouette, sk.silhouette_score)
    yield "silhouette of 2,000", *(partial(f, X, labels, sample_size=2000) for f in sampled)
    yield "make_grid", partial(make_grid, 5, n_rows // 25), partial(make_blobs, n_rows, centers=25)
    yield "make_customers", partial(make_customers, n_rows)


def silhouette_rows(shapes):
    for n_rows, n_columns, k, density in shapes:
        X, labels = make_blobs(n_rows, n_columns, centers=k, cluster_std=3, random_state=0)
        if density < 1:
            X = sparse.csr_array(X * (np.random.default_rng(0).random(X.shape) < density))
        metrics.silhouette(X[:300], labels[:300])
        name = f"D = {n_columns:,}, K = {k}" + (", sparse" if density < 1 else "")
        pair = (metrics.silhouette, sk.silhouette_score)
        yield row(name, n_rows, *(partial(function, X, labels) for function in pair))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--full", action="store_true", help="exact silhouettes of 100,000 rows")
    parser.add_argument("--tiny", action="store_true", help="only check that it runs")
    options = parser.parse_args()
    print(describe_machine(thread_count(None)))
    for _, ours, *_ in index_tasks(100):
        ours()  # Compiling and importing are not what is measured.
    sizes = [100] if options.tiny else [1000, 100_000]
    rows = (row(name, n, *calls) for n in sizes for name, *calls in index_tasks(n))
    print_table("Indices, certificate and generators", HEADER, rows)

    tall = 100_000 if options.full else 30_000
    # K = 2 is the worst case, since no cluster can be ruled out.
    shapes = [(1000, 2, 25, 1), (tall, 2, 25, 1), (tall, 2, 2, 1), (10_000, 16, 2, 1)]
    shapes += [(10_000, 64, 10, 1), (7000, 784, 10, 1), (400, 4096, 40, 1), (4000, 5000, 10, 0.01)]
    if options.tiny:
        shapes = [(100, *shape[1:]) for shape in shapes[-2:]]
    print_table("Exact silhouette", HEADER, silhouette_rows(shapes))


if __name__ == "__main__":
    main()
