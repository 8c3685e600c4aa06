"""The least of many values and its place, found a vector at a time."""

from typing import Any

import numpy as np

from rechw._numba import inline
from rechw._numba.simd import lowest, where_equal, where_less


@inline
def keep_lesser(values: Any, places: Any, kept: Any, kept_places: Any) -> tuple[Any, Any]:
    """Lane by lane. NaN and ties lose to what is kept."""
    return where_less(values, kept, values, kept), where_less(values, kept, places, kept_places)


@inline
def first_least(kept: Any, kept_places: Any) -> tuple[int, Any]:
    least = lowest(kept)
    return int(lowest(where_equal(kept, least, kept_places, np.inf))), least
