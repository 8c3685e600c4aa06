"""CSV, TSV and whitespace text."""

import csv
import io
import re
from contextlib import suppress
from itertools import islice

import polars as pl

from rechw.errors import InputError
from rechw.files.layout import TOP_ROWS, Layout, Rows, find_layout, usual_width
from rechw.files.limits import check_width
from rechw.files.numbers import looks_numeric
from rechw.files.table import Table, table_of_rows
from rechw.limits import require_memory

SPACE = " "
# In order of preference, where two split a file equally well.
SEPARATORS = ("\t", ";", "|", ",", SPACE)
TOP_CHARACTERS = 2**17
_WORD = r'"(?:[^"]|"")*"|\S+'
_LINE = re.compile(r"[^\n]*\n|[^\n]+")


def read_delimited(
    text: str,
    source: str,
    *,
    separator: str | None,
    decimal: str | None,
    header: bool | None,
    skip_rows: int | None,
) -> Table:
    """The table in a text, with every cell as it was written."""
    if "\n" not in text:
        text = text.replace("\r", "\n")
    text = text[sum(len(line[0]) for line in islice(_LINE.finditer(text), skip_rows or 0)) :]
    if hint := re.match(r"sep=([^\w\s\"]|\t)(?=\r?\n)", text):  # Excel's way to name it.
        separator, text = separator or hint[1], text[hint.end() :]
    top = _top_lines(text)
    separator = separator or _find_separator(top, decimal)
    rows, lengths = _split(top, separator)
    if top and top[0].startswith('"') and _has_row_names(rows, separator):
        rows = [["", *rows[0]], *rows[1:]]
    check_width(max(map(len, rows), default=0), source)
    layout = find_layout(rows, source, header, skip_rows)
    body = text[lengths[layout.first - (skip_rows or 0)] :]
    require_memory(16.0 * layout.width * body.count("\n"), f"Reading {source}")
    if separator == SPACE:
        cells = _parse(_tab_separated(body, layout, source), "\t", layout, source)
    else:
        cells = _parse(body, separator, layout, source)
    return table_of_rows(
        source,
        cells,
        layout.first + 1,
        header=layout.header,
        separator=separator,
        decimal=decimal,
        notices=layout.notices,
    )


def _top_lines(text: str) -> list[str]:
    lines = islice(_LINE.finditer(text), TOP_ROWS)
    return [line[0] for i, line in enumerate(lines) if line.start() < TOP_CHARACTERS or i < 8]


def _split(lines: list[str], separator: str) -> tuple[Rows, list[int]]:
    """The rows in these lines, and the number of characters before each row and after the last."""
    rows, lengths, consumed = [], [0], 0
    # A comment is one cell, whatever number of words it has.
    spaced = ('"#"' if line[0] == "#" else " ".join(re.findall(_WORD, line)) for line in lines)
    reader = csv.reader(
        spaced if separator == SPACE else lines, delimiter=separator, skipinitialspace=True
    )
    with suppress(csv.Error):  # The rows so far are enough to judge from.
        for row in reader:
            rows.append(row)
            lengths.append(lengths[-1] + sum(map(len, lines[consumed : reader.line_num])))
            consumed = reader.line_num
    return rows, lengths


def _has_row_names(rows: Rows, separator: str) -> bool:
    """R quotes its header, and gives its column of row names no cell there."""
    if len(rows) < 2 or len(rows[0]) != usual_width(rows)[0] - 1:
        return False
    is_title = len(rows[0]) == 1 and separator != SPACE
    return not is_title and any(row and row[-1].strip() for row in rows[1:])


def _find_separator(lines: list[str], decimal: str | None) -> str:
    """The one that gives the most rows of one width, then the most numbers.

    `csv.Sniffer` is thrown by titles, and takes decimal commas for separators.
    """

    def merit(separator: str) -> tuple[bool, int, float]:
        rows, _ = _split(lines, separator)
        width, count = usual_width(rows)
        cells = pl.Series(
            [cell for row in rows if len(row) == width for cell in row], dtype=pl.String
        )
        share = int(looks_numeric(cells).sum()) / max(1, len(cells))
        return share > 0, count, share

    text = "".join(lines)
    splitting = [
        separator
        for separator in SEPARATORS
        if separator in text
        and not (separator == decimal == ",")
        and usual_width(_split(lines, separator)[0])[0] > 1
    ]
    if len(splitting) > 1:
        return max(splitting, key=merit)
    return splitting[0] if splitting else "," if decimal == "," and '"' in text else "\t"


def _tab_separated(body: str, layout: Layout, source: str) -> str:
    words = pl.Series([body]).str.split("\n")[0].str.extract_all(_WORD)
    counts = words.list.len()
    # Nothing marks which cell a short row lacks, so it cannot be read as a blank.
    if len(ragged := ((counts != layout.width) & (counts > 0)).arg_true()):
        raise _ragged(source, layout, ragged[0], counts[ragged[0]])
    return words.list.join("\t").str.join("\n").item()


def _parse(body: str, separator: str, layout: Layout, source: str) -> pl.DataFrame:
    schema = {str(position): pl.String for position in range(layout.width)}
    content = f"{separator.join(schema)}\n{body}".encode()
    if f'{separator} "' not in body:
        with suppress(pl.exceptions.PolarsError):
            return pl.read_csv(content, separator=separator, schema=schema)
    return pl.DataFrame(_irregular_rows(body, separator, layout, source), schema, orient="row")


def _irregular_rows(
    body: str, separator: str, layout: Layout, source: str
) -> list[list[str | None]]:
    """The slow way, which allows 12" in a cell and spaces before a quote, and finds a bad row."""
    rows: list[list[str | None]] = []
    lines = io.StringIO(body, newline="")
    try:
        for row in csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True):
            if "".join(row[layout.width :]).strip():
                raise _ragged(source, layout, len(rows), len(row))
            rows.append([cell or None for cell in [*row, *[""] * layout.width][: layout.width]])
    except csv.Error as error:
        raise InputError(
            f"{source}, row {layout.first + len(rows) + 1}: a quote is not closed, or has text "
            f"after it ({error})"
        ) from None
    return rows


def _ragged(source: str, layout: Layout, row: int, count: int) -> InputError:
    return InputError(
        f"{source}, row {layout.first + row + 1}: {count} cells, but the table has {layout.width} "
        "columns; mend the row, or check --separator and --skip-rows"
    )
