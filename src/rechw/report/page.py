"""Gathers what the report says, and fills its template."""

from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any

from rechw.result import Result


def render_report(
    X: Any,
    result: Result,
    *,
    columns: Sequence[str] | None = None,
    sample_weight: Any = None,
    clustered: Any = None,
    title: str = "Clusters",
    details: Mapping[str, str] | None = None,
) -> str:
    """The report as HTML text.

    Args:
        X: (N, D) rows in original units.
        result: The fit.
        columns: Column names. By default a data frame's, or x1, x2 and so on.
        sample_weight: The fit's row weights.
        clustered: The rows as they were clustered, if they were scaled or rotated first.
        title: The page's heading, such as the name of the data file.
        details: Further facts to list, such as {"Scaling": "standard", "Skipped": "id (text)"}.
    """
    raise NotImplementedError


def write_report(path: str | PathLike[str], X: Any, result: Result, **options: Any) -> None:
    """Write `render_report(X, result, **options)` to a file, whole or not at all."""
    raise NotImplementedError
