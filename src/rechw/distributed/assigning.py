"""Labels, distances and inertia of Dask data, for centres that are already known."""

from collections.abc import Callable
from functools import partial
from typing import Any

import dask.array as da
import numpy as np

from rechw.api.predicting import Predictor
from rechw.distributed.blocks import Blocks, Place, as_row_blocks, shifted
from rechw.errors import InputError
from rechw.result import Array
from rechw.validation import as_matrix
from rechw.workers import Workers


def lazy_labels(X: Any, predictor: Predictor) -> da.Array:
    """(N,) the nearest centre of each row."""
    return _map_rows(as_row_blocks(X), predictor, Predictor.labels, np.empty(0, np.int32))


def lazy_distances(X: Any, predictor: Predictor) -> da.Array:
    """(N, K) the distance from each row to each centre."""
    X = as_row_blocks(X)
    empty = np.empty((0, len(predictor.centers)), X.dtype)
    return _map_rows(X, predictor, Predictor.distances, empty)


def total_cost(X: Any, predictor: Predictor, sample_weight: Any) -> float:
    """The weighted cost of all rows at their nearest centres, computed in one pass."""
    blocks = Blocks(X, sample_weight)
    _require_same_columns(blocks.array, predictor.centers)
    return float(blocks.reduce(partial(_cost, predictor), lambda parts, _: sum(parts)).value)


def _require_same_columns(X: da.Array, centers: Array) -> None:
    if X.shape[1] != centers.shape[1]:
        raise InputError(f"X has {X.shape[1]} columns, but the centres have {centers.shape[1]}")


def _cost(predictor: Predictor, rows: Array, weights: Array, _: Place) -> float:
    return predictor.cost(rows, weights, Workers(1))


def _map_rows(
    X: da.Array, predictor: Predictor, measure: Callable[..., Array], empty: Array
) -> da.Array:
    """A method of the predictor on each block. `empty` is its result for a block without rows."""
    _require_same_columns(X, predictor.centers)
    return X.map_blocks(
        partial(_measure_block, measure, predictor, empty, np.cumsum((0, *X.chunks[0]))),
        chunks=(X.chunks[0], *empty.shape[1:]),
        drop_axis=1 if empty.ndim == 1 else None,
        meta=empty,
    )


def _measure_block(
    measure: Callable[..., Array],
    predictor: Predictor,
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
    return measure(predictor, rows, Workers(1)).astype(empty.dtype, copy=False)
