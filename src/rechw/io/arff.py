"""Weka's ARFF files. SciPy's reader takes no text, few dates and only some quoting."""

import re

import polars as pl

from rechw.errors import InputError
from rechw.io.table import Table

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ATTRIBUTE = re.compile(rf"(?im)^[ \t]*@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\w+|\{{)(.*)")
_VALUE = rf"%.*|{_QUOTED}|[^,\s%][^,\t\r%]*"


def read_arff(text: str, source: str) -> Table:
    parts = re.split(r"(?im)^[ \t]*@data\b", re.sub(r"\r\n?", "\n", text), maxsplit=1)
    if len(parts) < 2:
        raise InputError(f"{source} has no @data section")
    attributes = _ATTRIBUTE.findall(parts[0])
    names = _unquoted(pl.Series([name for name, *_ in attributes], dtype=pl.String)).to_list()
    rows = (
        pl.DataFrame({"line": pl.Series([parts[1]]).str.split("\n")[0]})
        .with_row_index("number", parts[0].count("\n") + 1)
        .filter(pl.col("line").str.contains(r"^\s*[^\s%]"))
    )
    if rows["line"].str.contains(r"^\s*\{").any():
        raise InputError(f"{source} has sparse rows, which are not read; save it in the dense form")
    values = rows["line"].str.extract_all(_VALUE)
    counts = values.list.len() - values.list.last().str.starts_with("%").fill_null(False)
    for row in (counts != len(names)).arg_true()[:1]:
        place = f"{source}, line {rows['number'][row]}"
        raise InputError(f"{place}: {counts[row]} values for {len(names)} attributes")
    columns = {
        str(position): _typed(values.list.get(position).str.strip_chars(), kind.lower())
        for position, (_, kind, _) in enumerate(attributes)
    }
    return Table(source, pl.DataFrame(columns), names, rows["number"].to_numpy(), decimal=".")


def _typed(written: pl.Series, kind: str) -> pl.Series:
    """Numbers and ISO dates as such. Any other type is a category, whatever it looks like."""
    cells = _unquoted(written.replace("?", None))
    if kind in ("numeric", "real", "integer"):
        numbers = cells.cast(pl.Float64, strict=False)
        return numbers if numbers.null_count() == cells.null_count() else cells
    for pattern in ("%Y-%m-%dT%H:%M:%S", "%Y-%m-%d %H:%M:%S", "%Y-%m-%d") if kind == "date" else ():
        if (dates := cells.str.to_datetime(pattern, strict=False)).count() == cells.count():
            return dates
    return cells.cast(pl.Categorical)


def _unquoted(cells: pl.Series) -> pl.Series:
    inner = cells.str.slice(1).str.head(-1).str.replace_all(r"""\\(['"\\%])""", "$1")
    return inner.zip_with(cells.str.contains("^['\"]").fill_null(False), cells)
