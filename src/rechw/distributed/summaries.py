"""The first pass: a bounded set of weighted rows that stands for all the data."""

from collections.abc import Callable
from functools import partial

import numpy as np

from rechw.distributed.blocks import Blocks, Part, Place
from rechw.distributed.budgets import quota
from rechw.errors import InputError
from rechw.objective import Objective
from rechw.points.magnitudes import magnitude
from rechw.result import Array
from rechw.summaries.summary import Summary
from rechw.workers import Workers

# Beyond these magnitudes, a sum of squares overflows or vanishes in float64.
SMALLEST, LARGEST = 1e-145, 1e145


def summarize_blocks(blocks: Blocks, size: int, seed: int) -> Part:
    """Its value is the summary's rows and weights."""
    empty = partial(_empty, blocks.objective, size, seed)
    whole = blocks.reduce(partial(_of_block, empty), partial(_pooled, empty))
    whole = whole._replace(value=whole.value.table())
    if (largest := magnitude(whole.value[0])) and not SMALLEST < largest < LARGEST:
        raise InputError(
            f"X has values of about {largest:.0e}, whose squares do not fit in float64; "
            "scale it first"
        )
    return whole


def _empty(objective: Objective, size: int, seed: int, place: Place) -> Summary:
    rng = np.random.default_rng([seed, place.level, place.position])
    return Summary(objective, quota(size, place), rng)


def _of_block(empty: Callable[[Place], Summary], rows: Array, weights: Array, at: Place) -> Summary:
    summary = empty(at)
    summary.add(rows, weights, Workers(1))
    return summary


def _pooled(empty: Callable[[Place], Summary], parts: list[Summary], at: Place) -> Summary:
    summary = empty(at)
    summary.merge(parts, Workers(1))
    return summary
