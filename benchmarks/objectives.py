"""Text, cosine and trimming, each against what its users would otherwise run.

python benchmarks/objectives.py --vectors DIR
"""

import argparse
import time
from pathlib import Path
from statistics import fmean

import numpy as np
import sklearn.cluster
from harness import SETTLE_SECONDS, describe_machine, print_table
from instances import DATA_FOLDER, short_texts, topic_texts
from scipy import sparse
from sklearn.metrics import normalized_mutual_info_score
from sklearn.preprocessing import normalize
from standings import FLOOR_SECONDS
from tools import timed

from rechw import kmeans
from rechw.metrics import centroid_index
from rechw.workers import thread_count

SEEDS = range(3)


def fits(X, k, seeds=SEEDS, **options):
    """Each seed's result, and the mean seconds."""
    kmeans(X[: 50 * k], k, random_state=0, **options)  # Compiling is not what is measured.
    time.sleep(SETTLE_SECONDS)
    runs = [timed(kmeans, X, k, random_state=seed, **options) for seed in seeds]
    return [result for result, _ in runs], max(FLOOR_SECONDS, np.median([t for _, t in runs]))


def spherical_lloyd(X, k, seed):
    """The sum of 1 - cos that k-means++ and spherical Lloyd end with, for sparse unit rows."""
    centers, labels = sklearn.cluster.kmeans_plusplus(X, k, random_state=seed)[0], None
    for _ in range(100):
        cosines = X @ normalize(centers).T
        labels, before = cosines.argmax(axis=1), labels
        if np.array_equal(labels, before):
            break
        members = np.ones(len(labels)), (labels, np.arange(len(labels)))
        centers = (sparse.csr_array(members, (k, len(labels))) @ X).toarray()
    return len(labels) - cosines.max(axis=1).sum()


def text_rows(folder):
    texts = [(name, X.tocsr().sorted_indices(), y) for name, X, y in topic_texts(folder)]
    texts += [(f"{name}, 6 words", short_texts(X, 6), y) for name, X, y in texts[::2]]
    for name, X, topics in texts:
        k = len(set(topics))
        runs = [timed(sklearn.cluster.KMeans(k, random_state=seed).fit, X) for seed in range(10)]
        clock = max(FLOOR_SECONDS, fmean(seconds for _, seconds in runs))
        rivals = {
            "euclidean": min(model.inertia_ for model, _ in runs),
            "cosine": min(spherical_lloyd(X, k, seed) for seed in range(10)),
        }
        row = [name, f"{X.shape[0]:,} × {X.shape[1]:,}, {k}"]
        for metric, rival in rivals.items():
            results, seconds = fits(X, k, metric=metric)
            nmi = fmean(normalized_mutual_info_score(topics, each.labels) for each in results)
            gap = max(each.inertia for each in results) / rival - 1
            row += [f"{gap:+.2%}", f"{seconds / clock:.2f}", f"{nmi:.2f}"]
        yield row


def embedding_rows(folder):
    import faiss

    for name in ("sentences", "tokens"):
        X = np.load(folder / f"{name}.npy")[:50_000]
        units = normalize(X)
        for k in (20, 200):
            rival = faiss.Kmeans(X.shape[1], k, spherical=True, max_points_per_centroid=len(X))
            rival.train(units)
            theirs = np.sum(1 - (units @ rival.centroids.T).max(axis=1), dtype=np.float64)
            (results, seconds), (_, plain) = fits(X, k, metric="cosine"), fits(X, k)
            gap = max(each.inertia for each in results) / theirs - 1
            yield name, k, f"{gap:+.2%}", f"{seconds / plain:.2f}"


def trimming_rows(folder):
    for name in ("a3", "birch1"):
        with np.load(folder / f"{name}.npz") as arrays:
            X, centers = arrays["X"].astype(np.float64), arrays["centers"]
        low, high, rng = X.min(axis=0), X.max(axis=0), np.random.default_rng(0)
        noise = rng.uniform(6 * low - 5 * high, 6 * high - 5 * low, (len(X) // 19, 2))
        X, k = np.vstack([X, noise]), len(centers)
        (results, seconds), (_, plain) = fits(X, k, range(20), trim=0.05), fits(X, k)
        n_right = sum(centroid_index(each.centers, centers) == 0 for each in results)
        yield name, f"{n_right} of {len(results)}", f"{seconds / plain:.2f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=DATA_FOLDER, help="has text/, a3 and birch1")
    parser.add_argument("--vectors", type=Path, help="has sentences.npy and tokens.npy")
    options = parser.parse_args()
    print(describe_machine(thread_count(None)))
    each_metric = ["worst seed against the best of ten runs", "time / scikit-learn's", "NMI"]
    header = [f"{metric}: {what}" for metric in ("SSE", "Cosine") for what in each_metric]
    print_table("Text", ["Set", "N × D, K", *header], text_rows(options.data))
    if options.vectors:
        header = ["Set", "K", "Worst seed against faiss", "Time / the Euclidean fit's"]
        print_table("Embeddings by cosine", header, embedding_rows(options.vectors))
    header = ["Set", "Seeds with every true centre", "Time / the plain fit's"]
    print_table("5% far noise, trimmed", header, trimming_rows(options.data))


if __name__ == "__main__":
    main()
