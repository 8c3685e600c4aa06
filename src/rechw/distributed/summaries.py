"""The first pass: a bounded set of weighted rows that stands for all the data."""

from functools import partial

import numpy as np

from rechw.distributed.blocks import Blocks, Part, Place
from rechw.distributed.budgets import quota
from rechw.errors import InputError
from rechw.objective import Objective
from rechw.points.magnitudes import magnitude
from rechw.points.reduction import Reduction
from rechw.result import Array
from rechw.summaries import summarize
from rechw.workers import Workers

# Beyond these magnitudes, a sum of squares overflows or vanishes in float64.
SMALLEST, LARGEST = 1e-145, 1e145


def summarize_blocks(blocks: Blocks, size: int, seed: int) -> Part:
    """Its value is the summary's rows and weights."""
    settings = blocks.objective, size, seed
    whole = blocks.reduce(partial(_shrink, *settings), partial(_pool, *settings))
    if (largest := magnitude(whole.value[0])) and not SMALLEST < largest < LARGEST:
        raise InputError(
            f"X has values of about {largest:.0e}, whose squares do not fit in float64; "
            "scale it first"
        )
    return whole


def _shrink(
    objective: Objective, size: int, seed: int, rows: Array, weights: Array, place: Place
) -> tuple[Array, Array]:
    # Each shrinking loses detail, so it has to halve the rows to be worth it.
    if len(rows) <= 2 * quota(size, place):
        return rows, weights
    rng = np.random.default_rng([seed, place.level, place.position])
    reduction = Reduction(rows, weights, objective)
    summary = summarize(reduction.frame.points, quota(size, place), rng, Workers(1))
    rows = reduction.outward(reduction.frame.outward(summary.rows))
    return rows, reduction.outward_weights(summary.weights)


def _pool(
    objective: Objective, size: int, seed: int, parts: list[tuple[Array, Array]], place: Place
) -> tuple[Array, Array]:
    rows, weights = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
    return _shrink(objective, size, seed, rows, weights, place)
