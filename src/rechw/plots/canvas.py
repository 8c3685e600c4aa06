"""The look that all plots share, and the way to and from a figure."""

from os import PathLike
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.figure import Figure

from rechw.validation import as_choice

INK = "#1f2733"
MUTED = "#5f6b7a"
RULE = "#d9dee5"
ACCENT = "#2f6fb5"
ALERT = "#d1342f"
PALETTE = (
    "#3b7dc4",
    "#f08c2e",
    "#35a070",
    "#dd5058",
    "#8f6bc9",
    "#36b6c9",
    "#e583bd",
    "#d9b526",
    "#96674a",
    "#97bf45",
)

# Matplotlib would otherwise read "$" and "_" in a column name as mathematics or TeX.
VERBATIM: dict[str, Any] = {"parse_math": False, "usetex": False}


def new_axes(width: float = 8, height: float = 6, rows: int = 1) -> Any:
    """Axes (an array of them for several rows) that pyplot does not track: no window, no leak."""
    return Figure((width, height), layout="constrained").subplots(rows, sharex=True)


def as_plot_format(path: str | PathLike[str]) -> str:
    """The image format that a file name asks for."""
    formats = FigureCanvasBase.get_supported_filetypes().keys() - {"pgf", "raw", "rgba"}
    return as_choice(Path(path).suffix[1:].lower(), "plot file type", sorted(formats))


def save(ax: Any, path: str | PathLike[str]) -> None:
    """Write the figure of one or several axes, in the format that the file name gives."""
    figure = (ax if isinstance(ax, Axes) else ax[0]).figure
    figure.savefig(path, format=as_plot_format(path), dpi=150)


def styled(ax: Axes | None, width: float = 8, height: float = 6) -> Axes:
    """The caller's axes or new pyplot ones, in the shared look. No global setting changes."""
    if ax is None:
        from matplotlib import pyplot

        _, ax = pyplot.subplots(figsize=(width, height), layout="constrained")
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(RULE)
    ax.tick_params(color=RULE, labelcolor=MUTED, labelsize=9, which="both")
    ax.set_axisbelow(True)
    return ax


def label(ax: Axes, x: str = "", y: str = "", title: str = "") -> None:
    ax.set_xlabel(x, color=MUTED, **VERBATIM)
    ax.set_ylabel(y, color=MUTED, **VERBATIM)
    ax.set_title(title, loc="left", color=INK, fontsize=11, **VERBATIM)


def shortened(name: str, length: int = 40) -> str:
    """A name on one line, without the control characters that an SVG file cannot hold."""
    name = "".join(character if character.isprintable() else " " for character in name)
    return name if len(name) <= length else f"{name[: length - 1]}…"
