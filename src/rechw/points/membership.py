"""The rows of each cluster."""

import numpy as np

from rechw.limits import require_memory
from rechw.result import Array


def cluster_order(labels: Array, k: int) -> Array:
    """The row numbers, cluster by cluster."""
    # NumPy sorts integers of up to 16 bits by radix, in linear time.
    return np.argsort(labels.astype(np.min_scalar_type(k)), kind="stable")


def cluster_members(labels: Array, k: int) -> list[Array]:
    """The row numbers of each cluster."""
    require_memory(200 * k, f"Listing {k:,} clusters")
    return np.split(cluster_order(labels, k), np.cumsum(np.bincount(labels, minlength=k))[:-1])
