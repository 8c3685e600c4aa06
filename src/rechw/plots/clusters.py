"""Clusters side by side: their profiles and their silhouettes."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, Normalize
from matplotlib.ticker import MaxNLocator

from rechw.plots.canvas import INK, MUTED, VERBATIM, label, shortened, styled
from rechw.profiles import Profile, readable

# Both ends are light enough to carry dark text.
CONTRAST_COLORS = LinearSegmentedColormap.from_list("contrast", ["#5c9fdc", "#ffffff", "#f08a4b"])
CONTRAST_RANGE = 2.0


def profiles(profile: Profile, *, max_columns: int = 12, ax: Axes | None = None) -> Axes:
    """A heat map of the cluster centres, coloured by their distance from the overall mean.

    Of more than `max_columns` columns, it shows those that tell the clusters apart best.
    """
    shown, k = profile.telling_columns(max_columns), len(profile.sizes)
    ax = styled(ax, max(6, 2.5 + 0.8 * len(shown)), min(2 + 0.3 * k, 14))
    limits = Normalize(-CONTRAST_RANGE, CONTRAST_RANGE)
    contrasts = profile.contrasts[:, shown]
    image = ax.imshow(contrasts, CONTRAST_COLORS, limits, aspect="auto", interpolation="nearest")
    names = [shortened(profile.columns[d], 24) for d in shown]
    ax.set_xticks(range(len(shown)), names, rotation=35, ha="right", **VERBATIM)
    ax.yaxis.set_major_locator(MaxNLocator(40, integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    if k <= 40:
        for (j, d), center in np.ndenumerate(profile.centers[:, shown]):
            ax.text(d, j, readable(center), ha="center", va="center", size=8.5, color=INK)
    bar = ax.figure.colorbar(image, ax=ax, extend="both", fraction=0.04, ticks=range(-2, 3))
    bar.set_label("Standard deviations from the mean", color=MUTED, size=9)
    bar.ax.tick_params(length=0, labelcolor=MUTED, labelsize=9)
    bar.ax.spines[:].set_visible(False)
    label(ax, y="Cluster")
    return ax
