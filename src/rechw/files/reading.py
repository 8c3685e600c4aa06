"""One way in for every kind of table: a file, standard input, a data frame or an array."""

import gzip
import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from rechw.errors import InputError
from rechw.files import arrays
from rechw.files.arff import read_arff
from rechw.files.atomic import Location
from rechw.files.delimited import read_delimited
from rechw.files.limits import read_bounded
from rechw.files.table import Table
from rechw.limits import require_memory
from rechw.validation import as_choice, as_count, is_sparse

PARQUET = (".parquet", ".pq")
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
_DECIMAL_NAMES = {"point": ".", "comma": ",", ".": ".", ",": ","}
_WITHOUT_LINES = (*PARQUET, ".npy", ".npz", ".mat", ".arff", ".pa")
_NOT_READ = (".xls", ".xlsb", ".ods", ".zip", ".json", ".jsonl", ".h5", ".pkl", ".rechw")


def read_table(
    source: Location,
    *,
    separator: str | None = None,
    decimal: str | None = None,
    header: bool | None = None,
    skip_rows: int | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
) -> Table:
    """Read a file, or standard input for "-". The suffix gives the format; text is the default.

    Args:
        source: The file.
        separator: Between the cells of a text file: a character, "tab" or "space".
        decimal: "point" or "comma".
        header: Whether the first row names the columns.
        skip_rows: How many lines stand above the table.
        encoding: Of a text file that is not Unicode.
        sheet: The sheet of a workbook, or the array of an .npz or .mat file.

    What is None is read off the file. Where the file is ambiguous, `InputError` says so.
    """
    if separator is not None:
        separator = _as_separator(separator)
    if decimal is not None:
        decimal = _DECIMAL_NAMES[as_choice(decimal, "decimal mark", _DECIMAL_NAMES)]
    if skip_rows is not None:
        skip_rows = min(as_count(skip_rows, "skip_rows", least=0), 2**31)
    path, name, suffix = Path(source), _name(source), format_of(source)
    if skip_rows and suffix in _WITHOUT_LINES:
        raise InputError(f"--skip-rows passes over lines of text or a sheet; {name} is neither")
    grid: dict[str, Any] = {"decimal": decimal, "header": header, "skip_rows": skip_rows}
    if str(source) != "-" and not path.exists():
        raise InputError(f"there is no file {source}")
    if path.is_dir():
        raise InputError(f"{source or '.'} is a folder, not a file")
    with _reading(source):
        if suffix in PARQUET:
            return replace(_read_parquet(path), decimal=decimal)
        if suffix in (".xlsx", ".xlsm"):
            from rechw.files.xlsx_reading import read_workbook

            return read_workbook(path, sheet=sheet, **grid)
        if suffix == ".npy":
            return arrays.read_npy(path)
        if suffix == ".npz":
            return arrays.read_npz(path, sheet)
        if suffix == ".mat":
            return arrays.read_mat(path, sheet)
        if suffix in _NOT_READ:
            raise InputError(f"cannot read a table from {name}; save it as CSV, xlsx or Parquet")
        text, is_utf8 = _read_text(source, encoding)
        if suffix == ".arff":
            return read_arff(text, name)
        if suffix == ".pa":
            return _read_partition(text, name)
        table = read_delimited(text, name, separator=separator, **grid)
        return replace(table, needs_bom=not is_utf8)


def as_table(data: Any) -> Table:
    """A `Table` from a path, a pandas or polars frame, or a dense or sparse matrix."""
    if isinstance(data, Table):
        return data
    if isinstance(data, str | os.PathLike):
        return read_table(data)
    if isinstance(data, pl.DataFrame | pl.LazyFrame):
        frame = data.lazy().collect()
        return Table("the table", frame, frame.columns)
    if is_pandas(data):
        columns = [_from_pandas(cells).alias(str(i)) for i, (_, cells) in enumerate(data.items())]
        return Table("the table", pl.DataFrame(columns), [str(name) for name in data.columns])
    with _reading("the array"):
        array = data if is_sparse(data) else np.asarray(data)
        if not array.ndim:
            raise InputError(
                f"expected a data frame, an array or a path; got {type(data).__name__}"
            )
        return arrays.table_of_array("the array", array)


def is_pandas(data: Any) -> bool:
    return "pandas" in sys.modules and isinstance(data, sys.modules["pandas"].DataFrame)


def format_of(source: Location) -> str:
    return Path(str(source).lower().removesuffix(".gz")).suffix


@contextmanager
def _reading(source: Location) -> Iterator[None]:
    """The libraries meet a damaged file with exceptions of every kind."""
    try:
        yield
    except (InputError, MemoryError, PermissionError):
        raise
    except pl.exceptions.PanicException as error:  # Its message speaks of Rust, not of the file.
        raise InputError(f"cannot read {_name(source)}: the file is damaged") from error
    except Exception as error:
        cause = str(error).strip().split("\n")[0][:200] or type(error).__name__
        kind = format_of(source)[1:] or "a table"
        raise InputError(f"cannot read {_name(source)} as {kind}: {cause}") from error


def _name(source: Location) -> str:
    return "standard input" if str(source) == "-" else str(source)


def _as_separator(name: str) -> str:
    separator = _SEPARATOR_NAMES.get(name, name)
    if len(separator) != 1 or not separator.isascii() or separator.isalnum() or name in '"\r\n':
        raise InputError(f"the separator must be one symbol, tab or space; got {name!r}")
    return separator


def _read_text(source: Location, encoding: str | None) -> tuple[str, bool]:
    """The text of a file, and whether it was plain UTF-8."""
    name = _name(source)
    if str(source) == "-":
        content = read_bounded(sys.stdin.buffer, name)
    else:
        opener: Any = gzip.open if name.lower().endswith(".gz") else open
        with opener(source, "rb") as stream:
            content = read_bounded(stream, name)
    encoding = encoding or json.detect_encoding(content)
    try:
        return content.decode(encoding).removeprefix("\ufeff"), encoding == "utf-8"
    except LookupError:
        raise InputError(f"unknown encoding {encoding!r}") from None
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"{name}, line {line}: not {error.encoding} text. If it is a text file, name its "
            "encoding, such as --encoding cp1252 for Excel in Western Europe and the Americas"
        ) from None


def _read_parquet(path: Path) -> Table:
    scan = pl.scan_parquet(path.resolve(), glob=False, hive_partitioning=False)
    # polars does not give the unpacked size, and long texts or lists can be most of it.
    top = scan.head(100).collect()
    row_bytes = max(16 * top.width, top.estimated_size() / max(1, len(top)))
    require_memory(row_bytes * scan.select(pl.len()).collect().item(), f"Unpacking {path}")
    frame = scan.collect()
    return Table(str(path), frame, frame.columns)


def _read_partition(text: str, source: str) -> Table:
    """SIPU's .pa: a few lines of heading, a rule of dashes, then one label a line."""
    _, rule, labels = text.rpartition("----")
    if not rule:
        raise InputError(f"{source} is not a partition file: it has no line of dashes")
    return Table(source, pl.DataFrame({"label": np.array(labels.split(), np.int64)}), ["label"])


def _from_pandas(cells: Any) -> pl.Series:
    """polars' own conversion needs PyArrow, and refuses a column of numbers with one "n/a"."""
    if isinstance(cells.dtype, np.dtype) and cells.dtype.kind in "biuf":
        return pl.Series(cells.to_numpy())
    if cells.dtype.kind in "mM":
        return pl.Series(cells.to_numpy(f"{cells.dtype.kind}8[us]"))
    if cells.dtype.kind in "iuf":
        return pl.Series(cells.to_numpy(float, na_value=np.nan))
    text = pl.Series(cells.astype(str).where(cells.notna(), "").tolist(), dtype=pl.String)
    return text.cast(pl.Categorical) if cells.dtype.name == "category" else text
