"""The plot of a comparison, and the papers' figures."""

from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from rechw import plots
from rechw.datasets import Grid
from rechw.experiments.dataset import Dataset
from rechw.experiments.statistics import estimate
from rechw.io.atomic import check_destination
from rechw.plots.canvas import INK, PALETTE, RULE, VERBATIM, label, styled
from rechw.profiles import shortened
from rechw.result import Result

RecordsByMethod = dict[str, list[dict[str, Any]]]


def comparison_axes(datasets: dict[str, RecordsByMethod]) -> list[Axes]:
    """A row of two panels for each data set: the SSE and the time of each method's runs."""
    n_methods = len(next(iter(datasets.values())))
    height = min(len(datasets) * (1.0 + 0.3 * n_methods), 200)
    figure = Figure((11, height), layout="constrained")
    panels = figure.subplots(len(datasets), 2, squeeze=False, sharey=True, width_ratios=(3, 2))
    for (quality, speed), (name, methods) in zip(panels, datasets.items(), strict=True):
        _draw_runs(quality, methods, "sse")
        _draw_runs(speed, methods, "seconds")
        label(quality, "SSE of each run, with the mean and its 95% interval", title=shortened(name))
        label(speed, "Seconds")
        quality.set_yticks(range(n_methods), [shortened(each, 60) for each in methods], **VERBATIM)
        quality.set_ylim(n_methods - 0.5, -0.5)
        speed.set_xlim(left=0)
    return list(panels.flat)


def _draw_runs(ax: Axes, methods: RecordsByMethod, measure: str) -> None:
    styled(ax).grid(axis="x", color=RULE, linewidth=0.6)
    ax.ticklabel_format(axis="x", useOffset=False)
    ax.locator_params(axis="x", nbins=6)
    for row, runs in enumerate(methods.values()):
        values = [run[measure] for run in runs]
        spread = np.linspace(-0.3, 0.3, len(values) + 2)[1:-1]
        ax.plot(values, row + spread, "o", color=PALETTE[row % len(PALETTE)], alpha=0.55, mew=0)
        mean, margin = estimate(values)
        ax.errorbar(mean, row, xerr=margin, fmt="D", color=INK, markersize=4, capsize=3, lw=1.2)


def figure_folder(folder: str | PathLike[str]) -> Path:
    """Make `folder` and check that it is writable, so that a bad one fails before any work."""
    Path(folder).mkdir(parents=True, exist_ok=True)
    check_destination(Path(folder) / "figure.png")
    return Path(folder)


def save_partition(path: Path, title: str, data: Dataset, result: Result) -> None:
    """Draw `result` on `data`. Centres are recomputed, as the fit may have used fewer columns."""
    truth = None if data.labels is None else data.true_centers()
    centers = data.means(result.labels)
    _save(plots.partition(data.X, result.labels, centers, truth, ax=plots.new_axes()), title, path)


def save_sse_by_run(path: Path, title: str, result: Result) -> None:
    _save(plots.sse_by_run(result.runs, ax=plots.new_axes(8, 4)), title, path)


def save_worst_case(path: Path, title: str, grid: Grid, result: Result) -> None:
    _save(
        plots.worst_case(grid.X, result.labels, grid.labels, ax=plots.new_axes(7, 7)), title, path
    )


def _save(ax: Axes, title: str, path: Path) -> None:
    full_title = ". ".join(filter(None, [title, ax.get_title("left")]))
    label(ax, ax.get_xlabel(), ax.get_ylabel(), full_title)
    plots.save(ax, path)
