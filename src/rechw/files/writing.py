"""Writes a table back with each row's cluster, leaving its cells as they were."""

import datetime
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from rechw.errors import InputError
from rechw.files.atomic import Location, atomic_write
from rechw.files.features import Features
from rechw.files.limits import check_width
from rechw.files.numbers import is_blank, to_numbers
from rechw.files.table import Table, free_name
from rechw.result import Array

LABEL_FORMATS = (".txt", ".npy", ".pa")
TABLE_FORMATS = (".csv", ".tsv", ".parquet", ".xlsx")
FORMATS = TABLE_FORMATS + LABEL_FORMATS
NO_CLUSTER = -1
EXCEL_ROWS, EXCEL_COLUMNS, EXCEL_CHARACTERS, EXCEL_DIGITS = 2**20 - 1, 2**14, 2**15 - 1, 15

_FORMULA = r"^\s*[=@+-]"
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
        return notices + _write_text(
            path, table.frame.hstack(added), header, separator, table.has_bom
        )
    frame = table.frame
    if table.separator is not None:
        used = set(features.names)
        frame = pl.DataFrame([_typed(cells, table, cells.name in used) for cells in frame])
    frame = frame.hstack(added)
    with atomic_write(path) as scratch:
        if suffix == ".xlsx":
            _write_workbook(scratch, frame, header)
        else:
            is_usable = len(set(header)) == len(header) and all(header)
            _write_parquet(
                scratch,
                frame.rename(dict(zip(frame.columns, header, strict=True))) if is_usable else frame,
            )
    return notices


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


def _write_text(
    path: Location, frame: pl.DataFrame, header: list[str], separator: str, has_bom: bool
) -> list[str]:
    # The header goes out as a row, since its names need not be distinct.
    original = [pl.Series(header), *map(_as_text, frame)]
    guarded, counts = zip(*map(_guarded, original), strict=True)
    names = pl.DataFrame([[name or None for name in guarded[0]]], orient="row")
    with atomic_write(path) as scratch, scratch.open("wb") as stream:
        names.write_csv(stream, include_header=False, separator=separator, include_bom=has_bom)
        pl.DataFrame(guarded[1:]).write_csv(stream, include_header=False, separator=separator)
    if not any(counts):
        return []
    return [
        f"Put ' before cells that a spreadsheet would run as formulas ({sum(counts):,}). "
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


def _guarded(cells: pl.Series) -> tuple[pl.Series, int]:
    """With ' before each cell that a spreadsheet would run, and how many there are."""
    if cells.dtype != pl.String:
        return cells, 0
    rows = cells.str.contains(_FORMULA).arg_true()
    rows = rows.filter(cells.gather(rows).cast(pl.Float64, strict=False).is_null())
    rows = rows.filter(~cells.gather(rows).str.contains(_NO_FORMULA))
    if rows.is_empty():
        return cells, 0
    return cells.clone().scatter(rows, "'" + cells.gather(rows)), len(rows)


def _typed(cells: pl.Series, table: Table, is_feature: bool) -> pl.Series:
    """A text file's column as numbers, if nothing is lost by that."""
    whole = cells.cast(pl.Int64, strict=False)
    if whole.cast(pl.String).equals(cells):
        return whole if whole.count() else cells
    if not is_feature or cells.str.contains(r"^\s*0\d|[$€£¥₹%]").any():
        return cells
    values = to_numbers(cells, table.decimal_mark)
    return values if (values.is_not_null() | is_blank(cells)).all() else cells


def _write_parquet(path: Path, frame: pl.DataFrame) -> None:
    try:
        frame.write_parquet(path)
    except pl.exceptions.PolarsError as error:  # This is how it reports a full disk.
        raise OSError(str(error)) from error


def _write_workbook(path: Path, frame: pl.DataFrame, header: list[str]) -> None:
    import xlsxwriter
    from xlsxwriter.exceptions import FileCreateError

    columns = [_for_sheet(_as_text(cells)) for cells in frame]
    # Its scratch files hold the user's rows, so they go whatever happens.
    with tempfile.TemporaryDirectory() as folder:
        options = {
            "constant_memory": True,
            "tmpdir": folder,
            "nan_inf_to_errors": True,
            "use_zip64": True,
        }
        book = xlsxwriter.Workbook(path, options)
        sheet = book.add_worksheet()
        sheet.freeze_panes(1, 0)
        sheet.add_write_handler(str, _write_string)
        shapes = {
            datetime.date: "yyyy-mm-dd",
            datetime.datetime: "yyyy-mm-dd hh:mm:ss",
            datetime.time: "hh:mm:ss",
        }
        for position, cells in enumerate(columns):
            shape = shapes.get(cells.dtype.to_python())
            width = max(20 if shape else 12, min(40, len(header[position]) + 2))
            sheet.set_column(
                position, position, width, shape and book.add_format({"num_format": shape})
            )
        sheet.write_row(0, 0, header, book.add_format({"bold": True}))
        for row, values in enumerate(pl.DataFrame(columns).iter_rows(), 1):
            sheet.write_row(row, 0, values)
        try:
            book.close()
        except FileCreateError as error:
            raise error.args[0] from None


def _write_string(sheet: Any, row: int, column: int, text: str, style: Any = None) -> int:
    """Left to itself the writer makes formulas and links of text, and takes <r>...</r> for XML."""
    if text.startswith("<r>") and text.endswith("</r>"):
        return sheet.write_rich_string(row, column, text[0], text[1], text[2:])
    return sheet.write_string(row, column, text, style)


def _for_sheet(cells: pl.Series) -> pl.Series:
    """As text where Excel would round a long integer or lose a time zone."""
    if cells.dtype == pl.String and (cells.str.len_chars() > EXCEL_CHARACTERS).any():
        raise InputError(
            f"column {cells.name!r} has text longer than a sheet's {EXCEL_CHARACTERS:,} "
            "characters; write .csv or .parquet"
        )
    is_long = cells.dtype.is_integer() and (cells.cast(pl.Float64).abs() >= 10**EXCEL_DIGITS).any()
    if is_long or getattr(cells.dtype, "time_zone", None):
        return cells.cast(pl.String)
    return cells.fill_nan(None) if cells.dtype.is_float() else cells
