"""The state of one solution, and the questions that its engine and its objective answer.

The engine says how far a row is from a cluster's mean, and the objective says what that costs. The
sweeps, the merging and the trials are written against the stubs below. Each engine and each
objective is a named tuple of its arrays, with a static method for each of its stubs.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from rechw._numba import Function, passed_by_address, specialized
from rechw.result import Array

CLUSTER = np.dtype(
    [
        ("mass", "f8"),  # The total weight of its rows.
        ("peak_mass", "f8"),  # The most since it was summed afresh, which its rounding follows.
        ("count", "i8"),
        ("cost", "f8"),  # Its part of the objective, when it was last measured.
        ("drift", "f8"),  # How far its centre has moved in all, which uses up the bounds of rows.
        ("alert", "f8"),  # Its drift; or infinity for one sweep, to make all its rows due.
        ("squared_steps", "f8"),  # Of its mean, since `drift` was last brought up to date.
        ("square", "f8"),  # The squared length of its sum, for engines that use dot products.
        ("is_stale", "?"),  # It has changed since `cost` and its rows' costs were measured.
        ("is_disturbed", "?"),  # It was split or merged, so no bound near it holds.
    ],
    align=True,
)

TALLY = np.dtype(
    [
        ("k", "i8"),  # Clusters in use. They fill the first slots.
        ("n_seeds", "i8"),  # Seeds adopted so far.
        ("cost", "f8"),  # The value of the objective.
        ("sweeps", "i8"),  # Sweeps in which a row moved.
        ("moves", "i8"),  # Moves since the sums were last added up afresh.
        ("work", "f8"),  # Effort spent, in units of about a nanosecond on a current core.
        ("distance_work", "f8"),  # The effort of one distance within a scan.
        ("move_work", "f8"),
        ("own_drift", "f8"),  # The share of a centre's movement that counts as its drift.
        ("shared_drift", "f8"),  # The share of the largest movement that counts for every centre.
        ("epsilon", "f8"),  # The relative error of a distance.
        ("temperature", "f8"),  # About the share by which a move may raise a row's cost.
        ("noise", "u8"),  # The state of the random numbers that go with it.
        ("keeps_order", "?"),  # Whether each row must see all moves of the rows before it.
        ("outliers", "i8"),  # The slot of the trimmed rows, which has no centre; -1 for none.
        # What a trimmed row costs. With infinity, the trimmed rows are fixed and cost nothing.
        ("cut", "f8"),
    ],
    align=True,
)

# Rows that need attention are listed this many at a time, which takes no branch.
BATCH_ROWS = 512
# After the distances in `table`, a sweep keeps this many values for each of its rows.
EXTRA_LINES = 3

# What a trial notes about each cluster.
NOTE = np.dtype(
    [("cost", "f8"), ("gain", "f8"), ("peak", "f8"), ("host", "i8"), ("slot", "i8")], align=True
)


@passed_by_address
class Partition(NamedTuple):
    """N weighted rows divided among at most C clusters, with C a multiple of the vector width."""

    engine: Any
    objective: Any
    weights: Array  # (N,) positive.
    memory: Array  # The block that holds all state, so that one copy clones a solution.
    tally: Array  # (1,) TALLY
    clusters: Array  # (C,) CLUSTER
    sums: Array  # (C, width) the weighted sum of each cluster's rows, as the engine sees rows.
    inverse_masses: Array  # (C,) NaN in slots without a centre, which thus lose every comparison.
    lengths: Array  # (C,) of the means, if the objective needs them; otherwise 1.
    merge_costs: Array  # (C,) a lower bound on each cluster's cheapest merge; 0 if unknown.
    labels: Array  # (N,)
    rivals: Array  # (N,) each row's best other cluster at its last visit.
    bounds: Array  # (N,) a row is due once the drifts of its two clusters add up to this.
    row_costs: Array  # (N,) for each unit of weight, as last measured.
    shortlists: Array  # (N, L) the only clusters that each row considers; L = 0 for all.
    numbers: Array  # (C,) 0, 1, 2 and so on.
    notes: Array  # (C,) NOTE
    spare: Array  # (C,) scratch for the work that one thread does alone.
    # The rest is scratch, of which each thread has its own.
    scratch: Array  # (C,) where engines put squared distances to the means.
    batch: Array  # (BATCH_ROWS + LANES,) row numbers.
    table: Array  # (C + EXTRA_LINES, LANES) squared distances from some rows, one in each lane.
    tile: Array  # (lines, LANES) for the engine to fill `table`.


def _answered_by(field: str) -> Callable[[Function], Function]:
    """In kernels, the stub stands for the method of that name on this field of the partition."""
    place = Partition._fields.index(field)

    def decorate(stub: Function) -> Function:
        def choose(part: Any, *_: Any) -> Any:
            return getattr(part.fields[place].instance_class, stub.__name__)

        return specialized(choose)(stub)

    return decorate


@_answered_by("engine")
def distance(part: Partition, row: int, cluster: int) -> Any:
    """The squared distance from a row to one mean."""


@_answered_by("engine")
def row_to_centers(part: Partition, row: int) -> None:
    """Put the squared distances from a row to all means in `scratch`."""


@_answered_by("engine")
def rows_to_centers(part: Partition, first: int, clusters: Array) -> None:
    """Put in `table` the squared distances from the 16 rows at `batch[first]` to some means."""


@_answered_by("engine")
def center_to_centers(part: Partition, cluster: int) -> None:
    """Put the squared distances from one mean to all means in `scratch`."""


@_answered_by("engine")
def accumulate(part: Partition, row: int, cluster: int, weight: float) -> None:
    """Add `weight` times a row to a cluster's sum."""


@_answered_by("engine")
def update_mean(part: Partition, cluster: int) -> None:
    """Bring a mean up to date with its cluster's sum and mass."""


@_answered_by("engine")
def square_of_mean(part: Partition, cluster: int) -> Any:
    """The squared length of an up-to-date mean."""


@_answered_by("engine")
def square_of_sum(part: Partition, cluster: int) -> Any:
    """The squared length of a cluster's sum, afresh; 0 if the engine has no use for it."""


@_answered_by("engine")
def movement(part: Partition, cluster: int) -> Any:
    """How far a mean has moved since this was last asked."""


@_answered_by("engine")
def distance_error(part: Partition, row: int, squared_distance: float) -> Any:
    """A bound on the rounding error in a squared distance from this row."""


@_answered_by("objective")
def joining_cost(part: Partition, squared_distance: Any, ratio: Any, mean: Any, point: Any) -> Any:
    """The rise in cost, for each unit of its weight, when a point joins a cluster.

    `ratio` is its weight over the cluster's mass. `mean` and `point` are the lengths of the two.
    The arguments may be vectors. The point is a row, or the mean of a cluster that is merged.
    """


@_answered_by("objective")
def leaving_gain(part: Partition, squared_distance: Any, ratio: Any, mean: Any, point: Any) -> Any:
    """The fall in cost when a row leaves its cluster. With a `ratio` of 0, what it costs there."""


@_answered_by("objective")
def row_length(part: Partition, row: int) -> Any:
    """The length of a row, if the objective needs it; otherwise 1."""


@_answered_by("objective")
def mean_length(part: Partition, cluster: int) -> Any:
    """The length of an up-to-date mean, if the objective needs it; otherwise 1."""
