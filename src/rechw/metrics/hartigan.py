"""Whether moving one row to another cluster would lower the SSE of any tool's labels."""

from typing import Any, NamedTuple

import numpy as np

from rechw.forks import delaying_forks
from rechw.lengths import row_squares
from rechw.metrics.labelled_rows import EPSILON, LabelledRows, squared_errors
from rechw.metrics.rescaling import in_safe_range, unscaled
from rechw.result import Array
from rechw.validation import as_amount, as_matrix, is_sparse
from rechw.workers import Workers, row_blocks

# Above this share of the weight of a cluster, subtracting a row from it loses digits.
_DOMINANT_SHARE = 0.999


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

    No move empties a cluster. It takes O(N·K·D) time.

    Args:
        X: (N, D) dense or sparse rows.
        labels: (N,) any labels.
        sample_weight: (N,) row weights.
        tolerance: A move counts only if its gain, less any rounding error of the means, exceeds
            this share of what the row saves by leaving its cluster.
        n_jobs: Threads. The result does not depend on them.
    """
    tolerance = as_amount(tolerance, "tolerance")
    X, scale = in_safe_range(as_matrix(X))
    labelled = LabelledRows(X, labels, sample_weight)
    if labelled.k == 1:
        return None
    targets = _cheapest_targets(labelled, n_jobs)
    varies = _varying_columns(labelled)

    # The targets came from matrix products, which are too inexact to tell a gain from a tie.
    distances = np.sqrt(squared_errors(X, labelled.means, targets))
    distances += _rounding_errors(labelled.means, varies)[targets]
    savings = _savings(labelled, varies)
    gains = savings - _joining_costs(distances, labelled.masses[targets], labelled.weights)
    gains *= labelled.weights * ((gains > tolerance * savings) & (targets != labelled.codes))
    row = int(gains.argmax())
    if gains[row] == 0:
        return None
    source, target = labelled.names[[labelled.codes[row], targets[row]]].tolist()
    return Move(row, source, target, float(unscaled(gains[row], scale, labelled.weight_scale)))


def _cheapest_targets(labelled: LabelledRows, n_jobs: int | None) -> Array:
    """(N,) the other cluster that each row would join at the least cost."""
    with delaying_forks():
        from rechw.assign import Assigner

    X, codes, means = labelled.X, labelled.codes, labelled.means
    targets = np.empty_like(codes)
    with Workers(n_jobs) as workers:

        def propose(block: slice) -> None:
            distances = Assigner(means).distances(X[block].astype(np.float64), workers)
            costs = _joining_costs(distances, labelled.masses, labelled.weights[block, None])
            costs[np.arange(len(costs)), codes[block]] = np.inf
            targets[block] = costs.argmin(axis=1)

        row_work = len(means) + X.size // len(codes)
        workers.map(propose, row_blocks(len(codes), max(2**18 // row_work, 256)))
    return targets


def _joining_costs(distances: Array, masses: Array, weights: Array) -> Array:
    """The rise of the SSE, per unit of weight, when rows join clusters of `masses`."""
    return distances**2 * (masses / np.maximum(masses + weights, np.finfo(float).tiny))


def _savings(labelled: LabelledRows, varies: Array) -> Array:
    """(N,) the least that the SSE falls, per unit of weight, when a row leaves its cluster."""
    codes, weights = labelled.codes, labelled.weights
    masses = labelled.masses[codes]
    is_light = weights < _DOMINANT_SHARE * masses
    growth = np.divide(masses, masses - weights, out=np.zeros_like(masses), where=is_light)
    savings = growth * _least_errors(labelled, varies)
    # A row that outweighs its cluster sits on the mean, so it is measured from the others' mean.
    light_masses = np.bincount(codes, weights * is_light)[codes]
    if (heavy := np.flatnonzero(~is_light & (light_masses > 0))).size:
        rest = LabelledRows(labelled.X, codes, weights * is_light)
        savings[heavy] = light_masses[heavy] / masses[heavy] * _least_errors(rest, varies)[heavy]
    return savings


def _least_errors(labelled: LabelledRows, varies: Array) -> Array:
    """(N,) a lower bound on each row's squared distance to the exact mean of its cluster."""
    rounding = _rounding_errors(labelled.means, varies)[labelled.codes]
    return (np.sqrt(labelled.errors) - rounding).clip(0) ** 2


def _rounding_errors(means: Array, varies: Array) -> Array:
    """(K,) the most by which rounding may have moved each mean. A constant column's is exact."""
    return 4 * EPSILON * np.sqrt(row_squares(means * varies))


def _varying_columns(labelled: LabelledRows) -> Array:
    """(D,) false for the columns that hold one value other than 0, such as a time stamp."""
    mean = labelled.means[labelled.masses.argmax()]
    varies = (mean == 0) | (labelled.means != mean)[labelled.masses > 0].any(axis=0)
    if (alike := np.flatnonzero(~varies)).size:
        columns = labelled.X[:, alike]
        ranges = columns.max(axis=0) - columns.min(axis=0)
        varies[alike] = (ranges.toarray().ravel() if is_sparse(ranges) else ranges) > 0
    return varies
