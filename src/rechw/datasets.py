"""Generated data whose true clusters are known."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from rechw.errors import InputError
from rechw.forks import delaying_forks
from rechw.limits import require_memory
from rechw.result import Array
from rechw.validation import as_amount, as_count, as_generator

if TYPE_CHECKING:
    import polars as pl

__all__ = ["GRID_GAP", "Grid", "make_customers", "make_grid"]

# The gap between balls, in radii, that Theorem 2 of "Are Easy Data Easy" asks for: about 5.83.
GRID_GAP = math.sqrt(8) + 3


@dataclass(frozen=True, eq=False)
class Grid:
    """Equal round clusters on a square grid.

    Attributes:
        X: (N, 2) the regular points, cluster by cluster, and then the noise.
        labels: (N,) the true cluster of each regular point, and -1 for noise.
        centers: (K, 2) the centres that the points were drawn around.
    """

    X: Array
    labels: Array
    centers: Array

    @property
    def regular(self) -> Array:
        """(N,) whether each row is a regular point, not noise."""
        return self.labels >= 0


def make_grid(
    side: int = 5,
    cluster_size: int = 40,
    *,
    radius: float = 10.0,
    noise: float = 0.0,
    motion: float = 0.0,
    gap: float = GRID_GAP,
    random_state: Any = None,
) -> Grid:
    """The well-separated clusters of "Are Easy Data Easy (for K-Means)".

    Args:
        side: Clusters along each edge, so K is its square.
        cluster_size: Regular points in each cluster, at a uniform distance up to `radius`.
        radius: The radius R of every cluster.
        noise: Extra points for each regular point (0.3 adds 30%), at distance R + |N(0, R)|.
        motion: The farthest that a centre is moved from its grid point, in the data's units.
            The grid widens to keep the gap.
        gap: The least distance between two balls, in radii.
        random_state: A seed or a NumPy generator.
    """
    k = as_count(side, "side") ** 2
    n_regular = k * as_count(cluster_size, "cluster_size")
    if as_amount(radius, "radius") == 0:
        raise InputError("radius must be above 0")
    step = (as_amount(gap, "gap") + 2) * radius + 2 * as_amount(motion, "motion")
    if not math.isfinite(2 * side * step + 10 * radius):
        raise InputError("the grid is too wide for float64; lower radius, gap or motion")
    require_memory(80 * n_regular * (1 + as_amount(noise, "noise")), "The grid")
    n_noise = round(noise * n_regular)
    rng = as_generator(random_state)

    def around(origins: Array, distances: Array) -> Array:
        angles = rng.uniform(0, 2 * np.pi, len(origins))
        return origins + distances[:, None] * np.c_[np.cos(angles), np.sin(angles)]

    centers = around(step * np.indices((side, side)).reshape(2, k).T, rng.uniform(0, motion, k))
    labels = np.arange(k).repeat(cluster_size)
    regular = around(centers[labels], rng.uniform(0, radius, n_regular))
    hosts = np.resize(rng.permutation(k), n_noise)
    strays = around(centers[hosts], radius + np.abs(rng.normal(0, radius, n_noise)))
    return Grid(np.r_[regular, strays], np.r_[labels, np.full(n_noise, -1)], centers)


class _CustomerGroup(NamedTuple):
    """A kind of customer: its share of the rows, and each number's mean and deviation."""

    name: str
    share: float
    age: tuple[float, float]
    orders: tuple[float, float]
    basket: tuple[float, float]
    idle_days: tuple[float, float]
    discounted: tuple[float, float]


_GROUPS = (
    _CustomerGroup("regular", 0.36, (41, 7), (26, 4), (48, 9), (12, 6), (0.15, 0.06)),
    _CustomerGroup("bargain hunter", 0.28, (27, 5), (11, 3), (27, 7), (35, 14), (0.74, 0.09)),
    _CustomerGroup("lapsed", 0.22, (49, 9), (2, 1), (55, 15), (265, 40), (0.30, 0.10)),
    _CustomerGroup("big spender", 0.14, (55, 7), (9, 2), (260, 35), (45, 18), (0.07, 0.04)),
)

_NOTES = (
    "Prefers email",
    "Asked about gift wrapping",
    "Parcel arrived late, voucher sent",
    "Moved house; address updated",
    'Wrote "no calls, please"',
    "Leave parcels at the café next door",
    "Returned 2 items (wrong size)",
    "Wants a paper invoice",
    "Signed up at the spring fair",
)


def make_customers(
    n_rows: int = 1200, *, blanks: float = 0.01, truth: bool = False, random_state: Any = None
) -> "pl.DataFrame":
    """A polars frame of a made-up shop's customers in four groups, to try the commands on.

    It has an id with leading zeros, five numbers on different scales and a free-text note.

    Args:
        n_rows: The number of customers.
        blanks: The chance that a cell of `age` or `discount_share` is empty.
        truth: Add a `segment` column with the group that each row was drawn from.
        random_state: A seed or a NumPy generator.
    """
    with delaying_forks():
        import polars as pl

    require_memory(300 * as_count(n_rows, "n_rows"), "The customer table")
    if as_amount(blanks, "blanks") > 1:
        raise InputError(f"blanks must be a share from 0 to 1; got {blanks}")
    rng = as_generator(random_state)
    groups = rng.choice(len(_GROUPS), n_rows, p=[segment.share for segment in _GROUPS])
    profiles = np.array([segment[2:] for segment in _GROUPS])
    means, deviations = profiles[groups].T
    age, orders, basket, idle_days, discounted = rng.normal(means, deviations, means.shape)
    orders = orders.round().clip(1)
    ids = 400 + np.cumsum(rng.integers(1, 8, n_rows))

    def with_blanks(values: Array, chance: float) -> pl.Series:
        return pl.Series(np.where(rng.random(n_rows) < chance, np.nan, values), nan_to_null=True)

    notes = with_blanks(rng.integers(len(_NOTES), size=n_rows), 0.35).cast(pl.UInt32)
    table = pl.DataFrame(
        {
            "customer_id": pl.Series(ids).cast(pl.String).str.zfill(6),
            "age": with_blanks(age.round().clip(18), blanks).cast(pl.Int64),
            "orders": orders.astype(np.int64),
            "spend": (orders * basket.clip(5)).round(2),
            "days_since_order": idle_days.round().clip(0).astype(np.int64),
            "discount_share": with_blanks(discounted.clip(0, 1).round(2), blanks),
            "note": pl.Series(_NOTES).gather(notes),
            "segment": pl.Series([segment.name for segment in _GROUPS]).gather(groups),
        }
    )
    return table if truth else table.drop("segment")
