"""Whether moving one row to another cluster would lower the SSE of any tool's labels."""

from typing import Any, NamedTuple

import numpy as np

from rechw.metrics.partition import EPSILON, Partition, squared_norms
from rechw.result import Array
from rechw.validation import as_amount, as_matrix
from rechw.workers import Workers, row_blocks


class Move(NamedTuple):
    """Relabelling `row` from `source` to `target` lowers the SSE by `gain`."""

    row: int
    source: Any
    target: Any
    gain: float


def is_hartigan_optimum(
    X: Any,
    labels: Any,
    *,
    sample_weight: Any = None,
    tolerance: float = 1e-9,
    n_jobs: int | None = None,
) -> bool:
    """True if no move of a single row lowers the SSE. See `best_move`."""
    move = best_move(X, labels, sample_weight=sample_weight, tolerance=tolerance, n_jobs=n_jobs)
    return move is None


def best_move(
    X: Any,
    labels: Any,
    *,
    sample_weight: Any = None,
    tolerance: float = 1e-9,
    n_jobs: int | None = None,
) -> Move | None:
    """The single move that lowers the SSE most, or None at a Hartigan optimum.

    A move counts if it gains more than `tolerance` times what leaving its cluster saves, beyond
    the rounding of the means. No move empties a cluster. It takes O(N·K·D) time.
    """
    from rechw.points.nearest import center_distances  # Numba loads SciPy, so not at import.

    tolerance = as_amount(tolerance, "tolerance")
    partition = Partition(X, labels, sample_weight)
    codes, weights, masses = partition.codes, partition.weights, partition.masses
    means = as_matrix(partition.means)
    blur = 4 * EPSILON * np.sqrt(squared_norms(means))
    savings = _savings(partition, blur)
    best = None
    with Workers(n_jobs) as workers:
        for block in row_blocks(len(codes), max(2**20 // partition.k, 64)):
            distances = center_distances(partition.X[block], means, workers) + blur
            rows = np.arange(len(distances))
            costs = np.square(distances, out=distances)
            costs *= masses / np.maximum(masses + weights[block, None], np.finfo(float).tiny)
            costs[rows, codes[block]] = np.inf
            targets = costs.argmin(axis=1)
            gains = savings[block] - costs[rows, targets]
            gains = weights[block] * np.where(gains > tolerance * savings[block], gains, 0)
            top = int(gains.argmax())
            if gains[top] > (best.gain if best else 0):
                row = block.start + top
                source, target = partition.names[[codes[row], targets[top]]].tolist()
                best = Move(row, source, target, float(gains[top]))
    return best


def _savings(partition: Partition, blur: Array) -> Array:
    """(N,) the least that the SSE falls, per unit of weight, when a row leaves its cluster."""
    masses = partition.masses[partition.codes]
    rest = masses - partition.weights
    distances = (np.sqrt(partition.errors) - blur[partition.codes]).clip(0)
    growth = np.divide(masses, rest + EPSILON * masses, out=np.zeros_like(rest), where=rest > 0)
    return growth * distances**2
