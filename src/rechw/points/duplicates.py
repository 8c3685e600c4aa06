"""Equal rows, which one weighted row can stand for."""

import math

import numpy as np

from rechw.kernels.grouping import group_equal_rows
from rechw.points.sparse import csr_arrays
from rechw.result import Array
from rechw.validation import Matrix, is_sparse, read_only


def distinct_rows(X: Matrix) -> tuple[Array, Array]:
    """The index of each distinct row's first appearance, and every row's place in that list."""
    n_rows = X.shape[0]
    if is_sparse(X):
        starts, columns, values = csr_arrays(X)
    else:
        starts, values = np.arange(n_rows + 1, dtype=np.int64) * X.shape[1], X.reshape(-1)
        if values.dtype == np.float16:  # By their bits, once -0 has become 0.
            values = (values + np.float16(0)).view(np.uint16)
        columns = np.empty(0, np.uint32)
    table = np.full(2 << n_rows.bit_length(), -1, np.int32)
    groups, firsts = np.empty(n_rows, np.int32), np.empty(n_rows, np.int32)
    values, columns, starts = map(read_only, (values, columns, starts))
    return firsts[: group_equal_rows(values, columns, starts, table, groups, firsts)], groups


def has_more_distinct_rows_than(X: Matrix, count: int) -> bool:
    """A quick look, which may miss them: False proves nothing."""
    some = X[:: max(1, X.shape[0] // (count + 8))]
    # Equal rows have equal fingerprints, because each is summed in the same order.
    with np.errstate(over="ignore", invalid="ignore"):
        fingerprints = (some * np.sqrt(np.arange(2.0, X.shape[1] + 2))).sum(axis=1)
    return len(set(fingerprints[np.isfinite(fingerprints)].tolist())) > count


def seems_repetitive(X: Matrix) -> bool:
    """Whether a sample suggests that many rows have a twin."""
    # If half of the rows were repeats, a sample of this size would hold about 8 pairs.
    size = min(4 * math.isqrt(X.shape[0]), X.shape[0])
    chosen = np.random.default_rng(0).choice(X.shape[0], size, replace=False)
    return not has_more_distinct_rows_than(X[chosen], size - 8)
