"""The first pass: a bounded set of weighted rows that stands for all the data."""

from functools import partial

import numpy as np

from rechw.distributed.blocks import FAN_IN, Blocks, Part, Place
from rechw.points.summary import summarize
from rechw.result import Array
from rechw.validation import as_matrix, as_weights

SUMMARY_BYTES = 2**26
ROWS_PER_CLUSTER = {"fast": 100, "normal": 400, "high": 1000}


def summary_size(k: int, n_columns: int, effort: str) -> int:
    """How many rows the root of the tree aims for. It may hold twice as many."""
    wanted = ROWS_PER_CLUSTER[effort] * max(k, 25)
    return max(min(wanted, SUMMARY_BYTES // (8 * n_columns)), 16 * k)


def quota(size: int, place: Place) -> int:
    """A node's part of `size` rows. The floor serves a small block that holds many clusters."""
    return max(round(size * place.share), size // FAN_IN)


def summarize_blocks(blocks: Blocks, size: int, seed: int) -> Part:
    """The value is (rows, weights)."""
    return blocks.reduce(partial(_shrink, size, seed), partial(_pool, size, seed))


def _shrink(size: int, seed: int, rows: Array, weights: Array, place: Place) -> tuple[Array, Array]:
    # Each shrinking loses detail, so it has to halve the rows to be worth it.
    if len(rows) <= 2 * quota(size, place):
        return rows, weights
    rng = np.random.default_rng([seed, place.level, place.position])
    return summarize(rows, weights, quota(size, place), rng)


def _pool(
    size: int, seed: int, parts: list[tuple[Array, Array]], place: Place
) -> tuple[Array, Array]:
    rows, weights = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
    return _shrink(size, seed, as_matrix(rows), as_weights(weights, len(rows)), place)
