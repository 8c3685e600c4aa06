"""Writes an Excel workbook in which text stays text."""

import datetime
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from rechw.errors import InputError

EXCEL_ROWS, EXCEL_COLUMNS, EXCEL_CHARACTERS, EXCEL_DIGITS = 2**20 - 1, 2**14, 2**15 - 1, 15

_OPTIONS = {"constant_memory": True, "nan_inf_to_errors": True, "use_zip64": True}
_TIME_FORMATS: dict[Any, str] = {
    datetime.date: "yyyy-mm-dd",
    datetime.datetime: "yyyy-mm-dd hh:mm:ss",
    datetime.time: "hh:mm:ss",
}


class Column(NamedTuple):
    """`numbers`, where they are given and not null, take the place of `cells`."""

    cells: pl.Series
    numbers: pl.Series | None = None


def write_workbook(path: Path, header: list[str], columns: list[Column]) -> None:
    import xlsxwriter
    from xlsxwriter.exceptions import FileCreateError

    values = [_values(column) for column in columns]
    # Its scratch files hold the user's rows, so they go whatever happens.
    with tempfile.TemporaryDirectory() as folder:
        book = xlsxwriter.Workbook(path, {**_OPTIONS, "tmpdir": folder})
        sheet = book.add_worksheet()
        sheet.freeze_panes(1, 0)
        sheet.add_write_handler(str, _write_string)
        for position, (name, column) in enumerate(zip(header, columns, strict=True)):
            time_format = _TIME_FORMATS.get(column.cells.dtype.to_python())
            style = book.add_format({"num_format": time_format}) if time_format else None
            sheet.set_column(
                position, position, max(20 if style else 12, min(40, len(name) + 2)), style
            )
        sheet.write_row(0, 0, header, book.add_format({"bold": True}))
        for row, cells in enumerate(zip(*values, strict=True), 1):
            sheet.write_row(row, 0, cells)
        try:
            book.close()
        except FileCreateError as error:
            raise error.args[0] from None


def _write_string(sheet: Any, row: int, column: int, text: str, style: Any = None) -> int:
    """Left to itself the writer makes formulas and links of text, and takes <r>...</r> for XML."""
    if text.startswith("<r>") and text.endswith("</r>"):
        return sheet.write_rich_string(row, column, text[0], text[1], text[2:])
    return sheet.write_string(row, column, text, style)


def _values(column: Column) -> Iterator[Any]:
    """As text where Excel would round a long integer or lose a time zone."""
    cells, numbers = column
    if cells.dtype == pl.String and (cells.str.len_chars() > EXCEL_CHARACTERS).any():
        raise InputError(
            f"column {cells.name!r} has text longer than a sheet's {EXCEL_CHARACTERS:,} "
            "characters; write .csv or .parquet"
        )
    if numbers is not None:
        return (
            cell if value is None else value for cell, value in zip(cells, numbers, strict=True)
        )
    is_long = cells.dtype.is_integer() and (cells.cast(pl.Float64).abs() >= 10**EXCEL_DIGITS).any()
    if is_long or getattr(cells.dtype, "time_zone", None):
        return iter(cells.cast(pl.String))
    return iter(cells.fill_nan(None) if cells.dtype.is_float() else cells)
