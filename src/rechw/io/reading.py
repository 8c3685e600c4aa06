"""One way in for every kind of table: a file, a folder, standard input, a frame or an array."""

import gzip
import os
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import webencodings

from rechw.errors import InputError
from rechw.forks import delaying_forks
from rechw.io import arrays
from rechw.io.arff import read_arff
from rechw.io.atomic import Location
from rechw.io.capacity import read_bounded, require_polars
from rechw.io.delimited import read_delimited
from rechw.io.failures import read_errors
from rechw.io.frames import is_pandas, table_of_frame
from rechw.io.matlab import load_arrays
from rechw.io.table import PARQUET_SUFFIXES, Table
from rechw.validation import as_choice, as_count, is_sparse

READING_OPTIONS = ("separator", "decimal", "header", "skip_rows", "encoding", "sheet")
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
_DECIMAL_NAMES = {"point": ".", "comma": ",", ".": ".", ",": ","}
_WITHOUT_LINES = (*PARQUET_SUFFIXES, ".npy", ".npz", ".mat", ".arff", ".pa")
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
    """Read a table into memory. The suffix gives the format; text is the default.

    Args:
        source: A file, a folder of Parquet files, a Zarr array, or "-" for standard input.
        separator: Between the cells of a text file: a character, "tab" or "space".
        decimal: "point" or "comma".
        header: Whether the first row names the columns.
        skip_rows: How many lines stand above the table.
        encoding: Of a text file that is neither UTF-8 nor marked as UTF-16.
        sheet: The sheet of a workbook, or the array of an .npz or .mat file.

    What is None is read off the file. Where the file is ambiguous, `InputError` says so.
    """
    separator = None if separator is None else _as_separator(separator)
    decimal = as_decimal_mark(decimal)
    if skip_rows is not None:
        skip_rows = min(as_count(skip_rows, "skip_rows", least=0), 2**31)
    path, suffix = Path(source), Path(str(source).lower().removesuffix(".gz")).suffix
    name = "standard input" if str(source) == "-" else str(source)
    if skip_rows and (suffix in _WITHOUT_LINES or is_folder(source)):
        raise InputError(f"skip_rows=... passes over lines of text or a sheet; {name} is neither")
    if str(source) != "-" and not (source and path.exists()):
        raise InputError(f"there is no file {source}")
    if suffix not in (".npy", ".npz", ".mat"):
        require_polars()
    with read_errors(name):
        if is_folder(source):
            with delaying_forks():
                from rechw.io.folders import open_folder

            table = open_folder(path).load()
        elif suffix in PARQUET_SUFFIXES:
            with delaying_forks():
                from rechw.io.parquet import read_parquet

            table = read_parquet(path)
        elif suffix in (".xlsx", ".xlsm"):
            with delaying_forks():
                from rechw.io.xlsx_reading import read_workbook

            table = read_workbook(path, sheet=sheet, header=header, skip_rows=skip_rows)
        elif suffix == ".npy":
            table = arrays.read_npy(path)
        elif suffix == ".npz":
            table = arrays.read_npz(path, sheet)
        elif suffix == ".mat":
            table = arrays.table_of_archive(path, load_arrays(path), sheet)
        elif suffix in _NOT_READ:
            raise InputError(f"cannot read a table from {name}; save it as CSV, xlsx or Parquet")
        else:
            written = _read_bytes(source, name)
            text = _as_utf8(written, encoding, name)
            if suffix in (".arff", ".pa"):
                return (read_arff if suffix == ".arff" else _read_partition)(text.decode(), name)
            table = read_delimited(
                text, name, separator=separator, decimal=decimal, header=header, skip_rows=skip_rows
            )
            table = replace(table, needs_bom=text != written)
    return replace(table, decimal=decimal)


def as_table(data: Any, **options: Any) -> Table:
    """A `Table` from a path, a frame or a matrix. `options` are those of `read_table`."""
    if isinstance(data, str | os.PathLike):
        return read_table(data, **options)
    mark = as_decimal_mark(options.pop("decimal", None))
    refuse_options("a file, not on a table in memory", **options)
    if isinstance(data, pl.DataFrame | pl.LazyFrame) or is_pandas(data):
        data = table_of_frame(data)
    if isinstance(data, Table):
        return replace(data, decimal=mark) if mark else data
    with read_errors("the array"):
        array = data if is_sparse(data) else np.asarray(data)
    if not array.ndim:
        raise InputError(f"expected a data frame, an array or a path; got {type(data).__name__}")
    return arrays.table_of_array("the array", array, decimal=mark)


def is_folder(data: Any) -> bool:
    return isinstance(data, str | os.PathLike) and data != "" and Path(data).is_dir()


def as_decimal_mark(name: str | None) -> str | None:
    return None if name is None else _DECIMAL_NAMES[as_choice(name, "decimal mark", _DECIMAL_NAMES)]


def refuse_options(scope: str, **options: Any) -> None:
    for name in [name for name, value in options.items() if value is not None]:
        raise InputError(f"{name}=... works on {scope}")


def _as_separator(name: str) -> str:
    separator = _SEPARATOR_NAMES.get(name, name)
    if len(separator) != 1 or not separator.isascii() or separator.isalnum() or name in '"\r\n':
        raise InputError(f"the separator must be one symbol, tab or space; got {name!r}")
    return separator


def _read_bytes(source: Location, name: str) -> bytes:
    if str(source) == "-":
        return read_bounded(sys.stdin.buffer, name)
    opener: Any = gzip.open if name.lower().endswith(".gz") else open
    with opener(source, "rb") as stream:
        return read_bounded(stream, name)


def _as_utf8(content: bytes, encoding: str | None, name: str) -> bytes:
    try:
        if encoding:
            content = content.decode(encoding).removeprefix("\ufeff").encode()
        elif not content.isascii():
            content = webencodings.decode(content, "utf-8", errors="strict")[0].encode()
        if b"\0" not in content[:100]:
            return content
        line = 1
    except LookupError:
        raise InputError(f"unknown encoding {encoding!r}") from None
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
    raise InputError(
        f"{name}, line {line}: not {encoding or 'UTF-8'} text. If it is a text file, name its "
        'encoding, such as encoding="cp1252" for Excel in Western Europe and the Americas'
    )


def _read_partition(text: str, source: str) -> Table:
    """SIPU's .pa: a few lines of heading, a rule of dashes, then one label a line."""
    _, rule, labels = text.rpartition("----")
    if not rule:
        raise InputError(f"{source} is not a partition file: it has no line of dashes")
    return Table(source, pl.DataFrame({"label": np.array(labels.split(), np.int64)}), ["label"])
