"""Options that several commands share.

A command's parameter that is annotated with a dataclass, such as `reading: Reading`, stands for
all of that dataclass's fields as options.
"""

import functools
import inspect
from collections.abc import Callable, Iterable
from dataclasses import dataclass, is_dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

Data = Annotated[
    str,
    typer.Argument(
        metavar="DATA",
        help="CSV, TSV or whitespace text (also gzipped, or - for standard input), Parquet, xlsx, "
        ".npy, .npz, .mat or ARFF; or a folder of Parquet files, or a Zarr array.",
    ),
]
Seed = Annotated[
    int, typer.Option("--seed", min=0, metavar="N", help="The same seed gives the same result.")
]
Jobs = Annotated[
    int | None, typer.Option("--jobs", "-j", metavar="N", help="Threads. Default: all cores.")
]
Json = Annotated[bool, typer.Option("--json", help="Print the result as one JSON object.")]
Output = Annotated[
    Path | None,
    typer.Option(
        "--output",
        "-o",
        metavar="FILE",
        help="Write every row with its cluster and distance: .csv, .tsv, .parquet or .xlsx. "
        "A .txt, .npy or .pa file gets the labels alone.",
    ),
]
Plot = Annotated[
    Path | None, typer.Option("--plot", metavar="FILE", help="Draw the result: .png, .svg or .pdf.")
]
Scheduler = Annotated[
    str | None,
    typer.Option("--scheduler", metavar="ADDRESS", help="Run on this existing Dask cluster."),
]
Metric = Annotated[
    str | None,
    typer.Option(
        "--metric", metavar="NAME", help="euclidean, or cosine to go by the rows' directions."
    ),
]
Missing = Annotated[
    str | None,
    typer.Option(
        "--missing",
        metavar="HOW",
        help="Blank cells: auto fills in the median and leaves out what is mostly blank; error "
        "stops, drop leaves the row out, mean fills in the mean. Default: the model's, or auto.",
    ),
]


def option(name: str, metavar: str, help: str) -> Any:
    return typer.Option(name, metavar=metavar, help=help)


@dataclass(frozen=True)
class Reading:
    """What settles an ambiguous file: the keywords of `read_table`."""

    separator: Annotated[
        str | None, option("--separator", "CHAR", "Between cells: a character, tab or space.")
    ] = None
    decimal: Annotated[str | None, option("--decimal", "MARK", "Decimal mark: point or comma.")] = (
        None
    )
    header: Annotated[
        bool | None,
        typer.Option("--header/--no-header", help="Whether the first row names the columns."),
    ] = None
    skip_rows: Annotated[
        int | None, option("--skip-rows", "N", "Lines above the table to pass over.")
    ] = None
    encoding: Annotated[
        str | None,
        option("--encoding", "NAME", "Of a text file, such as cp1252. Default: Unicode."),
    ] = None
    sheet: Annotated[
        str | None, option("--sheet", "NAME", "The sheet of a workbook, or array of .npz or .mat.")
    ] = None


@dataclass(frozen=True)
class Columns:
    """Which columns play which part, and how they are prepared."""

    columns: Annotated[
        list[str] | None,
        option(
            "--columns",
            "A,B",
            "The features: names, positions, ranges (age-spend) or patterns ('Mnt*'). "
            "Default: all but identifiers and free text.",
        ),
    ] = None
    exclude: Annotated[
        list[str] | None, option("--exclude", "A,B", "Columns that are not features.")
    ] = None
    weights: Annotated[str | None, option("--weights", "COLUMN", "Each row's weight.")] = None
    truth: Annotated[
        str | None, option("--truth", "COLUMN|FILE", "True labels to compare the clusters with.")
    ] = None
    text: Annotated[
        str | None, option("--text", "COLUMN", "Cluster this free text, or describe by it.")
    ] = None
    missing: Missing = None
    totals: Annotated[
        str,
        option("--totals", "HOW", "Rows that sum others: drop, keep, or auto to go by the label."),
    ] = "auto"
    scale: Annotated[
        str | None,
        option(
            "--scale",
            "HOW",
            "auto (default) prepares each column by its kind. none, standard, minmax, max and "
            "unit (row length) take only the numbers.",
        ),
    ] = None
    prepare: Annotated[
        list[str] | None,
        option(
            "--prepare",
            "COLUMN=HOW",
            "Override auto for a column: number, log, raw, category, date, day-first or "
            "month-first. Repeat it for more.",
        ),
    ] = None


def with_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """`command`, with each dataclass parameter spread into its fields for Typer to see."""
    parameters = inspect.signature(command, eval_str=True).parameters
    groups: dict[str, Any] = {
        name: parameter.annotation
        for name, parameter in parameters.items()
        if is_dataclass(parameter.annotation)
    }
    fields = {name: inspect.signature(group).parameters for name, group in groups.items()}

    @functools.wraps(command)
    def gathered(**values: Any) -> None:
        for name, group in groups.items():
            values[name] = group(**{field: values.pop(field) for field in fields[name]})
        command(**values)

    def spread(name: str) -> Iterable[inspect.Parameter]:
        return fields[name].values() if name in groups else [parameters[name]]

    flat = [each.replace(kind=each.KEYWORD_ONLY) for name in parameters for each in spread(name)]
    gathered.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    gathered.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    return gathered
