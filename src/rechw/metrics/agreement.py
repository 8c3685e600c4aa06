"""How well a clustering agrees with the true one. The truth is always the first argument."""

from typing import Any, NamedTuple

import numpy as np

from rechw.errors import InputError
from rechw.forks import delaying_forks
from rechw.metrics.labelled_rows import as_centers
from rechw.metrics.labels import as_labels
from rechw.result import Array
from rechw.workers import Workers


class _Table(NamedTuple):
    """The non-zero cells of a contingency table. A dense table would be too large at large K."""

    true: Array
    found: Array
    counts: Array
    true_sizes: Array
    found_sizes: Array


def _codes(truth: Any, labels: Any) -> tuple[Array, Array]:
    true = as_labels(truth, name="truth").codes
    return true, as_labels(labels, len(true)).codes


def _table(truth: Any, labels: Any) -> _Table:
    true, found = _codes(truth, labels)
    width = np.int64(found.max()) + 1
    cells, counts = np.unique(true * width + found, return_counts=True)
    return _Table(cells // width, cells % width, counts, np.bincount(true), np.bincount(found))


def _best_cells(groups: Array, scores: Array) -> Array:
    """For each value of `groups`, the index of its highest score. Ties go to the first."""
    order = np.lexsort((-scores, groups))
    return order[np.flatnonzero(np.diff(groups[order], prepend=-1))]


def centroid_index(true_centers: Any, centers: Any) -> int:
    """CI: how many clusters are misplaced. 0 means that the structure is right.

    Each centre is mapped to its nearest in the other set; CI is the number of centres that none
    maps to, in the worse direction.
    """
    true = as_centers(true_centers, "true_centers")
    found = as_centers(centers, "centers", true.shape[1])
    with Workers() as workers:
        return max(_orphans(true, found, workers), _orphans(found, true, workers))


def _orphans(sources: Array, targets: Array, workers: Workers) -> int:
    """How many targets no source maps to. Equal targets share the sources that map to them."""
    with delaying_forks():
        from rechw.assign import Assigner

    hits = np.bincount(Assigner(targets).labels(sources, workers), minlength=len(targets))
    if hits.all():
        return 0
    twins = Assigner(targets).labels(targets[hits == 0], workers)
    spare = (hits - 1).clip(0)
    return int((np.bincount(twins, minlength=len(targets)) - spare).clip(0).sum())


def generalized_centroid_index(truth: Any, labels: Any) -> int:
    """GCI: the centroid index between partitions, mapping by the largest Jaccard similarity."""
    true, found, counts, true_sizes, found_sizes = _table(truth, labels)
    similarity = counts / (true_sizes[true] + found_sizes[found] - counts)
    return max(
        len(found_sizes) - len(np.unique(found[_best_cells(true, similarity)])),
        len(true_sizes) - len(np.unique(true[_best_cells(found, similarity)])),
    )


def accuracy(truth: Any, labels: Any) -> float:
    """The usual ACC: the share of rows that the best one-to-one matching of clusters gets right."""
    with delaying_forks():
        from scipy import sparse
        from scipy.sparse.csgraph import min_weight_full_bipartite_matching

    table = _table(truth, labels)
    # The solver must match every cluster, so each gets a dummy partner worth 1. Adding 1 to the
    # real counts too makes that a constant, which is subtracted at the end.
    cells = table.true.astype(np.int32), table.found.astype(np.int32)
    worth = sparse.csr_array((table.counts + 1.0, cells))
    worth = worth if worth.shape[0] <= worth.shape[1] else worth.T
    worth = sparse.hstack([worth, sparse.eye_array(worth.shape[0])], format="csr")
    rows, partners = min_weight_full_bipartite_matching(worth, maximize=True)
    return float((worth[rows, partners] - 1).sum() / table.counts.sum())


def purity_accuracy(truth: Any, labels: Any) -> float:
    """The Rec-HW paper's ACC: the lower of purity and inverse purity. Never below `accuracy`."""
    true, found, counts, *_ = _table(truth, labels)
    return float(min(counts[_best_cells(by, counts)].sum() for by in (true, found)) / counts.sum())


def f_score(truth: Any, labels: Any) -> float:
    """2TP / (2TP + FP + FN) over pairs of rows, a pair being positive if it shares a cluster."""
    _, _, *sizes = _table(truth, labels)
    both, in_truth, in_labels = (int(size @ (size - 1)) for size in sizes)
    return 2 * both / (in_truth + in_labels) if in_truth + in_labels else 1.0


def nmi(truth: Any, labels: Any) -> float:
    """Mutual information, divided by the arithmetic mean of the two entropies."""
    with delaying_forks():
        from sklearn.metrics import normalized_mutual_info_score

    return float(normalized_mutual_info_score(*_codes(truth, labels)))


def ari(truth: Any, labels: Any) -> float:
    """The adjusted Rand index: 1 for equal partitions and about 0 for unrelated ones."""
    with delaying_forks():
        from sklearn.metrics import adjusted_rand_score

    return float(adjusted_rand_score(*_codes(truth, labels)))


def bad_cluster_percent(truth: Any, labels: Any, *, noise: Any = None) -> float:
    """BC%: the percentage of true clusters that are not recovered exactly.

    Rows whose true label is `noise` are ignored; `datasets.make_grid` gives those -1.
    """
    true_codes, names = as_labels(truth, name="truth")
    regular = np.array([name != noise for name in names.tolist()])[true_codes]
    if not regular.any():
        raise InputError(f"every true label is the noise label {noise!r}")
    found_codes = as_labels(labels, len(true_codes)).codes
    true, found, counts, true_sizes, found_sizes = _table(true_codes[regular], found_codes[regular])
    n_exact = np.count_nonzero((counts == true_sizes[true]) & (counts == found_sizes[found]))
    return float(100 * (len(true_sizes) - n_exact) / len(true_sizes))
