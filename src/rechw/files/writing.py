"""Writes a table back with each row's cluster, leaving its cells as they were."""

from pathlib import Path

import numpy as np
import polars as pl

from rechw.errors import InputError
from rechw.files.atomic import Location, atomic_write
from rechw.files.features import Features
from rechw.files.limits import check_width
from rechw.files.numbers import UNITS, columns_matching
from rechw.files.table import Table, free_name, renamed
from rechw.files.xlsx_writing import EXCEL_COLUMNS, EXCEL_ROWS, Column, write_workbook
from rechw.result import Array

LABEL_FORMATS = (".txt", ".npy", ".pa")
TABLE_FORMATS = (".csv", ".tsv", ".parquet", ".xlsx")
FORMATS = TABLE_FORMATS + LABEL_FORMATS
NO_CLUSTER = -1

_FORMULA = r"(?s)^\s*([=@+]|-.*[^0-9.])"
_NO_FORMULA = r"^\s*([+-][$€£¥₹]?[\d\s.,'’]*([eE][+-]?\d+)?\s*[%$€£¥₹]?|--)\s*$"


def check_format(path: Location, table: Table | None = None) -> str:
    """The suffix of an output, if that format exists and can hold the table."""
    suffix = Path(path).suffix.lower()
    if suffix not in FORMATS:
        raise InputError(f"cannot tell a format from {path}; end it with {', '.join(FORMATS)}")
    n_rows, n_columns = (0, 0) if table is None else table.cells.shape
    if suffix == ".xlsx" and (n_rows > EXCEL_ROWS or n_columns + 2 > EXCEL_COLUMNS):
        raise InputError(
            f"a sheet holds {EXCEL_ROWS:,} rows and {EXCEL_COLUMNS:,} columns; "
            "write .csv or .parquet"
        )
    if suffix not in LABEL_FORMATS:
        check_width(n_columns, f"For {suffix} output, the table")
    return suffix


def in_place(kept: Array, values: Array, filler: float) -> Array:
    """One value for each row of the table, from one for each kept row."""
    if len(values) == len(kept):
        return values
    spread = np.full(len(kept), filler, values.dtype)
    spread[kept] = values
    return spread


def result_columns(table: Table, labels: Array, distances: Array) -> list[pl.Series]:
    """`cluster` and `distance` under names that are free, and null for a row with no cluster."""
    taken = {name.lower() for name in table.names}
    cluster = pl.Series(free_name("cluster", taken), labels)
    return [
        cluster.scatter(np.flatnonzero(labels == NO_CLUSTER), None),
        pl.Series(free_name("distance", taken), distances, nan_to_null=True),
    ]


def write_result(path: Location, features: Features, labels: Array, distances: Array) -> list[str]:
    """Write one label and distance for each row of the table. Returns notices for the user."""
    table = features.table
    suffix = check_format(path, table)
    if suffix in LABEL_FORMATS:
        _write_labels(path, labels)
        return []
    added = result_columns(table, labels, distances)
    notices = []
    if [cells.name for cells in added] != ["cluster", "distance"]:
        notices.append(
            f"A name was taken, so the new columns are {added[0].name} and {added[1].name}."
        )
    header = [*(table.header or table.names), *(cells.name for cells in added)]
    if suffix in (".csv", ".tsv"):
        separator = "\t" if suffix == ".tsv" else ";" if table.separator == ";" else ","
        if table.decimal_mark == ",":
            added[1] = added[1].cast(pl.String).str.replace(".", ",", literal=True)
        return notices + write_csv(
            path, table.frame.hstack(added), header, separator, table.needs_bom
        )
    frame = typed_frame(features).hstack(added)
    with atomic_write(path) as scratch:
        if suffix == ".xlsx":
            used = set(features.names)
            write_workbook(
                scratch, header, [_sheet_column(table, c, c.name in used) for c in frame]
            )
        else:
            is_usable = len(set(header)) == len(header) and all(header)
            _write_parquet(scratch, renamed(frame, header) if is_usable else frame)
    return notices


def typed_frame(features: Features) -> pl.DataFrame:
    """The table, with a text file's columns as numbers wherever nothing is lost by that."""
    table, used = features.table, set(features.names)
    if table.separator is None:
        return table.frame
    columns = []
    for cells in table.frame:
        values = cells.cast(pl.Int64, strict=False)
        if not values.cast(pl.String).equals(cells):
            values = _exact_numbers(table, cells.name) if cells.name in used else cells
        columns.append(values if values.count() == cells.count() > 0 else cells)
    return pl.DataFrame(columns)


def _exact_numbers(table: Table, name: str) -> pl.Series:
    """A text column's numbers, with null where one would lose a leading zero or a unit."""
    cells = table.column(name)
    if cells.dtype != pl.String:
        return cells
    says_more = cells.str.contains(rf"^\s*0\d|{UNITS}").arg_true()
    return table.numbers(name).clone().scatter(says_more, None).alias(name)


def _write_labels(path: Location, labels: Array) -> None:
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
    if not (names := columns_matching(frame, _FORMULA)):
        return frame, 0
    cells = {name: pl.nth(frame.get_column_index(name)) for name in names}
    runs = {n: c.str.contains(_FORMULA) & ~c.str.contains(_NO_FORMULA) for n, c in cells.items()}
    marked = [pl.when(runs[n]).then("'" + c).otherwise(c).alias(n) for n, c in cells.items()]
    return frame.with_columns(marked), sum(frame.select(runs.values()).sum().row(0))


def _write_parquet(path: Path, frame: pl.DataFrame) -> None:
    try:
        frame.write_parquet(path)
    except pl.exceptions.PolarsError as error:  # This is how it reports a full disk.
        raise OSError(str(error)) from error


def _sheet_column(table: Table, cells: pl.Series, is_feature: bool) -> Column:
    """A sheet's column can hold numbers beside an n/a."""
    is_mixed = is_feature and cells.dtype == pl.String
    return Column(_as_text(cells), _exact_numbers(table, cells.name) if is_mixed else None)
