"""Gathers what the report says, and fills its template."""

import base64
import io
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import jinja2
import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_hex

import rechw
from rechw import plots
from rechw.io.atomic import Location, atomic_write
from rechw.metrics import silhouette_rows
from rechw.plots.canvas import PALETTE, shortened
from rechw.plots.clusters import contrast_colors
from rechw.profiles import profile, readable
from rechw.result import Result
from rechw.validation import as_matrix

_MOST_CLUSTERS = 200
_MOST_COLUMNS = 10
_SILHOUETTE_ROWS = 5000
_FIGURE_WIDTH = 10


def render_report(
    X: Any,
    result: Result,
    *,
    columns: Sequence[str] | None = None,
    sample_weight: Any = None,
    clustered: Any = None,
    title: str = "Clusters",
    details: Mapping[str, str] | None = None,
    notices: Sequence[str] = (),
) -> str:
    """The report as HTML text.

    Args:
        X: (N, D) rows in original units.
        result: The fit.
        columns: Column names. By default a data frame's, or x1, x2 and so on.
        sample_weight: The fit's row weights.
        clustered: The rows as they were clustered, if they were scaled or rotated first.
        title: The page's heading, such as the name of the data file.
        details: Further facts to list, such as {"Scaling": "standard", "Source": "till"}.
        notices: What the reader should know of the data, such as a `Clustering`'s `notices`.
    """
    labels, k = result.labels, len(result.centers)
    rows: dict[str, Any] = {
        "columns": columns,
        "sample_weight": sample_weight,
        "clustered": clustered,
    }
    summary = profile(X, labels, k, centers=result.centers, **rows)
    fitted = X if clustered is None else clustered
    members = np.flatnonzero(labels >= 0)
    fitted = as_matrix(fitted)[members]
    scores = silhouette_rows(fitted, labels[members], sample_size=max(_SILHOUETTE_ROWS, 10 * k))
    scored = labels[members][scores.rows]
    with np.errstate(invalid="ignore"):
        means = np.bincount(scored, scores.values, k) / np.bincount(scored, minlength=k)

    figures = {"map": plots.cluster_map(X, labels, ax=plots.new_axes(_FIGURE_WIDTH, 6.5), **rows)}
    if not np.isnan(scores.mean):
        ax = plots.new_axes(_FIGURE_WIDTH, 3.4)
        figures["silhouettes"] = plots.silhouettes(scores, labels[members], ax=ax)
    if len(result.history) > 1 and 0 < result.inertia < np.inf:
        ax = plots.new_axes(_FIGURE_WIDTH, 2.8)
        figures["progress"] = plots.search_progress(result.history, ax=ax)

    return _template().render(
        title=shortened(title, 200),
        details=details or {},
        notices=notices,
        version=rechw.__version__,
        result=result,
        profile=summary,
        k=k,
        is_scaled=clustered is not None,
        is_weighted=sample_weight is not None,
        clusters=np.sort(np.argsort(-summary.shares, kind="stable")[:_MOST_CLUSTERS]),
        shown=summary.telling_columns(_MOST_COLUMNS),
        contrasts=summary.contrasts,
        digits=summary.digits,
        swatches=PALETTE if k <= len(PALETTE) else None,
        silhouette=scores.mean,
        n_scored=len(scored),
        cluster_silhouettes=means,
        **{name: _data_url(ax) for name, ax in figures.items()},
    )


def write_report(path: Location, X: Any, result: Result, **options: Any) -> None:
    """Write `render_report(X, result, **options)` to a file, whole or not at all."""
    with atomic_write(path) as scratch:
        scratch.write_text(render_report(X, result, **options), encoding="utf-8")


def _template() -> jinja2.Template:
    shades: Any = contrast_colors()
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, ""),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        readable=readable,
        shortened=shortened,
        percent=lambda share: f"{share:.1%}",
        hundredths=lambda value: "–" if np.isnan(value) else f"{value:z.2f}",
        count=lambda n, noun: f"{n:,} {noun}{'s' * (n != 1)}",
        shade=lambda contrast: to_hex(shades.to_rgba(contrast)),
    )
    return environment.get_template("page.html.jinja")


def _data_url(ax: Axes) -> str:
    """The figure as SVG whose text the browser sets, in any script that it has a font for."""
    image = io.BytesIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        ax.figure.savefig(image, format="svg", dpi=150, metadata={"Date": None})  # type: ignore[union-attr]
    return f"data:image/svg+xml;base64,{base64.b64encode(image.getvalue()).decode()}"
