"""What a clustering says about the data: sizes, centres, and what sets each cluster apart."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from rechw.blas import single_threaded_blas
from rechw.errors import InputError
from rechw.lengths import row_squares
from rechw.limits import require_memory
from rechw.metrics.labelled_rows import as_centers
from rechw.metrics.labels import as_cluster_numbers
from rechw.metrics.moments import cluster_moments
from rechw.metrics.rescaling import in_safe_range, safe_weights, unscaled
from rechw.points.membership import cluster_members
from rechw.result import Array
from rechw.validation import as_count, as_matrix

# A centre nearer than this to the overall mean, in standard deviations, is not worth a mention.
NOTABLE_CONTRAST = 0.5


class Feature(NamedTuple):
    """One of the D dimensions, and the table's column that it comes from.

    Attributes:
        column: The column's name.
        kind: "number", "flag" (0 or 1), "date" (days since 1970), "level", "term" or "vector".
        part: The category's level, the text's term or the position in the vector.
    """

    column: str
    kind: str = "number"
    part: str = ""

    @property
    def is_share(self) -> bool:
        return self.kind in ("flag", "level")

    def shown(self, value: float, digits: int = 3) -> str:
        """A mean of this feature, for people."""
        if np.isnan(value) or not (self.is_share or self.kind == "date"):
            return readable(value, digits)
        return f"{value:z.0%}" if self.is_share else str(np.datetime64(int(value), "D"))

    def __str__(self) -> str:
        if self.kind == "vector":
            return f"{self.column}[{self.part}]"
        return f"{self.column}: {self.part}" if self.part else self.column


class Trait(NamedTuple):
    """A column in which a cluster stands out, with its mean there and that of all rows."""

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
        explained: The share of the variance there that the clusters explain; 0 if there is none.
    """

    columns: tuple[str, ...]
    sizes: Array
    shares: Array
    centers: Array
    spreads: Array
    mean: Array
    spread: Array
    sse: Array
    explained: float

    @property
    def contrasts(self) -> Array:
        """(K, D) how far each centre is from the overall mean, in standard deviations."""
        return self._standardized(self.centers)

    @property
    def explained_by_column(self) -> Array:
        """(D,) the share of each column's variance that lies between the clusters."""
        with single_threaded_blas():
            return self.shares @ self.contrasts**2

    @property
    def digits(self) -> dict[str, int]:
        """The significant digits that show each column's differences: more for a latitude."""
        digits = significant_digits(self.mean, self.spread)
        return dict(zip(self.columns, digits.tolist(), strict=True))

    def traits(self, cluster: int, limit: int = 3) -> list[Trait]:
        """The columns that set a cluster apart, the most telling first."""
        center = self.centers[cluster]
        contrasts = self._standardized(center)
        notable = np.flatnonzero(np.abs(contrasts) >= NOTABLE_CONTRAST)
        return [
            Trait(self.columns[d], float(center[d]), float(self.mean[d]), float(contrasts[d]))
            for d in notable[np.argsort(-np.abs(contrasts[notable]), kind="stable")[:limit]]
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
    """Summarise a clustering.

    Args:
        X: (N, D) rows in original units.
        labels: (N,) cluster numbers from 0, or -1 for an outlier, which is left out.
        k: The number of clusters, if the last ones may be empty.
        columns: Column names. By default a data frame's, or x1, x2 and so on.
        sample_weight: (N,) row weights.
        clustered: The same rows as they were clustered, if they were scaled or rotated first.
            The SSE and the variance explained are then measured there, as the fit's were.
        centers: The fit's centres, in the units that were clustered. The SSE is measured from
            them; they differ from the means only if the fit stopped early.
    """
    rows, scale = in_safe_range(as_matrix(X))
    names = column_names(X, columns, rows.shape[1])
    weights, weight_scale = safe_weights(sample_weight, rows.shape[0])
    labels, is_member = cluster_numbers(labels, rows.shape[0])
    k = as_count(int(labels.max()) + 1 if k is None else k, "k", least=int(labels.max()) + 1)
    require_memory(64 * k * rows.shape[1], f"A profile of {k:,} clusters")

    members = [each[is_member[each]] for each in cluster_members(labels, k)]
    original = cluster_moments(rows, weights, members)
    overall = original.pooled()
    fitted, total, fitted_scale = original, overall, scale
    if clustered is not None and clustered is not X:
        clustered, fitted_scale = in_safe_range(as_matrix(clustered, "clustered"))
        if clustered.shape[0] != len(labels):
            raise InputError(f"clustered has {clustered.shape[0]} rows, but X has {len(labels)}")
        fitted = cluster_moments(clustered, weights, members)
        total = fitted.pooled()
    sse, total_ss = fitted.scatter.sum(axis=1), total.scatter.sum()
    if centers is not None:
        centers = as_centers(centers, "centers")
        if centers.shape != fitted.mean.shape:
            raise InputError(f"centers must have shape {fitted.mean.shape}; got {centers.shape}")
        sse += fitted.mass * row_squares(fitted.mean - centers * fitted_scale)

    masses = np.where(original.mass, original.mass, np.nan)[:, None]
    return Profile(
        columns=names,
        sizes=np.array([len(rows) for rows in members]),
        shares=original.mass / overall.mass,
        centers=original.mean / np.where(np.isnan(masses), np.nan, scale),
        spreads=np.sqrt(original.scatter / masses) / scale,
        mean=overall.mean / scale,
        spread=np.sqrt(overall.scatter / overall.mass) / scale,
        sse=unscaled(sse, fitted_scale, weight_scale),
        explained=float(max(0, 1 - sse.sum() / total_ss)) if total_ss else 0.0,
    )


def cluster_numbers(labels: Any, n_rows: int) -> tuple[Array, Array]:
    """Checked labels with 0 for an outlier, and whether each row is in a cluster."""
    labels = np.asarray(labels)
    is_member = labels != -1
    if not is_member.any():
        raise InputError("labels must put some row in a cluster")
    return as_cluster_numbers(np.where(is_member, labels, np.zeros_like(labels)), n_rows), is_member


def significant_digits(mean: Array, spread: Array) -> Array:
    """How many digits show the differences within each column."""
    level = np.abs(mean) / np.where(spread, spread, np.inf)
    return 3 + np.log10(np.clip(level, 1, 1e12)).astype(int)


def shortened(name: object, length: int = 40) -> str:
    """A name on one line, without the control characters that an SVG file cannot hold."""
    text = "".join(character if character.isprintable() else " " for character in str(name))
    return text if len(text) <= length else f"{text[: length - 1]}…"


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
