"""Writes an Excel workbook in which text stays text, and no cell is rounded."""

import datetime
import io
import tempfile
from collections.abc import Iterable
from decimal import Decimal
from pathlib import Path
from typing import Any

from rechw.errors import InputError
from rechw.forks import delaying_forks

EXCEL_ROWS, EXCEL_COLUMNS, EXCEL_CHARACTERS, EXCEL_DIGITS = 2**20 - 1, 2**14, 2**15 - 1, 15

_OPTIONS = {"constant_memory": True, "nan_inf_to_errors": True, "use_zip64": True}
_TIME_FORMATS = {
    datetime.date: "yyyy-mm-dd",
    datetime.datetime: "yyyy-mm-dd hh:mm:ss",
    datetime.time: "hh:mm:ss",
    datetime.timedelta: "[h]:mm:ss",
}


def write_workbook(path: Path, header: list[str], columns: list[Iterable[Any]]) -> None:
    """`columns` hold Python values, with None for an empty cell."""
    with delaying_forks():
        import xlsxwriter
        from xlsxwriter.exceptions import FileCreateError

    # The archive is built in memory: one that meets a full disk prints a traceback as it closes.
    archive = io.BytesIO()
    # The scratch files hold the user's rows, so they go whatever happens.
    with tempfile.TemporaryDirectory() as folder:
        book = xlsxwriter.Workbook(archive, {**_OPTIONS, "tmpdir": folder})
        styles = {kind: book.add_format({"num_format": f}) for kind, f in _TIME_FORMATS.items()}
        sheet = book.add_worksheet()
        sheet.freeze_panes(1, 0)
        sheet.add_write_handler(str, _write_string)
        sheet.write_row(0, 0, header, book.add_format({"bold": True}))
        widths = [max(12, min(40, len(name) + 2)) for name in header]
        for row, cells in enumerate(zip(*columns, strict=True), 1):
            for position, cell in enumerate(cells):
                if isinstance(cell, str) and len(cell) > EXCEL_CHARACTERS:
                    raise InputError(
                        f"column {header[position]!r} has text longer than a sheet's "
                        f"{EXCEL_CHARACTERS:,} characters; write .csv or .parquet"
                    )
                if isinstance(cell, datetime.datetime):
                    widths[position] = max(20, widths[position])
                value = cell if _fits(cell) else str(cell)
                sheet.write(row, position, value, styles.get(type(value)))
        for position, width in enumerate(widths):
            sheet.set_column(position, position, width)
        try:
            book.close()
        except FileCreateError as error:
            raise error.args[0] from None
    path.write_bytes(archive.getbuffer())


def _fits(cell: Any) -> bool:
    """Whether a sheet holds the value as it is: it has no time zones, and no days before 1900."""
    if isinstance(cell, Decimal):
        return len("".join(map(str, cell.as_tuple().digits)).rstrip("0")) <= EXCEL_DIGITS
    if isinstance(cell, datetime.date):
        return cell.timetuple()[:3] > (1900, 1, 1) and getattr(cell, "tzinfo", None) is None
    return not isinstance(cell, datetime.timedelta) or cell.days >= 0


def _write_string(sheet: Any, row: int, column: int, text: str, style: Any = None) -> int:
    """Left to itself the writer makes formulas and links of text, and takes <r>...</r> for XML."""
    if text.startswith("<r>") and text.endswith("</r>"):
        return sheet.write_rich_string(row, column, text[0], text[1], text[2:])
    return sheet.write_string(row, column, text, style)
