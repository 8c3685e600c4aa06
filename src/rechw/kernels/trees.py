"""Splitting groups of rows along one column at a time, as a regression tree does."""

from typing import Any, NamedTuple

import numpy as np

from rechw._numba import inline, kernel, routine, specialized
from rechw.kernels.engines.dotted import Csr
from rechw.result import Array

# A leaf is `order[start:stop]`. Its best split lowers the SSE by `gain`, or by 0 if it has none.
LEAF = np.dtype(
    [("start", "i8"), ("stop", "i8"), ("column", "i8"), ("threshold", "f8"), ("gain", "f8")]
)


class Tree(NamedTuple):
    """The arrays for growing K leaves, each of which tries M of the D columns."""

    order: Array  # (N,) the row numbers, leaf by leaf.
    leaves: Array  # (K,) LEAF
    moments: Array  # (2, D) a leaf's weighted sums of values and of squares.
    columns: Array  # (M,) those that it tries.
    sums: Array  # (M, D) of the rows above the mean in each of those columns,
    masses: Array  # (M,) and their weight.


def _add_dense(rows: Array, row: int, weight: float, sums: Array, line: int, power: int) -> None:
    for column in range(rows.shape[1]):
        value = rows[row, column]
        sums[line, column] += weight * (value * value if power == 2 else value)


def _add_sparse(rows: Csr, row: int, weight: float, sums: Array, line: int, power: int) -> None:
    for entry in range(rows.starts[row], rows.starts[row + 1]):
        value = rows.values[entry]
        sums[line, rows.columns[entry]] += weight * (value * value if power == 2 else value)


@specialized(lambda rows, *_: _add_dense if hasattr(rows, "ndim") else _add_sparse)
def _add(rows: Any, row: int, weight: float, sums: Array, line: int, power: int) -> None:
    """Add a weighted row, or its squares if `power` is 2, to one line of `sums`."""


def _dense_value(rows: Array, row: int, column: int) -> float:
    return rows[row, column]


def _sparse_value(rows: Csr, row: int, column: int) -> float:
    for entry in range(rows.starts[row], rows.starts[row + 1]):
        if rows.columns[entry] >= column:
            return rows.values[entry] * (rows.columns[entry] == column)
    return 0.0


@specialized(lambda rows, *_: _dense_value if hasattr(rows, "ndim") else _sparse_value)
def _value(rows: Any, row: int, column: int) -> Any:
    """`rows[row, column]`"""


@inline
def _clear(table: Array) -> None:
    for line in range(table.shape[0]):
        for column in range(table.shape[1]):
            table[line, column] = 0


@routine
def _find_split(rows: Any, weights: Array, tree: Tree, leaf: int, factors: Array) -> None:
    """Of the columns with the most variance, choose the one whose split at its mean gains most."""
    record, moments, sums, mass = tree.leaves[leaf], tree.moments, tree.sums, 0.0
    _clear(moments)
    _clear(sums)
    for place in range(record.start, record.stop):
        row = tree.order[place]
        mass += weights[row]
        _add(rows, row, weights[row], moments, 0, 1)
        _add(rows, row, weights[row], moments, 1, 2)
    means, variances = moments[0], moments[1]
    for column in range(len(means)):
        means[column] /= mass
        variances[column] -= mass * means[column] ** 2
    for slot in range(len(tree.columns)):
        widest = 0
        for column in range(len(variances)):
            widest = column if variances[column] > variances[widest] else widest
        tree.columns[slot], tree.masses[slot], variances[widest] = widest, 0.0, -np.inf
    for place in range(record.start, record.stop):
        row = tree.order[place]
        for slot in range(len(tree.columns)):
            if _value(rows, row, tree.columns[slot]) > means[tree.columns[slot]]:
                tree.masses[slot] += weights[row]
                _add(rows, row, weights[row], sums, slot, 1)
    record.gain = 0.0
    for slot in range(len(tree.columns)):
        above, square = tree.masses[slot], 0.0
        for column in range(len(means)):
            square += (sums[slot, column] - above * means[column]) ** 2
        gain = factors[slot] * square * mass / (above * (mass - above))
        if record.gain < gain and 0 < above < mass:
            record.column, record.gain = tree.columns[slot], gain
            record.threshold = means[record.column]


@kernel
def split_leaves(rows: Any, weights: Array, tree: Tree, factors: Array) -> int:
    """From one leaf of all rows, keep splitting the leaf that gains most.

    The gains are multiplied by the (K, M) `factors`. Returns the number of leaves: K, or fewer if
    none is left to split.
    """
    leaves, order, n_leaves = tree.leaves, tree.order, 1
    _find_split(rows, weights, tree, 0, factors[0])
    for turn in range(1, len(leaves)):
        best = 0
        for leaf in range(n_leaves):
            best = leaf if leaves[leaf].gain > leaves[best].gain else best
        old, new = leaves[best], leaves[n_leaves]
        if old.gain == 0:
            break
        new.start = new.stop = old.stop
        for place in range(old.stop - 1, old.start - 1, -1):
            if _value(rows, order[place], old.column) > old.threshold:
                new.start -= 1
                order[place], order[new.start] = order[new.start], order[place]
        old.stop = new.start
        _find_split(rows, weights, tree, best, factors[turn])
        _find_split(rows, weights, tree, n_leaves, factors[turn])
        n_leaves += 1
    return n_leaves
