"""Rows drawn as points in the plane, coloured by cluster."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.patches import Circle

from rechw import sphere
from rechw.errors import InputError
from rechw.forks import delaying_forks
from rechw.metrics.labelled_rows import as_centers
from rechw.metrics.labels import as_cluster_numbers, as_labels
from rechw.plots.canvas import (
    ALERT,
    INK,
    MUTED,
    PALETTE,
    label,
    legend,
    styled,
    whole_numbers,
)
from rechw.points.membership import cluster_members
from rechw.profiles import cluster_numbers, column_names, profile, shortened
from rechw.result import Array
from rechw.validation import Matrix, as_matrix, is_sparse
from rechw.workers import row_blocks

MOST_POINTS = 20_000
MOST_NUMBERED = 150
_FEWEST_PER_CLUSTER = 10
_MOST_PCA_VALUES = 2**24


class _Plane(NamedTuple):
    """The plane that is drawn, through `origin` and along the (D, 2) `directions`."""

    origin: Array
    directions: Array
    names: tuple[str, str]

    def project(self, rows: Matrix, heights: Any = 0) -> Array:
        """(N, 2) x and y of each row. With only one column, `heights` gives y."""
        if is_sparse(rows):
            places = rows @ self.directions - self.origin @ self.directions
        else:
            places = np.empty((len(rows), 2))
            for block in row_blocks(len(rows), 2**18 // rows.shape[1]):
                places[block] = (rows[block] - self.origin) @ self.directions
        if rows.shape[1] == 1:
            places[:, 1] = heights
        return places


def cluster_map(
    X: Any,
    labels: Any,
    *,
    columns: Sequence[str] | None = None,
    clustered: Any = None,
    sample_weight: Any = None,
    on_sphere: bool = False,
    ax: Axes | None = None,
) -> Axes:
    """The rows by cluster, with each cluster's number at its mean. Outliers (-1) are grey.

    One or two columns are drawn as they are. More are projected on two principal components.

    Args:
        X: (N, D) rows in their original units.
        labels: (N,) cluster numbers.
        columns: The names of the columns. By default those of a data frame.
        clustered: The rows as they were scaled for the fit. If given, these are projected.
        sample_weight: (N,) row weights, for the means.
        on_sphere: The columns are a latitude and a longitude. The map has north up and true
            proportions.
        ax: The axes to draw on. By default those of a new pyplot figure.
    """
    rows = as_matrix(X)
    names = column_names(X, columns, rows.shape[1])
    if clustered is not None and rows.shape[1] > 2:
        rows = as_matrix(clustered, "clustered")
        names = tuple(f"Component {d + 1}" for d in range(rows.shape[1]))
    ax = styled(ax)
    if on_sphere:
        rows, means = _as_chart(ax, rows, labels, sample_weight)
        names = "Longitude", "Latitude"
    else:
        means = profile(rows, labels, sample_weight=sample_weight).centers
    plane, colors = _scatter(ax, rows, labels, means, names)
    places = plane.project(means, np.arange(len(means)))
    if len(means) > MOST_NUMBERED:
        _dots(ax, places, s=3, color=INK, linewidths=0)
        return ax
    size = float(np.interp(len(means), [10, 100], [10, 6.5]))
    for j in np.flatnonzero(np.isfinite(places[:, 0]))[::-1]:
        badge = {"boxstyle": "round,pad=0.25", "fc": "white", "ec": colors[j], "alpha": 0.92}
        x, y = places[j]
        ax.text(x, y, str(j), ha="center", va="center", size=size, color=INK, bbox=badge)
    return ax


def _as_chart(ax: Axes, degrees: Matrix, labels: Any, weights: Any) -> tuple[Array, Array]:
    """Set the axes up as a map of degrees. Return x and y of the rows and of the cluster means."""
    if is_sparse(degrees) or degrees.shape[1] != 2:
        raise InputError("on_sphere takes two dense columns: the latitude, and the longitude")
    means = profile(sphere.unit_vectors(degrees), labels, sample_weight=weights).centers
    edge = sphere.western_edge(degrees[:, 1])
    middle = (degrees[:, 0].min() + degrees[:, 0].max()) / 2
    ax.set_aspect(1 / np.cos(np.radians(np.clip(middle, -85, 85))), adjustable="datalim")
    ax.xaxis.set_major_formatter(lambda x, _: f"{180 - (180 - x) % 360:z.8g}")
    rows, centers = (
        np.column_stack([sphere.east_of(edge, each[:, 1]), each[:, 0]])
        for each in (degrees, sphere.as_degrees(means))
    )
    return rows, centers


def partition(
    X: Any, labels: Any, centers: Any, true_centers: Any = None, *, ax: Axes | None = None
) -> Axes:
    """The rows by cluster, with the centres found in black and the true ones ringed in red."""
    table, X = X, as_matrix(X)
    centers = as_centers(centers, "centers", X.shape[1])
    ax = styled(ax)
    plane, _ = _scatter(ax, X, labels, centers, column_names(table, None, X.shape[1]))
    size = float(np.interp(len(centers), [10, 100], [30, 10]))
    places = plane.project(centers, np.arange(len(centers)))
    _dots(ax, places, s=size, color="black", linewidths=0, label="Found")
    if true_centers is not None:
        places = plane.project(as_centers(true_centers, "true_centers", X.shape[1]), heights=-1)
        _dots(ax, places, s=3.5 * size, fc="none", ec=ALERT, linewidths=1.3, label="True")
    legend(ax)
    return ax


def worst_case(X: Any, labels: Any, truth: Any, *, ax: Axes | None = None) -> Axes:
    """The rows by cluster, with a circle around each cluster that is not exactly a true one.

    Rows whose `truth` is negative are noise: they are drawn, and make no cluster wrong.
    """
    table, X = X, as_matrix(X)
    labels, truth = as_cluster_numbers(labels, X.shape[0]), np.asarray(truth)
    if truth.shape != labels.shape or truth.dtype.kind not in "iu":
        raise InputError(f"truth must be one whole number for each of the {len(labels)} rows")
    means = profile(X, labels).centers
    ax = styled(ax)
    plane, _ = _scatter(ax, X, labels, means, column_names(table, None, X.shape[1]))
    found, true = np.unique(np.stack([labels, as_labels(truth).codes])[:, truth >= 0], axis=1)
    is_whole = (np.bincount(found)[found] == 1) & (np.bincount(true)[true] == 1)
    members = cluster_members(labels, len(means))
    wrong = np.setdiff1d(labels, found[is_whole])
    for j, center in zip(wrong, plane.project(means[wrong], wrong), strict=True):
        reach = np.hypot(*(plane.project(X[members[j]], j) - center).T)
        radius = max(1.15 * np.quantile(reach, 0.9), 0.012 * np.ptp(ax.get_xlim()))
        ax.add_patch(Circle(tuple(center), radius, fill=False, color="black", linewidth=1.5))
    ax.set_aspect("equal")
    ax.autoscale_view()
    return ax


def _scatter(
    ax: Axes, X: Matrix, labels: Any, centers: Array, names: Sequence[str]
) -> tuple[_Plane, Array]:
    """Draw a sample of the rows. Return the plane that they lie in, and each cluster's colour."""
    n_rows, rng = X.shape[0], np.random.default_rng(0)
    labels, is_member = cluster_numbers(labels, n_rows)
    if labels.max() >= len(centers):
        raise InputError(f"labels go up to {labels.max()}, but there are {len(centers)} centres")
    shown = rng.choice(n_rows, min(n_rows, MOST_POINTS), replace=False)
    # A uniform sample would miss small clusters, which are often the interesting ones.
    few = [rows[:_FEWEST_PER_CLUSTER] for rows in cluster_members(labels, len(centers))]
    shown = rng.permutation(np.union1d(shown, np.concatenate(few)))
    plane = _plane(X, shown, names)
    heights = labels[shown] + rng.uniform(-0.35, 0.35, len(shown))
    blocks = row_blocks(len(shown), 2**20 * n_rows // max(X.size, 1))
    points = np.concatenate([plane.project(X[shown[block]], heights[block]) for block in blocks])
    if X.shape[1] == 1:
        ax.yaxis.set_major_locator(whole_numbers(20))
    colors = _colors(plane.project(centers))
    size, alpha = (
        np.interp(np.log10(len(shown)), [2, 4.3], ends) for ends in ([30, 4], [0.9, 0.6])
    )
    tints = np.where(is_member[shown, None], colors[labels[shown]], to_rgba_array("#b4bcc6"))
    _dots(ax, points, s=size, c=tints, alpha=float(alpha), lw=0, rasterized=True)
    sampled = f"A sample of {len(shown):,} of the {n_rows:,} rows" if len(shown) < n_rows else ""
    label(ax, *plane.names)
    ax.set_title(sampled, loc="left", color=MUTED, fontsize=9)
    return plane, colors


def _dots(ax: Axes, points: Array, **style: Any) -> None:
    ax.scatter(points[:, 0], points[:, 1], **style)


def _plane(X: Matrix, shown: Array, names: Sequence[str]) -> _Plane:
    """The first two columns, or the principal components of the rows that are `shown`."""
    n_columns = X.shape[1]
    n_fitted = len(shown) if is_sparse(X) else max(500, _MOST_PCA_VALUES // n_columns)
    rows = X[shown[:n_fitted]].astype(np.float64, copy=False)
    extent = (rows.max(axis=0) - rows.min(axis=0)).max()
    if n_columns < 3 or len(shown) < 3 or not extent:
        x, y = (*map(shortened, names[:2]), "Cluster")[:2]
        return _Plane(np.zeros(n_columns), np.eye(n_columns, 2), (x, y))
    with delaying_forks():
        from sklearn.decomposition import PCA

    # The default solver for tall data loses all its digits on columns far from zero.
    solver = "arpack" if is_sparse(X) else "randomized"
    origin = np.zeros(n_columns)
    if not is_sparse(X):
        origin += rows[0]
        rows -= origin
    rows /= extent  # Squares then neither overflow nor vanish.
    pca = PCA(2, svd_solver=solver, copy=False, random_state=0).fit(rows)
    x, y = (
        f"Principal component {d + 1} ({share:.0%} of the variance)"
        for d, share in enumerate(pca.explained_variance_ratio_)
    )
    return _Plane(origin + pca.mean_ * extent, pca.components_.T, (x, y))


def _colors(places: Array) -> Array:
    """(K, 4) colours for clusters at `places`. Colours that must repeat are kept far apart."""
    chosen = np.arange(len(places)) % len(PALETTE)
    if len(places) > len(PALETTE):
        places = np.nan_to_num(places)
        clearance = np.full((len(PALETTE), len(places)), np.inf)
        for j, place in enumerate(places[:2000]):
            color = chosen[j] = clearance[:, j].argmax()
            clearance[color] = np.minimum(clearance[color], np.hypot(*(places - place).T))
    return to_rgba_array(PALETTE)[chosen]
