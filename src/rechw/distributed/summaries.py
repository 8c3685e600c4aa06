"""The first pass: a bounded set of weighted rows that stands for all the data."""

from functools import partial

import numpy as np

from rechw.distributed.blocks import Blocks, Place
from rechw.distributed.budgets import quota
from rechw.errors import InputError
from rechw.points.frame import in_searchable_range, magnitude
from rechw.points.summary import summarize
from rechw.result import Array
from rechw.validation import as_matrix, as_weights

# Beyond these magnitudes, a sum of squares overflows or vanishes in float64.
SMALLEST, LARGEST = 1e-145, 1e145


def summarize_blocks(blocks: Blocks, size: int, seed: int) -> tuple[int, Array, Array]:
    """The number of rows in the data, and the summary's rows and weights."""
    n_rows, (rows, weights) = blocks.reduce(
        partial(_shrink, size, seed), partial(_pool, size, seed)
    )
    if (largest := magnitude(rows)) and not SMALLEST < largest < LARGEST:
        raise InputError(
            f"X has values of about {largest:.0e}, whose squares do not fit in float64; "
            "scale it first"
        )
    return n_rows, rows, weights


def _shrink(size: int, seed: int, rows: Array, weights: Array, place: Place) -> tuple[Array, Array]:
    # Each shrinking loses detail, so it has to halve the rows to be worth it.
    if len(rows) <= 2 * quota(size, place):
        return rows, weights
    rng = np.random.default_rng([seed, place.level, place.position])
    scaled, scale = in_searchable_range(rows)
    scaled, weights = summarize(scaled, weights, quota(size, place), rng)
    return (scaled / scale).astype(rows.dtype), weights


def _pool(
    size: int, seed: int, parts: list[tuple[Array, Array]], place: Place
) -> tuple[Array, Array]:
    rows, weights = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
    return _shrink(size, seed, as_matrix(rows), as_weights(weights, len(rows)), place)
