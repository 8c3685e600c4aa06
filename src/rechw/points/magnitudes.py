"""Shifting and scaling rows, so that their squares neither overflow, vanish nor cancel."""

import math

import numpy as np

from rechw.errors import InputError
from rechw.kernels.assignment import recenter
from rechw.result import Array
from rechw.validation import Matrix, as_floats, is_compact, is_sparse, read_only
from rechw.workers import row_blocks

# Magnitudes whose squares, summed over any data set, stay well inside float64.
_SMALLEST, _LARGEST = 2.0**-300, 2.0**300
# The squares of smaller values, and of their differences, lose their digits.
_LEAST_SQUARABLE = 2.0**-480


def magnitude(values: Array) -> float:
    """The largest absolute value."""
    return float(max(values.max(initial=0), -float(values.min(initial=0))))


def unit_scale(magnitude: float) -> float:
    """The power of two that brings a magnitude near 1. Multiplying by it rounds nothing."""
    return math.ldexp(1.0, min(1000, -math.frexp(magnitude)[1]))


def squaring_scale(magnitude: float) -> float:
    """The power of two that makes a magnitude safe to square in float64; 1 if it is safe."""
    if magnitude >= _LARGEST:
        return unit_scale(magnitude) * _LARGEST  # No further, which leaves room for small values.
    return unit_scale(magnitude) if magnitude <= _SMALLEST else 1.0


def checked_squaring_scale(rows: Matrix) -> float:
    """The `squaring_scale` of rows. An error if it would make their usual values vanish."""
    if rows.dtype != np.float64:
        return 1.0
    values = rows.data if is_sparse(rows) else rows
    if (scale := squaring_scale(largest := magnitude(values))) < 1:
        usual = np.quantile(np.abs(values[values != 0]), 0.5, method="lower")
        if usual * scale < _LEAST_SQUARABLE:
            raise InputError(
                f"X has a value of size {largest:.2g} among values near {usual:.2g}, and float64 "
                "cannot hold the squares of both. If it stands for infinity or a missing value, "
                "leave its row out"
            )
    return scale


def recentered(rows: Array, origin: Array, scale: float, dtype: type) -> tuple[Array, Array]:
    """`(rows - origin) * scale` as `dtype`, and the squared length of each such row."""
    out: Array = np.empty(rows.shape, dtype)
    squares = np.empty(len(rows))
    for block in row_blocks(len(rows), 2**20 // rows.shape[1] if is_compact(rows) else len(rows)):
        recenter(read_only(as_floats(rows[block])), origin, scale, out[block], squares[block])
    return out, squares


def sample_mean_and_spread(rows: Array) -> tuple[Array, float]:
    """The mean of a few rows spread over the table, and their mean squared distance to it."""
    some = rows[:: -(-len(rows) // 64)].astype(np.float64)
    mean = some.sum(axis=0) / len(some)
    some -= mean
    return mean, float(np.einsum("ij,ij->", some, some)) / len(some)
