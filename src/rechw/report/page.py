"""Gathers what the report says, and fills its template."""

import base64
import io
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import jinja2
import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_hex

import rechw
from rechw import plots
from rechw.analysis import stability
from rechw.analysis.differences import Contrast
from rechw.analysis.segments import Segment, describe
from rechw.analysis.workloads import Workloads
from rechw.io.atomic import Location, atomic_write
from rechw.metrics import silhouette_rows
from rechw.plots.canvas import PALETTE
from rechw.plots.clusters import contrast_colors
from rechw.profiles import Profile, profile, readable, shortened
from rechw.result import Array, Result
from rechw.validation import as_matrix

_MOST_CLUSTERS = 200
_MOST_COLUMNS = 12
_SILHOUETTE_ROWS = 3000
_FIGURE_WIDTH = 6.5


class Findings(NamedTuple):
    """What is known of the clusters. A `Clustering` knows more than its matrix can tell."""

    profile: Profile
    segments: list[Segment]
    fitted: Contrast
    others: Contrast | None = None
    stability: Array | None = None
    remarks: Sequence[str] = ()
    workloads: Workloads | None = None


def render_report(
    X: Any,
    result: Result,
    *,
    columns: Sequence[str] | None = None,
    sample_weight: Any = None,
    clustered: Any = None,
    on_sphere: bool = False,
    title: str = "Clusters",
    details: Mapping[str, str] | None = None,
    notices: Sequence[str] = (),
    findings: Findings | None = None,
) -> str:
    """The report as HTML text.

    Args:
        X: (N, D) rows in original units.
        result: The fit.
        columns: Column names. By default a data frame's, or x1, x2 and so on.
        sample_weight: The fit's row weights.
        clustered: The rows as they were clustered, if they were scaled or rotated first.
        on_sphere: Whether the columns are a latitude and a longitude.
        title: The page's heading, such as the name of the data file.
        details: Further facts to list, such as {"Scaling": "standard", "Source": "till"}.
        notices: What the reader should know of the data, such as a `Clustering`'s `notices`.
        findings: From `Clustering.report`. By default they come from X.
    """
    labels, k = result.labels, len(result.centers)
    rows: dict[str, Any] = {
        "columns": columns,
        "sample_weight": sample_weight,
        "clustered": clustered,
    }
    if findings is None:
        summary = profile(X, labels, k, centers=result.centers, **rows)
        compared = Contrast.of_profile(summary)
        findings = Findings(summary, describe(summary.sizes, summary.shares, compared), compared)
    fitted = X if clustered is None else clustered
    members = np.flatnonzero(labels >= 0)
    fitted = as_matrix(fitted) if len(members) == len(labels) else as_matrix(fitted)[members]
    scores = silhouette_rows(fitted, labels[members], sample_size=max(_SILHOUETTE_ROWS, 10 * k))
    rows["on_sphere"] = on_sphere
    figures = {"map": plots.cluster_map(X, labels, ax=plots.new_axes(_FIGURE_WIDTH, 4.8), **rows)}
    if not np.isnan(scores.mean):
        ax = plots.new_axes(_FIGURE_WIDTH, 2.6)
        figures["silhouettes"] = plots.silhouettes(scores, labels[members], ax=ax)
    if len(result.history) > 1 and 0 < result.inertia < np.inf:
        ax = plots.new_axes(_FIGURE_WIDTH, 2.2)
        figures["progress"] = plots.search_progress(result.history, ax=ax)

    largest = np.sort(np.argsort(-findings.profile.shares, kind="stable")[:_MOST_CLUSTERS])
    return _template("page.html.jinja").render(
        title=shortened(title, 200),
        details=details or {},
        notices=notices,
        version=rechw.__version__,
        result=result,
        k=k,
        n_rows=len(members),
        n_outliers=len(labels) - len(members),
        columns=list(dict.fromkeys(feature.column for feature in findings.fitted.features)),
        on_sphere=on_sphere,
        is_scaled=clustered is not None,
        is_weighted=sample_weight is not None,
        shown=[findings.segments[j] for j in largest],
        most_columns=_MOST_COLUMNS,
        silhouette=scores.mean,
        n_scored=len(scores.rows),
        **findings._asdict(),
        **{name: _data_url(ax) for name, ax in figures.items()},
    )


def render_summary(
    segments: list[Segment], stabilities: Array, remarks: Sequence[str], notices: Sequence[str]
) -> str:
    """The clusters as a piece of HTML, for a notebook."""
    return _template("summary.html.jinja").render(
        shown=segments[:_MOST_CLUSTERS],
        k=len(segments),
        stability=stabilities,
        remarks=remarks,
        notices=notices,
    )


def write_report(path: Location, X: Any, result: Result, **options: Any) -> None:
    """Write `render_report(X, result, **options)` to a file, whole or not at all."""
    with atomic_write(path) as scratch:
        scratch.write_text(render_report(X, result, **options), encoding="utf-8")


def _template(name: str) -> jinja2.Template:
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
        in_words=stability.in_words,
        shade=lambda contrast: to_hex(shades.to_rgba(contrast)),
    )
    environment.globals.update(palette=PALETTE, about_stability=stability.EXPLANATION)
    return environment.get_template(name)


def _data_url(ax: Axes) -> str:
    """The figure as SVG whose text the browser sets, in any script that it has a font for."""
    image = io.BytesIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        ax.figure.savefig(image, format="svg", dpi=150, metadata={"Date": None})  # type: ignore[union-attr]
    return f"data:image/svg+xml;base64,{base64.b64encode(image.getvalue()).decode()}"
