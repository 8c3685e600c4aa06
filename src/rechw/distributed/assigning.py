"""Labels, distances and SSE of Dask data, for centres that are already known."""

from collections.abc import Callable
from functools import partial
from typing import Any

import dask.array as da
import numpy as np

from rechw.distributed.blocks import Blocks, Place, as_row_blocks, shifted
from rechw.errors import InputError
from rechw.points.nearest import center_distances, nearest, nearest_labels
from rechw.result import Array
from rechw.validation import as_matrix
from rechw.workers import Workers


def lazy_labels(X: Any, centers: Array) -> da.Array:
    return _map_rows(as_row_blocks(X), centers, nearest_labels, np.empty(0, np.int32))


def lazy_distances(X: Any, centers: Array) -> da.Array:
    X = as_row_blocks(X)
    return _map_rows(X, centers, center_distances, np.empty((0, len(centers)), X.dtype))


def total_sse(X: Any, centers: Array, sample_weight: Any) -> float:
    blocks = Blocks(X, sample_weight)
    _require_same_columns(blocks.array, centers)
    return float(blocks.reduce(partial(_sse, centers), lambda parts, _: sum(parts)).value)


def _require_same_columns(X: da.Array, centers: Array) -> None:
    if X.shape[1] != centers.shape[1]:
        raise InputError(f"X has {X.shape[1]} columns, but the centres have {centers.shape[1]}")


def _sse(centers: Array, rows: Array, weights: Array, _: Place) -> float:
    return float(np.sum(weights * nearest(rows, centers, Workers(1))[1]))


def _map_rows(X: da.Array, centers: Array, measure: Callable[..., Array], empty: Array) -> da.Array:
    """`measure` on each block. `empty` is its result for a block without rows."""
    _require_same_columns(X, centers)
    centers = np.array(centers)  # The caller may change its own before the result is computed.
    return X.map_blocks(
        partial(_measure_block, measure, centers, empty, np.cumsum((0, *X.chunks[0]))),
        chunks=(X.chunks[0], *empty.shape[1:]),
        drop_axis=1 if empty.ndim == 1 else None,
        meta=empty,
    )


def _measure_block(
    measure: Callable[..., Array],
    centers: Array,
    empty: Array,
    starts: Array,
    block: Array,
    block_id: tuple[int, ...],
) -> Array:
    if len(block) == 0:
        return empty
    try:
        rows = as_matrix(block)
    except InputError as error:
        if np.isnan(start := starts[block_id[0]]):
            raise InputError(f"in block {block_id[0]}, {error}") from None
        raise shifted(error, int(start)) from None
    return measure(rows, centers, Workers(1)).astype(empty.dtype, copy=False)
