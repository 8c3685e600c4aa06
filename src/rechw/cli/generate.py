"""`rechw generate`: data whose true clusters are known."""

import io
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rechw.cli.options import Seed, option
from rechw.cli.output import notice
from rechw.errors import InputError

if TYPE_CHECKING:
    import polars as pl

_OPTIONS = {
    "grid": ("side", "size", "radius", "noise", "motion", "gap"),
    "customers": ("rows", "blanks", "truth"),
}
_KEYWORDS = {"size": "cluster_size", "rows": "n_rows"}
_FORMATS = (".csv", ".tsv", ".parquet")


def generate(
    kind: Annotated[
        str,
        typer.Argument(
            metavar="KIND",
            help="grid: well-separated round clusters. customers: a made-up shop's export.",
        ),
    ] = "grid",
    *,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="FILE", help=".csv, .tsv or .parquet. Default: print CSV."
        ),
    ] = None,
    side: Annotated[
        int | None, option("--side", "N", "grid: clusters along each edge. Default: 5.")
    ] = None,
    size: Annotated[
        int | None, option("--size", "N", "grid: points in each cluster. Default: 40.")
    ] = None,
    radius: Annotated[
        float | None, option("--radius", "R", "grid: each cluster's radius. Default: 10.")
    ] = None,
    noise: Annotated[
        float | None, option("--noise", "SHARE", "grid: extra points, labelled -1; 0.3 adds 30%.")
    ] = None,
    motion: Annotated[
        float | None,
        option("--motion", "DISTANCE", "grid: how far a centre may lie from its place."),
    ] = None,
    gap: Annotated[
        float | None,
        option("--gap", "RADII", "grid: the least gap between clusters. Default: 5.83."),
    ] = None,
    rows: Annotated[
        int | None, option("--rows", "N", "customers: the number of rows. Default: 1200.")
    ] = None,
    blanks: Annotated[
        float | None,
        option("--blanks", "SHARE", "customers: the share of empty cells. Default: 0.01."),
    ] = None,
    truth: Annotated[
        bool | None, typer.Option("--truth", help="customers: add each one's true segment.")
    ] = None,
    seed: Seed = 0,
) -> None:
    """Make example data whose true clusters are known."""
    from rechw.datasets import make_customers
    from rechw.io.atomic import atomic_write
    from rechw.validation import as_choice

    values = (side, size, radius, noise, motion, gap, rows, blanks, truth)
    named = zip(_OPTIONS["grid"] + _OPTIONS["customers"], values, strict=True)
    given = {name: value for name, value in named if value is not None}
    as_choice(kind, "kind of data", _OPTIONS)
    if foreign := [name for name in given if name not in _OPTIONS[kind]]:
        raise InputError(f"--{foreign[0]} does not apply to {kind}")
    suffix = output.suffix.lower() if output else ".csv"
    if suffix not in _FORMATS:
        raise InputError(f"cannot tell a format from {output}; end it with {', '.join(_FORMATS)}")
    make: Any = _make_grid if kind == "grid" else make_customers
    table = make(**{_KEYWORDS.get(name, name): given[name] for name in given}, random_state=seed)

    content = io.BytesIO()
    if suffix == ".parquet":
        table.write_parquet(content)
    else:
        table.write_csv(content, separator="\t" if suffix == ".tsv" else ",")
    if output is None:
        sys.stdout.buffer.write(content.getvalue())
        return
    with atomic_write(output) as scratch:
        scratch.write_bytes(content.getvalue())
    notice(f"Wrote {len(table):,} rows to {output}.")


def _make_grid(**options: Any) -> "pl.DataFrame":
    import polars as pl

    from rechw.datasets import make_grid

    grid = make_grid(**options)
    return pl.DataFrame({"x": grid.X[:, 0], "y": grid.X[:, 1], "label": grid.labels})
