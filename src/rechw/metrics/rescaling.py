"""Rescales rows and weights by the engine's rules, so that sums of squares fit in float64.

Every factor is a power of two, so multiplying by it rounds nothing.
"""

import math
from typing import Any

import numpy as np

from rechw.forks import delaying_forks
from rechw.result import Array
from rechw.validation import Matrix, as_weights, is_sparse, read_only


def safe_scale(X: Matrix) -> float:
    """The factor after which X's squares neither overflow nor vanish. It is 1 for ordinary data."""
    if X.dtype == np.float32:
        return 1.0
    with delaying_forks():
        from rechw.points.magnitudes import magnitude, squaring_scale

    return squaring_scale(magnitude(X.data if is_sparse(X) else X))


def in_safe_range(X: Matrix) -> tuple[Matrix, float]:
    """X times its `safe_scale`, and that factor."""
    scale = safe_scale(X)
    return X if scale == 1 else X * scale, scale


def safe_weights(sample_weight: Any, n_rows: int) -> tuple[Array, float]:
    """(N,) checked weights times a factor that brings the largest near 1, and that factor."""
    weights = as_weights(sample_weight, n_rows)
    if sample_weight is None:
        return weights, 1.0
    with delaying_forks():
        from rechw.points.magnitudes import unit_scale

    scale = unit_scale(weights.max())
    return read_only(weights * scale), scale


@np.errstate(over="ignore")
def unscaled(squares: Any, scale: float, weight_scale: float) -> Any:
    """Weighted squares converted back to the caller's units, where they may be infinite or 0."""
    return np.ldexp(squares, -round(2 * math.log2(scale) + math.log2(weight_scale)))
