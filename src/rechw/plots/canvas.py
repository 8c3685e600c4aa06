"""The style that all plots share, and the functions that create and save a figure."""

from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.ticker import MaxNLocator

from rechw.forks import delaying_forks
from rechw.io.atomic import Location, atomic_write, check_destination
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
    """Axes on a new figure of this size in inches, or an array of axes for several `rows`.

    pyplot does not track the figure, so it opens no window and need not be closed.
    """
    return Figure((width, height), layout="constrained").subplots(rows)


def check_plot_path(path: Location) -> None:
    """Refuse a path that `save` could not write, before any work."""
    check_destination(path)
    formats = FigureCanvasBase.get_supported_filetypes().keys() - {"pgf", "raw", "rgba"}
    as_choice(Path(path).suffix[1:].lower(), "plot file type", sorted(formats))


def save(ax: Any, path: Location) -> None:
    """Write the figure of one or several axes, in the format that the file name gives."""
    check_plot_path(path)
    image = BytesIO()  # The PDF writer would hide a full disk behind an error of its own.
    figure = np.ravel(ax)[0].figure
    _add_fallback_fonts(figure)
    figure.savefig(image, format=Path(path).suffix[1:].lower(), dpi=150)
    with atomic_write(path) as scratch:
        scratch.write_bytes(image.getvalue())


def _add_fallback_fonts(figure: Figure) -> None:
    """Let installed fonts draw the characters that the default font lacks, such as Chinese ones."""
    texts, default = figure.findobj(Text), font_manager.findfont(font_manager.FontProperties())
    lacking = {ord(c) for text in texts for c in text.get_text() if c.isprintable()}
    lacking -= font_manager.get_font(default).get_charmap().keys()
    families = []
    for entry in font_manager.fontManager.ttflist:
        if not lacking:
            break
        if "Last Resort" in entry.name:  # Its glyph for every character is a box.
            continue
        if drawn := lacking & font_manager.get_font(entry.fname).get_charmap().keys():
            families.append(entry.name)
            lacking -= drawn
    for text in texts if families else ():
        text.set_fontfamily([*text.get_fontfamily(), *families])


def styled(ax: Axes | None, width: float = 8, height: float = 6) -> Axes:
    """The caller's axes or new pyplot ones, in the shared look. No global setting changes."""
    if ax is None:
        with delaying_forks():
            from matplotlib import pyplot

        _, ax = pyplot.subplots(figsize=(width, height), layout="constrained")
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(RULE)
    ax.tick_params(color=RULE, labelcolor=MUTED, labelsize=9, which="both")
    ax.set_axisbelow(True)
    return ax


def label(ax: Axes, x: str = "", y: str = "", title: str = "") -> None:
    """Set the axis labels and the title, which are printed as they are."""
    ax.set_xlabel(x, color=MUTED, **VERBATIM)
    ax.set_ylabel(y, color=MUTED, **VERBATIM)
    ax.set_title(title, loc="left", color=INK, fontsize=11, **VERBATIM)


def legend(ax: Axes) -> None:
    """Add the legend above the axes, where it hides no data."""
    ax.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2, frameon=False, labelcolor=MUTED)


def whole_numbers(most_ticks: int = 10) -> MaxNLocator:
    """A locator that puts ticks only on whole numbers."""
    return MaxNLocator(most_ticks, integer=True, steps=[1, 2, 5, 10], min_n_ticks=1)
