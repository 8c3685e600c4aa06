"""A Dask collection as blocks of whole rows, and one pass over them."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import dask
import dask.array as da
import numpy as np

from rechw.errors import InputError
from rechw.objective import SSE, Objective
from rechw.result import Array
from rechw.validation import as_matrix, as_weights, is_sparse
from rechw.workers import Workers, row_blocks

FAN_IN = 8
BLOCK_BYTES = 2**27


class Weightless(InputError):
    """No row has a positive weight."""


class Place(NamedTuple):
    """A node of the reduction tree, and the share of all rows that lies below it."""

    level: int
    position: int
    share: float


class Part(NamedTuple):
    """The result of a pass for some consecutive blocks.

    Attributes:
        n_rows: The rows in those blocks.
        value: What `visit` or `merge` returned; None if no row has any weight; or an `InputError`
            if a row was bad.
        fixed_cost: The cost of rows of zeros under cosine, which is the same at every centre.
    """

    n_rows: int
    value: Any
    fixed_cost: float = 0.0


def as_row_blocks(X: Any) -> da.Array:
    """X as a 2-D Dask array of float32 or float64 whose blocks hold whole rows."""
    if hasattr(X, "columns") and X.ndim == 2:
        X = _frame_values(X)
    if not isinstance(X, da.Array) or X.ndim != 2:
        raise InputError("X must be a Dask data frame, or a 2-D Dask array with a row a point")
    if is_sparse(X._meta):
        raise InputError("Dask arrays with sparse blocks are not supported; pass a SciPy matrix")
    if np.isnan(X.shape[1]):
        X = X.copy().compute_chunk_sizes()
    if X.shape[1] == 0:
        raise InputError("X has no columns")
    dtype = as_matrix(np.zeros((1, 1), X.dtype)).dtype
    if X.numblocks[1] > 1:
        # Joining tall columns side by side would gather all the data in one block.
        most_rows = max(1, BLOCK_BYTES // (X.shape[1] * dtype.itemsize))
        heights = most_rows if X.chunksize[0] > most_rows else X.chunks[0]
        X = X.rechunk((heights, -1), method="tasks")
    return X.astype(dtype)


def _frame_values(frame: Any) -> da.Array:
    for name, dtype in frame.dtypes.items():
        if dtype.kind not in "biuf":
            raise InputError(f"X must hold only numbers; column {name!r} holds {dtype}")
    is_single = all(dtype.kind == "f" and dtype.itemsize == 4 for dtype in frame.dtypes)
    return frame.astype(np.float32 if is_single else np.float64).to_dask_array()


def _aligned(X: da.Array, weights: Any) -> tuple[da.Array, da.Array]:
    """X and its weights, as Dask arrays whose blocks hold the same rows."""
    if hasattr(weights, "to_dask_array"):
        weights = weights.astype(np.float64).to_dask_array()
    if not isinstance(weights, da.Array):
        weights = np.asarray(weights)
    both_unknown = np.isnan([X.shape[0], weights.shape[0]]).all()
    if both_unknown and weights.numblocks == X.numblocks[:1]:
        return X, weights
    X, weights = (a.copy().compute_chunk_sizes() if np.isnan(a.size) else a for a in (X, weights))
    if weights.shape != X.shape[:1]:
        as_weights(np.broadcast_to(1.0, weights.shape), X.shape[0])
    return X, da.asarray(weights).rechunk(X.chunks[:1], method="tasks")


class Blocks:
    """Rows and their weights. Nothing is cached: each pass computes the blocks anew."""

    def __init__(self, X: Any, sample_weight: Any = None) -> None:
        self.objective = SSE  # It prepares each block, as by scaling rows to length 1 for cosine.
        self.array = as_row_blocks(X)
        if np.ndim(sample_weight) == 0:
            weight = float(as_weights(sample_weight, 1)[0])
            rows, weights = self.array.to_delayed(), [weight] * self.array.numblocks[0]
        else:
            self.array, aligned = _aligned(self.array, sample_weight)
            # Optimised together, so that a task that yields both still runs only once.
            optimized = dask.optimize(self.array, aligned)
            rows, weights = (each.to_delayed(optimize_graph=False) for each in optimized)
        heights = np.nan_to_num(self.array.chunks[0], nan=1.0)
        shares = heights / max(1.0, heights.sum())
        self._leaves = list(zip(rows[:, 0], weights, shares, strict=True))

    def reduce(
        self,
        visit: Callable[[Array, Array, Place], Any],
        merge: Callable[[list[Any], Place], Any],
    ) -> Part:
        """One pass: `visit` each block's prepared rows of positive weight, and `merge` in a tree.

        The tree depends on the blocks alone, so the result does not depend on the workers.
        """
        leaf = dask.delayed(partial(_visit, visit, self.objective), pure=False)
        branch = dask.delayed(partial(_merge, merge), pure=False)
        shares = [float(share) for _, _, share in self._leaves]
        nodes = [
            leaf(rows, weights, 0, i, shares[i])
            for i, (rows, weights, _) in enumerate(self._leaves)
        ]
        level = 0
        while len(nodes) > 1:
            level += 1
            groups = row_blocks(len(nodes), FAN_IN)
            shares = [sum(shares[group]) for group in groups]
            nodes = [branch(nodes[group], level, i, shares[i]) for i, group in enumerate(groups)]
        whole: Part = nodes[0].compute()
        if isinstance(whole.value, InputError):
            raise whole.value
        if whole.n_rows == 0:
            raise InputError("X has no rows")
        if whole.value is None and whole.fixed_cost:
            raise InputError("every row of positive weight is all zeros, and has no direction")
        if whole.value is None:
            raise Weightless("sample_weight is zero for every row; at least one must be positive")
        return whole


def _visit(
    visit: Callable[..., Any], objective: Objective, block: Array, weights: Any, *place: Any
) -> Part:
    if np.ndim(weights) and len(weights) != len(block):
        raise InputError(
            f"a block of {len(block):,} rows has {len(weights):,} weights; "
            "take sample_weight from the same frame as X, after any filtering"
        )
    if len(block) == 0:
        return Part(0, None)
    try:
        rows = as_matrix(block)
        if not np.any(weights):
            return Part(len(rows), None)
        weights = as_weights(weights, len(rows))
    except InputError as error:
        # Only the nodes above know how many rows come before this block.
        return Part(len(block), error.with_traceback(None))
    rows, has_no_direction = objective.prepare(rows, Workers(1))
    fixed_cost = 0.0
    if has_no_direction is not None:
        fixed_cost, weights = float(weights[has_no_direction].sum()), weights * ~has_no_direction
    if not weights.any():
        return Part(len(block), None, fixed_cost)
    if not weights.all():
        rows = as_matrix(rows[weights > 0])
        weights = as_weights(weights[weights > 0], len(rows))
    return Part(len(block), visit(rows, weights, Place(*place)), fixed_cost)


def _merge(merge: Callable[..., Any], parts: Sequence[Part], *place: Any) -> Part:
    n_rows = 0
    for part in parts:
        if isinstance(part.value, InputError):
            return Part(n_rows + part.n_rows, shifted(part.value, n_rows))
        n_rows += part.n_rows
    values = [part.value for part in parts if part.value is not None]
    fixed_cost = sum(part.fixed_cost for part in parts)
    return Part(n_rows, merge(values, Place(*place)) if values else None, fixed_cost)


def shifted(error: InputError, n_rows_before: int) -> InputError:
    """The error with `n_rows_before` added to each row number in its message."""
    return InputError(re.sub(r"(?<=row )\d+", lambda n: str(int(n[0]) + n_rows_before), str(error)))
