"""Weka's ARFF files."""

import csv
import io
import re

import polars as pl

from rechw.errors import InputError
from rechw.files.table import Table


def read_arff(text: str, source: str) -> Table:
    from scipy.io.arff import loadarff

    try:
        records, attributes = loadarff(io.StringIO(text, newline=None))
    except StopIteration:
        raise InputError(f"{source} has no @data section") from None
    except (NotImplementedError, UnicodeEncodeError):
        raise InputError(
            f"{source} has string attributes or non-ASCII values, which the ARFF reader "
            "does not take; save it as CSV"
        ) from None
    _check_rows(text, source, len(attributes.names()))
    columns = []
    for name, kind in zip(attributes.names(), attributes.types(), strict=True):
        if kind == "nominal":
            columns.append(pl.Series(name, records[name].astype(str)).cast(pl.Categorical))
        else:
            values = records[name].astype("datetime64[ms]" if kind == "date" else float)
            columns.append(pl.Series(name, values, nan_to_null=True))
    return Table(source, pl.DataFrame(columns), attributes.names())


def _check_rows(text: str, source: str, width: int) -> None:
    """SciPy drops the cells past the last attribute, so 1,5 for 1.5 would shift a row unseen."""
    lines = text.splitlines()
    first = next(i for i, line in enumerate(lines, 1) if re.match(r"(?i)\s*@data", line))
    for number, line in enumerate(lines[first:], first + 1):
        if line.count(",") >= width and not line.lstrip().startswith("%"):
            cells = next(csv.reader([line.replace("'", '"')], skipinitialspace=True))
            if "".join(cells[width:]).strip():
                raise InputError(
                    f"{source}, line {number}: {len(cells)} values for {width} attributes"
                )
