"""What a clustering says about the data: sizes, centres, and what sets each cluster apart."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from rechw.errors import InputError
from rechw.result import Array
from rechw.validation import Matrix, as_count, as_matrix, as_weights, is_sparse, require_memory
from rechw.workers import row_blocks

# A centre nearer than this to the overall mean, in standard deviations, is not worth a mention.
NOTABLE_CONTRAST = 0.5


class Trait(NamedTuple):
    """A column in which a cluster stands out."""

    column: str
    center: float
    overall: float
    contrast: float

    @property
    def direction(self) -> str:
        return "high" if self.contrast > 0 else "low"

    def __str__(self) -> str:
        return f"{self.direction} {self.column}"


@dataclass(frozen=True, eq=False)
class Profile:
    """A summary of K clusters over D columns. A cluster without weight has a centre of NaN.

    Attributes:
        columns: The D column names.
        sizes: (K,) rows in each cluster.
        shares: (K,) each cluster's share of the total weight.
        centers: (K, D) cluster means, in original units.
        spreads: (K, D) standard deviations within each cluster, in original units.
        mean: (D,) the mean of all rows.
        spread: (D,) the standard deviation of all rows.
        sse: (K,) each cluster's part of the SSE, in the units that were clustered.
        total_ss: The SSE of all rows as one cluster, in those same units.
    """

    columns: tuple[str, ...]
    sizes: Array
    shares: Array
    centers: Array
    spreads: Array
    mean: Array
    spread: Array
    sse: Array
    total_ss: float

    @property
    def explained(self) -> float:
        """The share of the variance that the clusters explain; 0 if there is no variance."""
        return max(0.0, 1 - float(self.sse.sum()) / self.total_ss) if self.total_ss else 0.0

    @property
    def contrasts(self) -> Array:
        """(K, D) how far each centre is from the overall mean, in standard deviations."""
        return self._standardized(self.centers)

    @property
    def explained_by_column(self) -> Array:
        """(D,) the share of each column's variance that lies between the clusters."""
        return self.shares @ self.contrasts**2

    @property
    def digits(self) -> dict[str, int]:
        """The significant digits that show each column's differences: more for a latitude."""
        level = np.abs(self.mean) / np.where(self.spread, self.spread, np.inf)
        digits = 3 + np.log10(np.clip(level, 1, 1e12)).astype(int)
        return dict(zip(self.columns, digits.tolist(), strict=True))

    def traits(self, cluster: int, limit: int = 3) -> list[Trait]:
        """The columns that set a cluster apart, the most telling first."""
        center = self.centers[cluster]
        contrasts = self._standardized(center)
        return [
            Trait(self.columns[d], float(center[d]), float(self.mean[d]), float(contrasts[d]))
            for d in np.argsort(-np.abs(contrasts), kind="stable")[:limit]
            if abs(contrasts[d]) >= NOTABLE_CONTRAST
        ]

    def telling_columns(self, limit: int) -> Array:
        """The positions, in order, of the `limit` columns that tell the clusters apart best."""
        ranking = np.argsort(-self.explained_by_column, kind="stable")
        return np.sort(ranking[: as_count(limit, "the number of columns")])

    def _standardized(self, centers: Array) -> Array:
        return np.nan_to_num((centers - self.mean) / np.where(self.spread, self.spread, np.inf))


def profile(
    X: Any,
    labels: Any,
    k: int | None = None,
    *,
    columns: Sequence[str] | None = None,
    sample_weight: Any = None,
    clustered: Any = None,
    centers: Any = None,
) -> Profile:
    """Summarise a clustering in one pass over the rows.

    Args:
        X: (N, D) rows in original units.
        labels: (N,) cluster numbers from 0.
        k: The number of clusters, if the last ones may be empty.
        columns: Column names. By default a data frame's, or x1, x2 and so on.
        sample_weight: (N,) row weights.
        clustered: The same rows as they were clustered, if they were scaled or rotated first.
            The SSE and the variance explained are then measured there, as the fit's were.
        centers: The fit's centres, in the units that were clustered. The SSE is measured from
            them; they differ from the means only if the fit stopped early.
    """
    rows = as_matrix(X)
    names = column_names(X, columns, rows.shape[1])
    weights = as_weights(sample_weight, rows.shape[0])
    labels = as_cluster_numbers(labels, rows.shape[0])
    k = as_count(int(labels.max()) + 1 if k is None else k, "k", least=int(labels.max()) + 1)
    require_memory(64 * k * rows.shape[1], f"A profile of {k:,} clusters")

    members = cluster_members(labels, k)
    original = fitted = _cluster_moments(rows, weights, members)
    if clustered is not None and clustered is not X:
        clustered = as_matrix(clustered, "clustered")
        if clustered.shape[0] != len(labels):
            raise InputError(f"clustered has {clustered.shape[0]} rows, but X has {len(labels)}")
        fitted = _cluster_moments(clustered, weights, members)
    sse = fitted.scatter.sum(axis=1)
    if centers is not None:
        centers = as_matrix(centers, "centers")
        if centers.shape != fitted.mean.shape:
            raise InputError(f"centers must have shape {fitted.mean.shape}; got {centers.shape}")
        sse += fitted.mass * ((fitted.mean - centers) ** 2).sum(axis=1)

    overall = _pooled(original)
    masses = np.where(original.mass, original.mass, np.nan)[:, None]
    return Profile(
        columns=names,
        sizes=np.array([len(rows) for rows in members]),
        shares=original.mass / overall.mass,
        centers=np.where(np.isnan(masses), np.nan, original.mean),
        spreads=np.sqrt(original.scatter / masses),
        mean=overall.mean,
        spread=np.sqrt(overall.scatter / overall.mass),
        sse=sse,
        total_ss=float(_pooled(fitted).scatter.sum()),
    )


def readable(value: float, digits: int = 3) -> str:
    """A number for people: all its whole digits, and at least `digits` significant ones."""
    if np.isnan(value):
        return "–"
    return f"{value:,.0f}" if 10 ** (digits - 1) <= abs(value) < 1e12 else f"{value:.{digits}g}"


def column_names(X: Any, columns: Sequence[str] | None, n_columns: int) -> tuple[str, ...]:
    """The given names, or a data frame's, or x1, x2 and so on."""
    names = getattr(X, "columns", None) if columns is None else columns
    if names is None:
        return tuple(f"x{d + 1}" for d in range(n_columns))
    if len(names) != n_columns:
        raise InputError(f"{len(names)} column names were given for {n_columns} columns")
    return tuple(map(str, names))


def as_cluster_numbers(labels: Any, n_rows: int) -> Array:
    labels = np.asarray(labels)
    if labels.shape != (n_rows,) or labels.dtype.kind not in "iu" or labels.min() < 0:
        raise InputError(
            f"labels must be one cluster number, counted from 0, for each of the {n_rows} rows"
        )
    return labels


def cluster_members(labels: Array, k: int) -> list[Array]:
    """The row numbers of each cluster."""
    require_memory(200 * k, f"Listing {k:,} clusters")
    # NumPy sorts integers of up to 16 bits by radix, in linear time.
    order = np.argsort(labels.astype(np.min_scalar_type(k)), kind="stable")
    return np.split(order, np.cumsum(np.bincount(labels, minlength=k))[:-1])


class _Moments(NamedTuple):
    """The weight, column means and column sums of squares of a group, or of each of several."""

    mass: Any
    mean: Array
    scatter: Array


def _cluster_moments(X: Matrix, weights: Array, members: list[Array]) -> _Moments:
    k, n_columns = len(members), X.shape[1]
    moments = _Moments(np.zeros(k), np.zeros((k, n_columns)), np.zeros((k, n_columns)))
    block_rows = X.shape[0] if is_sparse(X) else max(256, 2**16 // n_columns)
    for j, rows in enumerate(members):
        rows = rows[weights[rows] > 0]
        blocks = [_moments(X, weights, rows[block]) for block in row_blocks(len(rows), block_rows)]
        if blocks:
            stacked = _Moments(*map(np.array, zip(*blocks, strict=True)))
            moments.mass[j], moments.mean[j], moments.scatter[j] = _pooled(stacked)
    return moments


def _moments(X: Matrix, weights: Array, rows: Array) -> _Moments:
    weights = weights[rows]
    mass = weights.sum()
    if is_sparse(X):
        block = X[rows].astype(np.float64)
        mean = weights @ block / mass
        return _Moments(mass, mean, np.maximum(weights @ block.power(2) - mass * mean**2, 0))
    # Columns become rows, which NumPy runs along much faster when there are few of them.
    block = np.array(X.take(rows, axis=0).T, np.float64, order="C" if X.shape[1] < 16 else "K")
    # Offsets from a member are exactly 0 in a constant column, and keep their digits far out.
    origin = block[:, 0].copy()
    block -= origin[:, None]
    offset = block @ weights / mass
    block -= offset[:, None]
    return _Moments(mass, origin + offset, np.square(block, out=block) @ weights)


def _pooled(groups: _Moments) -> _Moments:
    mass = groups.mass.sum()
    origin = groups.mean[np.argmax(groups.mass)]
    mean = origin + groups.mass @ (groups.mean - origin) / mass
    between = groups.mass @ (groups.mean - mean) ** 2
    return _Moments(mass, mean, groups.scatter.sum(axis=0) + between)
