"""Reads an Excel workbook, with every cell in the type that it was saved in."""

import datetime
import re
import zipfile
from dataclasses import replace
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import polars as pl
from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from rechw.errors import InputError
from rechw.io.capacity import MEMORY_PER_TEXT_BYTE, check_archive
from rechw.io.layout import TOP_ROWS, edges, find_layout
from rechw.io.notation import looks_numeric
from rechw.io.table import Table, counted, listed
from rechw.limits import require_memory

# Some writers put a prefix on each tag.
_CELL = rb'<(?:\w+:)?c [^<>]*?\br="([A-Z]+)(\d+)"[^<>/]*>\s*'
# A cell's attributes and the saved value of its formula.
_FORMULA = re.compile(
    rb"<(?:\w+:)?c( [^<>]*)>\s*<(?:\w+:)?f\b[^<>]*>(?:[^<]*</(?:\w+:)?f>)?"
    rb"\s*(?:<(?:\w+:)?v\b[^<>/]*>([^<]*))?"
)
_BYTES_PER_CELL = 64

Cells = list[list[Any]]


def read_workbook(
    path: Path, *, sheet: str | None, header: bool | None, skip_rows: int | None
) -> Table:
    check_archive(path, MEMORY_PER_TEXT_BYTE // 2)
    with CalamineWorkbook.from_path(path) as book:
        if sheet is not None and sheet not in book.sheet_names:
            raise InputError(f"{path} has no sheet {sheet!r}; it has {listed(book.sheet_names)}")
        shown = [
            each.name
            for each in book.sheets_metadata
            if each.visible == SheetVisibleEnum.Visible and each.typ == SheetTypeEnum.WorkSheet
        ]
        sheets = {name: _rows(path, book, name) for name in ([sheet] if sheet else shown)}
        n_sheets = len(book.sheet_names)
    tables = [name for name in sheets if _has_numbers(sheets[name])] or list(sheets)[:1]
    if len(tables) > 1:
        raise InputError(f"{path} has several tables: {listed(tables)}; choose one with sheet=...")
    notices = [f"Read the sheet {tables[0]!r}."] if n_sheets > 1 and not sheet else []
    rows, (book_xml, xml) = sheets[tables[0]], _xml(path, tables[0])
    notices += _check_formulas(path, book_xml, xml)
    _restore_early_dates(rows, book_xml, xml)
    left = min((next((i for i, c in enumerate(r) if c != ""), len(r)) for r in rows), default=0)
    top = [list(map(_text, row[left:])) for row in rows[skip_rows or 0 :][:TOP_ROWS]]
    layout = find_layout(top, str(path), header, skip_rows)
    values = list(zip(*rows[layout.first :], strict=True))[left:]
    frame = pl.DataFrame({str(position): _column(cells) for position, cells in enumerate(values)})
    table = layout.table(str(path), frame, *notices, needs_bom=True)
    kept = np.asarray(table.row_numbers) - layout.first - 1
    mixed = {
        position: np.array(cells, object)[kept]
        for position, cells in enumerate(values)
        if frame.dtypes[position] == pl.String and set(map(type, cells)) != {str}
    }
    return replace(table, mixed=mixed)


def _rows(path: Path, book: CalamineWorkbook, sheet: str) -> Cells:
    """The reader holds the whole rectangle around a sheet's values, however few they are."""
    xml = _xml(path, sheet)[1]
    stated = re.search(rb'dimension ref="\w+:([A-Z]{1,3})(\d{1,9})"', xml[:4096])
    # The stated extent includes cells that have only a format.
    if not stated or _column_number(stated[1]) * int(stated[2]) > len(xml):
        cells = re.findall(_CELL + rb"<[^/]", xml) or [(b"A", b"1")]
        width = max(map(_column_number, {letters for letters, _ in cells}))
        height = max(int(number) for _, number in cells)
        extent = f"{path}, with values out to row {height:,} and column {width:,},"
        require_memory(_BYTES_PER_CELL * width * height, extent)
    return book.get_sheet_by_name(sheet, load_merged_cells=False).to_python(skip_empty_area=False)


def _xml(path: Path, sheet: str) -> tuple[bytes, bytes]:
    """The workbook's own part of the archive, and the sheet's."""
    with zipfile.ZipFile(path) as archive:
        book = archive.read("xl/workbook.xml")
        entries = ElementTree.fromstring(book).iterfind(".//{*}sheet")
        entry = next(entry for entry in entries if entry.get("name") == sheet)
        key = next(value for name, value in entry.items() if name.endswith("}id"))
        links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        target = next(link.attrib["Target"] for link in links if link.get("Id") == key)
        return book, archive.read(f"xl/{target.removeprefix('/').removeprefix('xl/')}")


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**power for power, letter in enumerate(letters[::-1]))


def _check_formulas(path: Path, book: bytes, xml: bytes) -> list[str]:
    """Refuse formulas that were never computed, which the reader takes for blanks or zeros."""
    formulas = _FORMULA.findall(xml) if b"f>" in xml else []
    uncomputed = [cell for cell, value in formulas if not value and b't="str"' not in cell]
    # XlsxWriter, and so pandas, saves 0 for every formula and asks the spreadsheet to compute them.
    if b'fullCalcOnLoad="1"' in book and all(value == b"0" for _, value in formulas):
        uncomputed = [cell for cell, _ in formulas]
    if uncomputed:
        first = b"".join(re.findall(rb' r="(\w+)"', uncomputed[0])).decode()
        raise InputError(
            f"{path} has {counted(len(uncomputed), 'formula')} with no saved value (first: "
            f"{first}); open it in a spreadsheet and save it, so that they are computed"
        )
    n_errors = xml.count(b' t="e"')
    return [f"Read {counted(n_errors, 'error')} such as #N/A as blank."] if n_errors else []


def _restore_early_dates(rows: Cells, book: bytes, xml: bytes) -> None:
    """The reader takes a date before the workbook's day 0 for a time of day."""
    if not any(datetime.time in map(type, row) for row in rows):
        return
    is_1904 = re.search(rb'date1904="(1|true)"', book)
    day_0 = datetime.datetime(1904, 1, 1) if is_1904 else datetime.datetime(1899, 12, 30)
    negative = _CELL + rb"(?:<(?:\w+:)?f\b[^<]*(?:</[^<]*)?)?<(?:\w+:)?v>(-[^<]+)"
    for letters, number, days in re.findall(negative, xml):
        row, column = rows[int(number) - 1], _column_number(letters) - 1
        if isinstance(row[column], datetime.time):
            moment = day_0 + datetime.timedelta(seconds=round(float(days) * 86400, 3))
            row[column] = moment if float(days) % 1 else moment.date()


def _has_numbers(rows: Cells) -> bool:
    return looks_numeric(_text(cell) for row in rows[:TOP_ROWS] for cell in edges(row)).sum() > 1


def _text(cell: Any) -> str:
    """Excel stores 417 as 417.0."""
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


def _column(cells: tuple[Any, ...]) -> pl.Series:
    values = [None if cell == "" else cell for cell in cells]
    types = set(map(type, values)) - {type(None)}
    if types == {datetime.date, datetime.datetime}:  # A date is its midnight.
        return pl.Series(np.array(values, "datetime64[us]"))
    if types and types <= {int, float}:
        numbers = pl.Series(values, dtype=pl.Float64)
        whole = numbers.cast(pl.Int64, strict=False)
        return whole if whole.cast(pl.Float64).equals(numbers) else numbers
    if len(types) == 1:
        return pl.Series(values)
    return pl.Series([None if cell is None else _text(cell) for cell in values], dtype=pl.String)
