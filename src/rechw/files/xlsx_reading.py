"""Reads an Excel workbook, making good what the reader would round or drop."""

import logging
import re
import zipfile
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import fastexcel
import polars as pl

from rechw.errors import InputError
from rechw.files.layout import TOP_ROWS, Rows, find_layout
from rechw.files.limits import MEMORY_PER_TEXT_BYTE, check_archive
from rechw.files.numbers import columns_matching, looks_numeric
from rechw.files.table import Table, counted, listed, table_of_rows
from rechw.limits import require_memory

# It warns of every empty column, which the user is told about anyway.
logging.getLogger("fastexcel").addHandler(logging.NullHandler())

# A cell's attributes and the saved value of its formula. Some writers put a prefix on each tag.
_FORMULA = re.compile(
    rb"<(?:\w+:)?c( [^<>]*)>\s*<(?:\w+:)?f\b[^<>]*>(?:[^<]*</(?:\w+:)?f>)?"
    rb"\s*(?:<(?:\w+:)?v\b[^<>/]*>([^<]*))?"
)


def read_workbook(
    path: Path,
    *,
    sheet: str | None,
    decimal: str | None,
    header: bool | None,
    skip_rows: int | None,
) -> Table:
    check_archive(path, MEMORY_PER_TEXT_BYTE // 2)
    _check_extents(path)
    book = fastexcel.read_excel(path)
    if sheet is not None and sheet not in book.sheet_names:
        raise InputError(f"{path} has no sheet {sheet!r}; it has {listed(book.sheet_names)}")
    tops = {
        name: _top_rows(book, name, skip_rows) for name in ([sheet] if sheet else book.sheet_names)
    }
    tables = [name for name, rows in tops.items() if _has_numbers(rows)] or list(tops)[:1]
    if len(tables) > 1:
        raise InputError(f"{path} has several tables: {listed(tables)}; choose one with --sheet")
    notices = [f"Read the sheet {tables[0]!r}."] if len(tops) > 1 else []
    notices += _check_formulas(path, tables[0])
    layout = find_layout(tops[tables[0]], str(path), header, skip_rows)
    table = table_of_rows(
        str(path),
        _cells(book, tables[0], layout.first),
        layout.first + 1,
        header=layout.header,
        decimal=decimal,
        notices=notices + layout.notices,
    )
    # The reader hands over the number 1.234 and the text "1.234" alike.
    if decimal is None and table.decimal_mark == ",":
        for name in columns_matching(table.frame, r"^-?[1-9]\d{0,2}\.\d{3}$"):
            raise InputError(
                f"{path} has decimal commas in text, and column {name!r} has values like 1.234; "
                "if those points separate thousands use --decimal comma, else --decimal point"
            )
    return table


def _check_extents(path: Path) -> None:
    """The reader holds the whole rectangle around a sheet's cells, however few they are."""
    with zipfile.ZipFile(path) as archive:
        for name in archive.namelist():
            with archive.open(name) as member:
                extent = re.search(rb'dimension ref="\w+:([A-Z]{1,3})(\d{1,9})"', member.read(4096))
            if extent:
                width = sum((c - 64) * 26**power for power, c in enumerate(extent[1][::-1]))
                corner = (extent[1] + extent[2]).decode()
                require_memory(32 * width * int(extent[2]), f"{path}, with cells out to {corner},")


def _check_formulas(path: Path, sheet: str) -> list[str]:
    """Refuse formulas that were never computed, which the reader takes for blanks or zeros."""
    with zipfile.ZipFile(path) as archive:
        book = archive.read("xl/workbook.xml")
        xml = archive.read(_member_of(archive, sheet))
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


def _member_of(archive: zipfile.ZipFile, sheet: str) -> str:
    """Where in the archive a sheet is."""
    book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
    entry = next(entry for entry in book.iterfind(".//{*}sheet") if entry.get("name") == sheet)
    key = next(value for name, value in entry.items() if name.endswith("}id"))
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    target = next(link.attrib["Target"] for link in links if link.get("Id") == key)
    return f"xl/{target.removeprefix('/').removeprefix('xl/')}"


def _load(book: Any, sheet: str, skip_rows: int | None, **options: Any) -> pl.DataFrame:
    loaded = book.load_sheet(sheet, header_row=None, skip_rows=skip_rows or 0, **options)
    return loaded.to_polars()


def _top_rows(book: Any, sheet: str, skip_rows: int | None) -> Rows:
    return _load(book, sheet, skip_rows, n_rows=TOP_ROWS, dtypes="string").fill_null("").rows()


def _has_numbers(rows: Rows) -> bool:
    cells = pl.Series([cell for row in rows for cell in row], dtype=pl.String)
    return looks_numeric(cells).sum() > 1


def _cells(book: Any, sheet: str, first: int) -> pl.DataFrame:
    columns = _load(book, sheet, first, schema_sample_rows=None).get_columns()
    if any(cells.dtype != pl.String and cells.has_nulls() for cells in columns):
        # Among numbers, the reader turns n/a into an empty cell.
        pairs = zip(columns, _load(book, sheet, first, dtypes="string"), strict=True)
        columns = [text if text.count() > cells.count() else cells for cells, text in pairs]
    rounded = [
        position
        for position, cells in enumerate(columns)
        if cells.dtype == pl.String and cells.str.contains(r"^-?(\d+\.\d+|0)$").any()
    ]
    if rounded:  # Numbers in a column that also holds text arrive cut to nine decimals.
        exact = _load(book, sheet, first, dtypes="float")
        for position in rounded:
            text, value = pl.lit(columns[position]), pl.lit(exact.to_series(position))
            is_cut = text.cast(pl.Float64, strict=False) != value
            restored = pl.when(is_cut).then(value.cast(pl.String)).otherwise(text)
            columns[position] = pl.select(restored.alias(columns[position].name)).to_series()
    return pl.DataFrame([_narrowed(cells) for cells in columns])


def _narrowed(cells: pl.Series) -> pl.Series:
    """Excel stores 417 as 417.0, a date as its midnight, and a time as one on its day 0."""
    if cells.dtype == pl.Datetime and (cells.dt.year() < 1900).all():
        return cells.dt.time()
    if cells.dtype.is_float() or cells.dtype == pl.Datetime:
        narrow = cells.cast(pl.Int64 if cells.dtype.is_float() else pl.Date, strict=False)
        if narrow.cast(cells.dtype).equals(cells):
            return narrow
    return cells
