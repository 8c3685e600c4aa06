"""The SSE against time, runs and K."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes

from rechw.errors import InputError
from rechw.forks import delaying_forks
from rechw.plots.canvas import ACCENT, MUTED, PALETTE, RULE, label, legend, styled, whole_numbers
from rechw.result import Run, Step

if TYPE_CHECKING:
    from rechw.choosing import KChoice


def search_progress(history: Iterable[Step], *, ax: Axes | None = None) -> Axes:
    """The lowest SSE known as a fit went on, from a result's `history`."""
    steps = np.array(list(history), float)
    if not len(steps):
        raise InputError("the history of the search is empty")
    seconds, sse = steps.T
    ax = _gridded(ax)
    ax.plot(seconds, sse, drawstyle="steps-post", color=ACCENT, marker="o", markersize=3)
    ax.plot(seconds[-1], sse[-1], "o", color=ACCENT, markersize=7, mec="white")
    ax.set_xlim(0, 1.05 * seconds[-1] or None)
    _hide_rounding(ax)
    label(ax, "Seconds", "SSE of the best solution")
    return ax


def sse_by_run(runs: Iterable[Run | float], *, ax: Axes | None = None) -> Axes:
    """The SSE of each run and the lowest so far, from a result's `runs` or from plain numbers."""
    sse = np.array([getattr(run, "inertia", run) for run in runs], float)
    if not len(sse):
        raise InputError("there are no runs to plot")
    numbers = np.arange(1, len(sse) + 1)
    ax = _gridded(ax)
    ax.plot(numbers, sse, "o", color=MUTED, markersize=4, alpha=0.55, mew=0, label="Each run")
    lowest = np.minimum.accumulate(sse)
    ax.plot(numbers, lowest, drawstyle="steps-post", color=ACCENT, lw=2, label="Lowest so far")
    ax.xaxis.set_major_locator(whole_numbers())
    _hide_rounding(ax)
    legend(ax)
    label(ax, "Run", "SSE")
    return ax


def choose_k_curves(choice: "KChoice", *, axes: Any = None) -> Any:
    """The SSE, silhouette and Calinski–Harabasz index against K, on three axes."""
    if axes is None:
        with delaying_forks():
            from matplotlib import pyplot

        _, axes = pyplot.subplots(3, figsize=(8, 8), layout="constrained")
    if len(axes) != 3:
        raise InputError(f"the curves need 3 axes; got {len(axes)}")
    curves = [
        ("elbow", choice.sse, "SSE", "elbow at"),
        ("silhouette", choice.silhouette, "Silhouette", "highest at"),
        ("calinski_harabasz", choice.calinski_harabasz, "Calinski–Harabasz", "highest at"),
    ]
    margin = max(0.3, len(choice.ks) / 50)
    for ax, (index, values, name, remark) in zip(axes, curves, strict=True):
        _gridded(ax).plot(choice.ks, values, color=ACCENT, marker="o", markersize=3)
        if k := choice.favourites[index]:
            ax.plot(k, values[choice.ks == k][0], "o", color=ACCENT, markersize=9, mec="white")
        ax.axvline(choice.suggested, color=PALETTE[1], linewidth=1.2, zorder=1)
        ax.xaxis.set_major_locator(whole_numbers(15))
        ax.set_xlim(choice.ks[0] - margin, choice.ks[-1] + margin)
        label(ax, y=name)
        ax.set_title(f"{remark} K = {k}" if k else "", loc="right", color=MUTED, fontsize=9)
    if choice.sse[0] > 50 * choice.sse[-1] > 0:
        axes[0].set_yscale("log")
    label(axes[0], y="SSE", title=choice.verdict)
    axes[-1].set_xlabel("Number of clusters, K", color=MUTED)
    return axes


def _gridded(ax: Axes | None) -> Axes:
    ax = styled(ax, 8, 4)
    ax.grid(axis="y", color=RULE, linewidth=0.6)
    if ax.get_yscale() == "linear":
        ax.ticklabel_format(axis="y", useOffset=False)
    return ax


def _hide_rounding(ax: Axes) -> None:
    """Show at least 0.1% of the SSE, or a change in its last digits would fill the plot."""
    low, high = ax.get_ylim()
    if (lacking := 1e-3 * high - (high - low)) > 0:
        ax.set_ylim(low - lacking / 2, high + lacking / 2)
