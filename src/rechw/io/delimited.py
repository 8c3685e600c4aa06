"""CSV, TSV and whitespace text."""

import csv
import io
import re
from bisect import bisect
from contextlib import suppress
from itertools import accumulate, islice

import polars as pl

from rechw.errors import InputError
from rechw.io.capacity import check_width, require_polars
from rechw.io.layout import TOP_ROWS, Layout, Rows, edges, find_layout, usual_width
from rechw.io.notation import looks_numeric
from rechw.io.table import Table
from rechw.limits import require_memory

# Where a run of spaces or of tabs aligns the columns, this is what one cell looks like.
_ALIGNED = {" ": r'"(?:[^"]|"")*"|\S+', "\t\t": r"[^\t\r\n]+"}
# In order of preference, where two split a file equally well.
SEPARATORS = ("\t", ";", "|", ",", "\t\t", " ")
TOP_BYTES = 2**17


def read_delimited(
    content: bytes,
    source: str,
    *,
    separator: str | None,
    decimal: str | None,
    header: bool | None,
    skip_rows: int | None,
) -> Table:
    """The table in UTF-8 text, with every cell as it was written."""
    require_polars(len(content))
    content = content if b"\n" in content else content.replace(b"\r", b"\n")
    top = _top_lines(content, skip_rows or 0)
    if top and (hint := re.fullmatch(r"sep=([^\w\s\"]|\t)\r?\n", top[0])):  # Excel's own line.
        separator, top[0] = separator or hint[1], "\n"
    if separator is None and decimal is None:
        _check_commas(top, source)
    separator = separator or _find_separator(top, decimal)
    rows, lines_above = _split(top, separator)
    check_width(max(map(len, rows), default=0), source)
    if has_row_names := header is not False and _has_row_names(rows):
        if not (header or top[0].startswith('"') or _are_row_names_sure(top, separator)):
            raise InputError(
                f"{source}: the first line has one cell fewer than the rows. Use header=True if "
                'they start with their names, as from R; decimal="comma" if they are one column; '
                f"or skip_rows={(skip_rows or 0) + 1} if it is a title"
            )
        rows, header, skip_rows = [["", *rows[0]], *rows[1:]], True, skip_rows or 0
    layout = find_layout(rows, source, header, skip_rows)
    if 16 * layout.width * len(content) > 2**26 and layout.width > 2 * min(map(len, top)):
        # Short rows are padded, so the cells can far outnumber the bytes.
        require_memory(16.0 * layout.width * content.count(b"\n"), f"Reading {source}")
    n_above = (skip_rows or 0) + lines_above[layout.first - (skip_rows or 0)]
    cells = _parse_rows(content, n_above, separator, layout, source)
    index = [0] if has_row_names else []
    return layout.table(source, cells, separator=separator, index=index)


def _top_lines(content: bytes, n_skipped: int) -> list[str]:
    """Enough lines to judge the layout from, but few of a very wide table."""
    lines = list(islice(io.BytesIO(content), n_skipped, n_skipped + TOP_ROWS))
    n_lines = bisect(list(accumulate(map(len, lines))), TOP_BYTES) + 1
    return [line.decode() for line in lines[: max(8, n_lines)]]


def _split(lines: list[str], separator: str) -> tuple[Rows, list[int]]:
    """The rows in these lines, and the number of lines before each row and after the last."""
    rows, lines_above = [], [0]
    if cell := _ALIGNED.get(separator):  # A comment is one cell, whatever number of words it has.
        lines = ['"#"' if line[0] == "#" else "\t".join(re.findall(cell, line)) for line in lines]
    reader = csv.reader(lines, delimiter="\t" if cell else separator, skipinitialspace=True)
    with suppress(csv.Error):  # The rows so far are enough to judge from.
        for row in reader:
            rows.append(row)
            lines_above.append(reader.line_num)
    return rows, lines_above


def _check_commas(lines: list[str], source: str) -> None:
    """Lines such as 1,5 are two columns, unless one such as 2,05 or a lone 3 speaks against it."""
    cells = list(filter(None, map(str.strip, lines)))
    is_pair = [re.fullmatch(r"-?[0-9]+(\.[0-9]{3})*(,[0-9]+)?", cell) for cell in cells]
    if all(is_pair) and any("," in cell for cell in cells):
        for cell in filter(re.compile(r",0[0-9]|^-0,|^[^,]+$").search, cells):
            raise InputError(
                f"{source} could be one column of numbers such as {cell!r}, or two columns; "
                'say which with decimal="comma" or separator="comma"'
            )


def _has_row_names(rows: Rows) -> bool:
    """R gives its column of row names no cell in the header."""
    data = [row for row in rows[1:] if row]
    if not data or not all(rows[:2]) or len(rows[0]) != usual_width(rows)[0] - 1:
        return False
    if not any(row[-1].strip() for row in data) or len({row[0] for row in data}) < len(data):
        return False
    names, first = (looks_numeric(edges(row)) for row in rows[:2])
    is_header = not names.any() and not rows[0][0].startswith(("#", "%"))
    return is_header and any(first[1:]) and (data[0][0].strip().isdecimal() or not first[0])


def _are_row_names_sure(lines: list[str], separator: str) -> bool:
    """An extra comma could be a decimal mark, except in numbered rows that have decimal points."""
    return separator != "," or bool(re.match(r"\d+,", lines[1]) and "." in "".join(lines[1:]))


def _find_separator(lines: list[str], decimal: str | None) -> str:
    """The one that gives the most rows of one width, then the most numbers.

    `csv.Sniffer` is thrown by titles, and takes decimal commas for separators.
    """

    def merit(separator: str) -> tuple[bool, int, float]:
        width, count = usual_width(rows := splits[separator])
        cells = [cell for row in rows if len(row) == width for cell in edges(row) if cell]
        share = looks_numeric(cells).sum() / max(1, len(cells))
        return share > 0, count, share

    text = "".join(lines)
    splits = {s: _split(lines, s)[0] for s in SEPARATORS if s in text and not s == decimal == ","}
    splitting = [separator for separator, rows in splits.items() if usual_width(rows)[0] > 1]
    if len(splitting) > 1:
        return max(splitting, key=merit)
    return splitting[0] if splitting else "," if decimal == "," and '"' in text else "\t"


def _parse_rows(
    content: bytes, n_above: int, separator: str, layout: Layout, source: str
) -> pl.DataFrame:
    """The cells below the first `n_above` lines."""
    start = sum(map(len, islice(io.BytesIO(content), n_above)))
    if separator in _ALIGNED:
        content = _tab_separated(content[start:].decode(), _ALIGNED[separator], layout, source)
        start, n_above, separator = 0, 0, "\t"
    schema = dict.fromkeys(map(str, range(layout.width)), pl.String())
    if b'"' not in content or f'{separator} "'.encode() not in content:
        # polars takes the width from the first line that it reads, so a short one needs a header.
        has_width = content[start : content.find(b"\n", start)].count(separator.encode()) + 1
        text = content
        if needs_header := has_width != layout.width:
            n_above, text = 0, f"{separator.join(schema)}\n".encode() + content[start:]
        with suppress(pl.exceptions.PolarsError):
            return pl.read_csv(
                text,
                separator=separator,
                schema=schema,
                has_header=needs_header,
                skip_lines=n_above,
            )
    rows = _irregular_rows(content[start:].decode(), separator, layout, source)
    return pl.DataFrame(rows, schema, orient="row")


def _tab_separated(body: str, cell: str, layout: Layout, source: str) -> bytes:
    words = pl.Series([body]).str.split("\n")[0].str.extract_all(cell)
    counts = words.list.len()
    # Nothing marks which cell a short row lacks, so it cannot be read as a blank.
    if len(ragged := ((counts != layout.width) & (counts > 0)).arg_true()):
        raise _ragged(source, layout, ragged[0], counts[ragged[0]])
    return words.list.join("\t").str.join("\n").item().encode()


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
        'columns; mend the row, or name the separator: separator="space" takes runs of tabs too'
    )
