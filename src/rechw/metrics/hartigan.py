"""Whether moving one row to another cluster would lower the SSE of any tool's labels."""

from typing import Any, NamedTuple

import numpy as np

from rechw.metrics.partition import EPSILON, Partition, in_safe_range, squared_errors, squared_norms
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
    X, scale = in_safe_range(as_matrix(X))
    partition = Partition(X, labels, sample_weight)
    codes, weights, masses = partition.codes, partition.weights, partition.masses
    means = partition.means
    blur = 4 * EPSILON * np.sqrt(squared_norms(means))

    def joining_costs(distances: Array, joined: Array, joining: Array) -> Array:
        return distances**2 * (joined / np.maximum(joined + joining, np.finfo(float).tiny))

    targets = np.empty_like(codes)
    with Workers(n_jobs) as workers:

        def propose(block: slice) -> None:
            distances = center_distances(X[block].astype(np.float64), means, workers)
            costs = joining_costs(distances, masses, weights[block, None])
            costs[np.arange(len(costs)), codes[block]] = np.inf
            targets[block] = costs.argmin(axis=1)

        row_work = len(means) + X.size // len(codes)
        workers.map(propose, row_blocks(len(codes), max(2**18 // row_work, 256)))

    # Matrix products only propose. Direct differences decide, as ties need every digit.
    distances = np.sqrt(squared_errors(X, means, targets)) + blur[targets]
    savings = _savings(partition, blur)
    gains = savings - joining_costs(distances, masses[targets], weights)
    gains *= weights * ((gains > tolerance * savings) & (targets != codes))
    row = int(gains.argmax())
    if gains[row] == 0:
        return None
    source, target = partition.names[[codes[row], targets[row]]].tolist()
    return Move(row, source, target, float(gains[row]) / scale / scale)


def _savings(partition: Partition, blur: Array) -> Array:
    """(N,) the least that the SSE falls, per unit of weight, when a row leaves its cluster."""
    masses = partition.masses[partition.codes]
    rest = masses - partition.weights
    distances = (np.sqrt(partition.errors) - blur[partition.codes]).clip(0)
    growth = np.divide(masses, rest + EPSILON * masses, out=np.zeros_like(rest), where=rest > 0)
    return growth * distances**2
