"""Powers of two that keep weighted sums of squares inside float64. They round nothing."""

import math
from typing import Any

import numpy as np

from rechw.result import Array
from rechw.validation import Matrix, as_weights, is_sparse, read_only

# Binary exponents. Large data is shrunk no further than it must be, to leave room for small values.
_DATA_EXPONENTS = -200, 470
_WEIGHT_EXPONENTS = -16, 16


def safe_scale(X: Matrix) -> float:
    """The factor after which squares neither overflow nor vanish. It is 1 for ordinary data."""
    if X.dtype == np.float32:
        return 1.0
    values = X.data if is_sparse(X) else X
    return _scale(max(values.max(initial=0), -values.min(initial=0)), *_DATA_EXPONENTS)


def in_safe_range(X: Matrix) -> tuple[Matrix, float]:
    """X times its `safe_scale`, and that factor."""
    scale = safe_scale(X)
    return X if scale == 1 else X * scale, scale


def safe_weights(sample_weight: Any, n_rows: int) -> tuple[Array, float]:
    """Checked weights times a factor that brings the largest near 1, and that factor."""
    weights = as_weights(sample_weight, n_rows)
    scale = _scale(weights.max(), *_WEIGHT_EXPONENTS)
    return weights if scale == 1 else read_only(weights * scale), scale


@np.errstate(over="ignore")
def unscaled(squares: Any, scale: float, weight_scale: float) -> Any:
    """Weighted squares in the caller's units, where they may be infinite or 0."""
    return np.ldexp(squares, -round(2 * math.log2(scale) + math.log2(weight_scale)))


def _scale(magnitude: float, lowest: int, highest: int) -> float:
    exponent = math.frexp(magnitude)[1]
    return math.ldexp(1.0, min(max(exponent, lowest), highest, exponent + 1023) - exponent)
