"""Writes a table back with some added columns, leaving its cells as they were."""

from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from rechw.errors import InputError
from rechw.forks import delaying_forks
from rechw.io.atomic import Location, atomic_write, check_destination
from rechw.io.capacity import check_width
from rechw.io.geojson import write_points
from rechw.io.notation import parse_numbers
from rechw.io.table import Table, with_names
from rechw.io.xlsx_writing import EXCEL_COLUMNS, EXCEL_DIGITS, EXCEL_ROWS, write_workbook
from rechw.result import Array

LABEL_FORMATS = (".txt", ".npy", ".pa")
FORMATS = (".csv", ".tsv", ".parquet", ".xlsx", ".geojson", *LABEL_FORMATS)

_FORMULA = r"(?s)^\s*([=@+]|-.*[^0-9.])"
_NO_FORMULA = r"^\s*([+-][$€£¥₹]?[\d\s.,'’]*([eE][+-]?\d+)?\s*[%$€£¥₹]?|--)\s*$"


def check_format(path: Location, table: Table | None = None) -> str:
    """The suffix of an output, if that format exists and can hold the table."""
    suffix = Path(path).suffix.lower()
    if suffix not in FORMATS:
        raise InputError(f"cannot tell a format from {path}; end it with {', '.join(FORMATS)}")
    n_rows, n_columns = (0, 0) if table is None else table.cells.shape
    if suffix == ".xlsx" and (n_rows > EXCEL_ROWS or n_columns + 3 > EXCEL_COLUMNS):
        raise InputError(
            f"a sheet holds {EXCEL_ROWS:,} rows and {EXCEL_COLUMNS:,} columns; "
            "write .csv or .parquet"
        )
    if suffix not in LABEL_FORMATS:
        check_width(n_columns, f"For {suffix} output, the table")
    check_destination(path, [] if table is None else [table.source])
    return suffix


def write_table(
    path: Location, table: Table, added: list[pl.Series], numeric: Collection[str], mark: str
) -> list[str]:
    """Write the table and the `added` columns. Returns notices for the user.

    The text in the `numeric` columns has the decimal `mark`, and goes out as numbers where the
    format has them.
    """
    suffix = check_format(path, table)
    own = list(table.header or table.names)
    header = [*own, *(cells.name for cells in added)]
    if suffix in (".csv", ".tsv"):
        separator = "\t" if suffix == ".tsv" else ";" if table.separator == ";" else ","
        texts = [c.cast(str).str.replace(r"\.", mark) if c.dtype.is_float() else c for c in added]
        frame = table.frame.hstack(added if mark == "." else texts)
        return write_csv(path, frame, header, separator, table.needs_bom)
    frame = typed_frame(table, numeric, mark)
    with atomic_write(path) as scratch:
        if suffix == ".xlsx":
            columns = [_sheet_column(table, c, c.name in numeric, mark) for c in frame]
            write_workbook(scratch, header, [*columns, *added])
        else:
            with delaying_forks():
                from rechw.io.parquet import write_parquet

            frame = with_names(frame, own) if len(set(own)) == len(own) and all(own) else frame
            write_parquet(scratch, frame if table.arrow is None else table.arrow, added)
    return []


def write_places(
    path: Location, frame: pl.DataFrame, added: list[pl.Series], places: Array
) -> None:
    """Write a `typed_frame` and the `added` columns as GeoJSON points at these degrees."""
    columns = [
        cells.cast(pl.String) if cells.dtype == pl.Time else _as_text(cells) for cells in frame
    ]
    write_points(path, pl.DataFrame([*columns, *added]), places)


def typed_frame(table: Table, numeric: Collection[str], mark: str) -> pl.DataFrame:
    """The table, with a text file's columns as numbers wherever nothing is lost by that."""
    if table.separator is None:
        return table.frame
    columns = []
    for cells in table.frame:
        values = cells.cast(pl.Int64, strict=False)
        if not values.cast(pl.String).equals(cells):
            values = _exact_numbers(cells, mark) if cells.name in numeric else cells
        columns.append(values if values.count() == cells.count() > 0 else cells)
    return pl.DataFrame(columns)


def _exact_numbers(cells: pl.Series, mark: str) -> pl.Series:
    """Text as numbers, with null where one would lose a leading zero or its last digits."""
    says_more = cells.str.contains(rf"^\s*(0\d|-?\d{{{EXCEL_DIGITS + 1}}})").arg_true()
    return parse_numbers(cells, mark).fill_nan(None).scatter(says_more, None)


def write_labels(path: Location, labels: Array) -> None:
    with atomic_write(path) as scratch, scratch.open("wb") as stream:
        if scratch.suffix.lower() == ".npy":
            np.save(stream, labels)
            return
        if scratch.suffix.lower() == ".pa":
            labels = labels + 1
            stream.write(
                f"VQ PARTITIONING 2.0\n{labels.max()}\n{len(labels)}\n{'-' * 37}\n".encode()
            )
        stream.write(pl.DataFrame(labels).write_csv(include_header=False).encode())


def write_csv(
    path: Location, frame: pl.DataFrame, header: list[str], separator: str, has_bom: bool
) -> list[str]:
    """Atomically, with no cell that a spreadsheet would run. Returns notices for the user."""
    # The header goes out as a row, since its names need not be distinct.
    frames = [pl.DataFrame([[name or None for name in header]], orient="row"), frame]
    (names, in_names), (rows, in_rows) = map(_guarded, frames)
    with atomic_write(path) as scratch, scratch.open("wb") as stream:
        names.write_csv(stream, include_header=False, separator=separator, include_bom=has_bom)
        rows.write_csv(stream, include_header=False, separator=separator)
    if not in_names + in_rows:
        return []
    return [
        f"Put ' before cells that a spreadsheet would run as formulas ({in_names + in_rows:,}). "
        "Parquet and xlsx output need no such mark."
    ]


def _as_text(cells: pl.Series) -> pl.Series:
    """Text for the types that a CSV file or a sheet has no cell for, or that may hide text."""
    if cells.dtype in (pl.Categorical, pl.Enum):
        return cells.cast(pl.String)
    if cells.dtype.is_nested() or cells.dtype in (pl.Binary, pl.Duration, pl.Object):
        texts = [None if cell is None else str(cell) for cell in cells.to_list()]
        return pl.Series(cells.name, texts, pl.String)
    return cells


def _guarded(frame: pl.DataFrame) -> tuple[pl.DataFrame, int]:
    """With ' before each cell that a spreadsheet would run, and how many there are."""
    frame = pl.DataFrame([_as_text(cells) for cells in frame])
    found = frame.select(pl.col(pl.String).str.contains(_FORMULA).any())
    if not (names := [column.name for column in found if column[0]]):
        return frame, 0
    cells = {name: pl.nth(frame.get_column_index(name)) for name in names}
    runs = {n: c.str.contains(_FORMULA) & ~c.str.contains(_NO_FORMULA) for n, c in cells.items()}
    marked = [pl.when(runs[n]).then("'" + c).otherwise(c).alias(n) for n, c in cells.items()]
    return frame.with_columns(marked), sum(frame.select(runs.values()).sum().row(0))


def _sheet_column(table: Table, cells: pl.Series, is_numeric: bool, mark: str) -> Iterable[Any]:
    """A sheet's column can hold numbers beside an n/a."""
    if (position := table.positions[cells.name]) in table.mixed:
        return (None if cell == "" else cell for cell in table.mixed[position])
    if is_numeric and cells.dtype == pl.String:
        pairs = zip(cells, _exact_numbers(cells, mark), strict=True)
        return (cell if value is None else value for cell, value in pairs)
    if cells.dtype.is_integer() and (cells.cast(pl.Float64).abs() >= 10**EXCEL_DIGITS).any():
        return cells.cast(pl.String)
    if cells.dtype.is_float():
        return cells.fill_nan(None)
    return cells if cells.dtype == pl.Duration else _as_text(cells)
