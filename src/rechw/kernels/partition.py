"""The state of one solution, and the questions that a distance engine answers about it.

The rule, the merging and the search are written against the stubs below. Each engine (narrow,
wide, gram, sparse) is a named tuple of its arrays, with a static method for each stub.
"""

from typing import Any, NamedTuple

import numpy as np

from rechw._numba import Function, passed_by_address, specialized
from rechw.result import Array

CLUSTER = np.dtype(
    [
        ("mass", "f8"),  # The total weight of its rows.
        ("count", "i8"),
        ("cost", "f8"),  # Its SSE when it was last measured.
        ("clock", "f8"),  # How far its centre has travelled, which uses up the slack of rows.
        ("wander", "f8"),  # The squared steps of its centre since the clock last advanced.
        ("square", "f8"),  # The squared length of its sum, for engines that use dot products.
        ("unmeasured", "?"),  # It has changed since `cost` and its rows' distances were taken.
        ("disturbed", "?"),  # It was split or merged, so no slack near it holds.
    ],
    align=True,
)

TALLY = np.dtype(
    [
        ("k", "i8"),  # Clusters in use. They fill the first slots.
        ("seeds", "i8"),  # Seeds adopted so far.
        ("sse", "f8"),
        ("sweeps", "i8"),  # Sweeps in which a row moved.
        ("moves", "i8"),  # Moves since the sums were last added up afresh.
        ("work", "f8"),  # Effort spent, in units of about a nanosecond on a current core.
        ("distance_work", "f8"),  # The effort of one distance within a scan.
        ("move_work", "f8"),
        ("caution", "f8"),  # The share of a centre's own travel that advances its clock.
        ("alarm", "f8"),  # The share of the farthest travel that advances every clock.
        ("epsilon", "f8"),  # The relative error of a distance.
    ],
    align=True,
)

# What a crossover notes about each cluster of the mate.
NOTE = np.dtype(
    [("cost", "f8"), ("gain", "f8"), ("peak", "f8"), ("host", "i8"), ("slot", "i8")], align=True
)


@passed_by_address
class Partition(NamedTuple):
    """N weighted rows divided among at most C clusters, with C a multiple of the vector width."""

    engine: Any
    weights: Array  # (N,) positive.
    memory: Array  # The block that holds all state, so that one copy clones a solution.
    tally: Array  # (1,) TALLY
    clusters: Array  # (C,) CLUSTER
    sums: Array  # (C, width) the weighted sum of each cluster's rows, as the engine sees rows.
    lightness: Array  # (C,) 1 / mass. NaN in empty slots, which thus lose every comparison.
    merge_costs: Array  # (C,) a lower bound on each cluster's cheapest merge; 0 if unknown.
    labels: Array  # (N,)
    rivals: Array  # (N,) each row's best other cluster at its last visit.
    expiry: Array  # (N,) a row is due once its two clusters' clocks add up to this.
    distances: Array  # (N,) squared, to the own centre, as last measured.
    shortlists: Array  # (N, L) the only clusters that each row considers; L = 0 for all.
    scratch: Array  # (C,) where engines put squared distances.
    spare: Array  # (C,) more scratch.
    notes: Array  # (C,) NOTE


def _answered_by_engine(stub: Function) -> Function:
    def choose(part: Any, *_: Any) -> Any:
        return getattr(part.fields[0].instance_class, stub.__name__)

    return specialized(choose)(stub)


@_answered_by_engine
def distance(part: Partition, row: int, cluster: int) -> Any:
    """The squared distance from a row to one centre."""


@_answered_by_engine
def row_to_centers(part: Partition, row: int) -> None:
    """Put the squared distances from a row to all centres in `scratch`."""


@_answered_by_engine
def center_to_centers(part: Partition, cluster: int) -> None:
    """Put the squared distances from one centre to all centres in `scratch`."""


@_answered_by_engine
def accumulate(part: Partition, row: int, cluster: int, weight: float) -> None:
    """Add `weight` times a row to a cluster's sum."""


@_answered_by_engine
def refresh(part: Partition, cluster: int) -> None:
    """Bring a centre up to date with its sum and its lightness."""


@_answered_by_engine
def square_of_sum(part: Partition, cluster: int) -> Any:
    """The squared length of a cluster's sum, afresh; 0 if the engine has no use for it."""


@_answered_by_engine
def travel(part: Partition, cluster: int) -> Any:
    """How far a centre has moved since this was last asked."""


@_answered_by_engine
def rounding(part: Partition, row: int, squared_distance: float) -> Any:
    """A bound on the error in a squared distance from this row."""
