"""Clusters side by side: their profiles and their silhouettes."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import PolyCollection
from matplotlib.colors import LinearSegmentedColormap, Normalize

from rechw.errors import InputError
from rechw.metrics import Silhouettes
from rechw.metrics.labels import as_cluster_numbers
from rechw.plots.canvas import (
    INK,
    MUTED,
    PALETTE,
    RULE,
    VERBATIM,
    label,
    legend,
    styled,
    whole_numbers,
)
from rechw.points.membership import cluster_members
from rechw.profiles import Profile, readable, shortened

# Both ends are light enough to carry dark text.
_SHADES = LinearSegmentedColormap.from_list("contrast", ["#5c9fdc", "white", "#f08a4b"])


def contrast_colors() -> ScalarMappable:
    """Blue below the mean and orange above, up to two standard deviations."""
    return ScalarMappable(Normalize(-2, 2), _SHADES)


def profiles(profile: Profile, *, max_columns: int = 12, ax: Axes | None = None) -> Axes:
    """A heat map of the cluster centres, coloured by their distance from the overall mean.

    Of more than `max_columns` columns, it shows those that tell the clusters apart best.
    """
    shown, k = profile.telling_columns(max_columns), len(profile.sizes)
    ax = styled(ax, max(6, 2.5 + 0.8 * len(shown)), min(2 + 0.3 * k, 14))
    colors = contrast_colors().to_rgba(profile.contrasts[:, shown])
    ax.imshow(colors, aspect="auto", interpolation="nearest")
    names = [shortened(profile.columns[d], 24) for d in shown]
    ax.set_xticks(
        range(len(shown)), names, rotation=35, ha="right", rotation_mode="anchor", **VERBATIM
    )
    ax.yaxis.set_major_locator(whole_numbers(40))
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    if k <= 40:
        digits = profile.digits
        for (j, d), center in np.ndenumerate(profile.centers[:, shown]):
            text = readable(center, digits[profile.columns[shown[d]]])
            ax.text(d, j, text, ha="center", va="center", size=8.5, color=INK)
    bar = ax.figure.colorbar(
        contrast_colors(), ax=ax, extend="both", fraction=0.04, ticks=range(-2, 3)
    )
    bar.set_label("Standard deviations from the mean", color=MUTED, size=9)
    bar.ax.tick_params(length=0, labelcolor=MUTED, labelsize=9)
    bar.ax.spines[:].set_visible(False)
    label(ax, y="Cluster")
    return ax


def silhouettes(scores: Silhouettes, labels: Any, *, ax: Axes | None = None) -> Axes:
    """Each cluster's silhouettes in falling order, from `metrics.silhouette_rows(X, labels)`.

    All clusters get the same width, so that small ones can be seen.
    """
    if np.isnan(scores.mean):
        raise InputError("silhouettes need at least two clusters")
    labels = as_cluster_numbers(labels, max(len(labels), scores.rows[-1] + 1))
    k = int(labels.max()) + 1
    shares = np.linspace(0, 1, int(np.clip(2000 // k, 5, 200)))
    outlines, colors = [], []
    for j, rows in enumerate(cluster_members(labels[scores.rows], k)):
        if len(rows):
            x, y = j + 0.86 * (shares - 0.5), np.quantile(scores.values[rows], 1 - shares)
            outlines.append(np.c_[np.r_[x[0], x, x[-1]], np.r_[0, y, 0]])
            colors.append(PALETTE[j if k <= len(PALETTE) else 0])
    ax = styled(ax, 8, 4)
    ax.add_collection(PolyCollection(outlines, facecolors=colors, linewidths=0))
    ax.axhline(scores.mean, color=INK, lw=1, linestyle="--", label=f"Mean {scores.mean:.2f}")
    ax.set(xlim=(-0.6, k - 0.4), ylim=(min(0, 1.1 * scores.values.min()), 1))
    ax.xaxis.set_major_locator(whole_numbers(25))
    ax.grid(axis="y", color=RULE, linewidth=0.6)
    legend(ax)
    label(ax, "Cluster", "Silhouette")
    return ax
