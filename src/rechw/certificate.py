"""A proof that a partition of well-separated data has the lowest possible SSE."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from rechw.blas import single_threaded_blas
from rechw.datasets import GRID_GAP
from rechw.lengths import row_squares
from rechw.metrics.labelled_rows import EPSILON, MAX_CANCELLATION, LabelledRows
from rechw.result import Array
from rechw.workers import row_blocks

__all__ = ["Certificate", "Theorem", "certify"]

# An upper bound on what underflow can remove from a sum of squares.
_UNDERFLOW = 1e-300


@dataclass(frozen=True)
class Theorem:
    """A condition from "Are Easy Data Easy (for K-Means)". It never sets `proven`.

    Attributes:
        required_gap: The least gap between balls that the theorem asks for.
        gap_met: Whether the partition has that gap.
        assumptions: What else its argument assumes.
        assumptions_met: Whether the partition has equal sizes and, for Theorem 2, two columns.
            Lying on a grid is not checked.
    """

    required_gap: float
    gap_met: bool
    assumptions: str
    assumptions_met: bool


@dataclass(frozen=True)
class Certificate:
    """What is known about a partition's optimality. It is true if `proven` is.

    Attributes:
        proven: No partition into as many clusters has a lower SSE. False only means "not proven".
        margin: The least ratio of a gap to the one that the proof needs. Above 1 proves it.
        sse: The partition's SSE.
        radius: The largest distance from a row to its cluster's mean.
        gap: The least gap between two balls of that radius, negative if they overlap.
        theorem_1: The paper's condition in any dimension.
        theorem_2: The paper's condition on a 2-D grid.
    """

    proven: bool
    margin: float
    sse: float
    radius: float
    gap: float
    theorem_1: Theorem
    theorem_2: Theorem

    def __bool__(self) -> bool:
        return self.proven


@np.errstate(over="ignore", invalid="ignore", divide="ignore")  # Infinity and NaN prove nothing.
def certify(X: Any, labels: Any, *, sample_weight: Any = None) -> Certificate:
    """Try to prove that `labels` is the global k-means optimum, in O((N + K²)·D) time.

    Let Q be the SSE, R_j the radius of cluster j, n_j its weight and t_j = sqrt(Q / n_j). Any
    solution that costs at most Q has a centre within t_j of ball j. If the gap between every two
    balls exceeds 2·R_i + t_i + t_j, those centres are distinct and each row is nearest to its own
    ball's, so that solution is this partition.

    The argument holds for balls about any points, so rounding in the means is harmless. Every
    other quantity is rounded in the direction that makes the proof harder.

    Args:
        X: (N, D) dense or sparse rows.
        labels: (N,) any labels.
        sample_weight: (N,) row weights.
    """
    labelled = LabelledRows(X, labels, sample_weight)
    n_rows, n_columns = labelled.X.shape
    masses, sse = labelled.masses, labelled.total(labelled.errors)
    squared_radii = np.zeros(labelled.k)
    np.maximum.at(squared_radii, labelled.codes, np.where(labelled.weights, labelled.errors, 0))
    radii = np.sqrt(squared_radii + _UNDERFLOW)
    reaches = np.sqrt((sse + _UNDERFLOW) / masses + _UNDERFLOW * (masses.sum() / masses))
    safety = 1 + 8 * EPSILON * (n_rows + MAX_CANCELLATION * n_columns)

    margin = closest = np.inf
    for block, distances in _distances_at_least(labelled.means):
        gaps = distances / safety - radii[block, None] - radii
        needed = (2 * radii + reaches)[block, None] + reaches
        margin = np.minimum(margin, (gaps / needed).min())
        closest = np.minimum(closest, distances.min())

    radius = math.sqrt(squared_radii.max())
    gap = float(closest - 2 * radius)
    is_even = bool(np.ptp(masses) <= 1e-12 * masses.max())

    def theorem(gap_in_radii: float, assumptions: str, assumptions_met: bool) -> Theorem:
        required = gap_in_radii * radius
        return Theorem(required, gap >= required, assumptions, assumptions_met)

    return Certificate(
        proven=bool(labelled.k == 1 or margin > 1),
        margin=float(margin),
        sse=sse / labelled.weight_scale,
        radius=radius,
        gap=gap,
        theorem_1=theorem(math.sqrt(labelled.k - 1) + 3, "equal sizes", is_even),
        theorem_2=theorem(GRID_GAP, "equal sizes on a 2-D grid", is_even and n_columns == 2),
    )


def _distances_at_least(means: Array) -> Iterator[tuple[slice, Array]]:
    """Lower bounds on the distances between means, by blocks of rows. The diagonal is infinite."""
    centred = means - means.mean(axis=0)
    # Shrinking the norms covers the rounding of the centring, the products and the sums.
    norms = row_squares(centred) * (1 - 4 * EPSILON * (means.shape[1] + 4)) - _UNDERFLOW
    norms[norms > 1e300] = np.nan  # An overflow further on would look like a wide gap.
    for block in row_blocks(len(means), 2**18 // len(means)):
        with single_threaded_blas():
            squares = norms[block, None] + norms - 2 * (centred[block] @ centred.T)
        np.fill_diagonal(squares[:, block], np.inf)
        yield block, np.sqrt(squares.clip(0))
