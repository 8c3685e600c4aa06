"""A start whose borders run along the axes, as the best ones often do among yes/no columns."""

import numpy as np

from rechw._tune import T
from rechw.kernels.trees import LEAF, Tree, split_leaves
from rechw.points.base import Points
from rechw.result import Array

# The columns that each leaf tries.
_N_CANDIDATES = 8
# The gains are varied by about this share, so that trees differ.
_JITTER = 0.05


def tree_labels(points: Points, k: int, rng: np.random.Generator) -> Array:
    """The leaves of a greedy tree of splits on single columns: k, or fewer if the rows run out."""
    n_columns, n_tried = points.n_columns, min(T("nc", _N_CANDIDATES), points.n_columns)
    tree = Tree(
        order=np.arange(points.n_rows),
        leaves=np.zeros(k, LEAF),
        moments=np.empty((2, n_columns)),
        columns=np.empty(n_tried, np.int64),
        sums=np.empty((n_tried, n_columns)),
        masses=np.empty(n_tried),
    )
    tree.leaves["stop"][0] = points.n_rows
    factors = np.exp(rng.normal(0, T("jit", _JITTER), (k - 1, n_tried)))
    leaves = tree.leaves[: split_leaves(points.kernel_rows, points.weights, tree, 1, factors)]
    leaves = np.sort(leaves, order="start")
    labels = np.empty(points.n_rows, np.int32)
    labels[tree.order] = np.arange(len(leaves)).repeat(leaves["stop"] - leaves["start"])
    return labels
