"""The SSE against time, runs and K."""

from collections.abc import Iterable

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from rechw.errors import InputError
from rechw.plots.canvas import ACCENT, MUTED, RULE, label, styled
from rechw.result import Run, Step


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
    label(ax, "Seconds", "Lowest SSE so far")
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
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2, frameon=False, labelcolor=MUTED)
    label(ax, "Run", "SSE")
    return ax


def _gridded(ax: Axes | None) -> Axes:
    ax = styled(ax, 8, 4)
    ax.grid(axis="y", color=RULE, linewidth=0.6)
    ax.ticklabel_format(axis="y", useOffset=False)
    return ax
