"""One way in for every kind of table: a file, standard input, a data frame or an array."""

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
from rechw.files.atomic import Location
from rechw.files.limits import read_bounded
from rechw.files.numbers import is_blank
from rechw.files.table import Table
from rechw.files.text import decode, read_text
from rechw.result import Array
from rechw.validation import as_choice, as_count, is_sparse, require_memory

_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
_DECIMAL_NAMES = {"point": ".", "comma": ",", ".": ".", ",": ","}
_WITHOUT_LINES = (".parquet", ".pq", ".npy", ".npz", ".mat", ".arff", ".pa")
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
        separator = _SEPARATOR_NAMES.get(separator, separator)
        if (
            len(separator.encode(errors="replace")) != 1
            or separator.isalnum()
            or separator in '"\r\n'
        ):
            raise InputError(f"the separator must be one symbol, tab or space; got {separator!r}")
    if decimal is not None:
        decimal = _DECIMAL_NAMES[as_choice(decimal, "decimal mark", _DECIMAL_NAMES)]
    if skip_rows is not None:
        skip_rows = min(as_count(skip_rows, "skip_rows", least=0), 2**31)
    path, name, suffix = Path(source), _name(source), _suffix(source)
    if skip_rows and suffix in _WITHOUT_LINES:
        raise InputError(f"--skip-rows passes over lines of text or a sheet; {name} is neither")
    grid: dict[str, Any] = {"decimal": decimal, "header": header, "skip_rows": skip_rows}
    with _reading(source):
        match suffix:
            case ".parquet" | ".pq":
                return replace(_read_parquet(path), decimal=decimal)
            case ".xlsx" | ".xlsm":
                from rechw.files.workbook import read_workbook

                return read_workbook(path, sheet=sheet, **grid)
            case ".npy":
                return arrays.read_npy(path)
            case ".npz":
                return arrays.read_npz(path, sheet)
            case ".mat":
                return arrays.read_mat(path, sheet)
            case ".arff":
                return arrays.read_arff(decode(_content(source), name, encoding), name)
            case ".pa":
                return _read_partition(decode(_content(source), name, encoding), name)
        if suffix in _NOT_READ:
            raise InputError(f"cannot read a table from {name}; save it as CSV, xlsx or Parquet")
        return read_text(_content(source), name, separator=separator, encoding=encoding, **grid)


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
    with _reading("the array", is_file=False):
        array = data if is_sparse(data) else np.asarray(data)
        if not array.ndim:
            raise InputError(
                f"expected a data frame, an array or a path; got {type(data).__name__}"
            )
        return arrays.table_of_array("the array", array)


def is_pandas(data: Any) -> bool:
    return "pandas" in sys.modules and isinstance(data, sys.modules["pandas"].DataFrame)


def read_labels(source: Location, n_rows: int) -> Array:
    """One label for each row: a file's only column, its `cluster` column, or its y array."""
    table = read_table(source, header=None if _suffix(source) != ".txt" else False)
    if len(table.names) == 1 and table.header is not None and len(table) == n_rows - 1:
        table = read_table(source, header=False)  # Its first label looked like a name.
    names = list(filter(None, map(table.named, ("cluster", "label", "class", "y"))))
    if len(table.names) > 1 and not names:
        raise InputError(
            f"{table.source} has {len(table.names)} columns; labels need one, or one called cluster"
        )
    cells = table.column((names or table.names)[0])
    if len(cells) == n_rows + 1 and cells.dtype == pl.String and (cells == cells[0]).sum() == 1:
        cells = cells[1:] if table.header is None and cells[0].isidentifier() else cells
    if len(cells) != n_rows:
        raise InputError(f"{table.source} has {len(cells):,} labels, but there are {n_rows:,} rows")
    return as_labels(cells)


def as_labels(cells: pl.Series) -> Array:
    """Integers where all the cells are such, and otherwise text, in which a blank is ""."""
    if cells.dtype.is_nested() or cells.dtype == pl.Object:
        raise InputError(f"column {cells.name!r} holds {cells.dtype} values, not labels")
    text = cells.cast(pl.String).str.strip_chars()
    whole = text.str.strip_suffix(".0").cast(pl.Int64, strict=False)
    if not whole.has_nulls():
        return whole.to_numpy()
    return (
        text.scatter((is_blank(cells) & ~text.str.contains(r"\pL")).arg_true(), "")
        .fill_null("")
        .to_numpy()
    )


@contextmanager
def _reading(source: Location, is_file: bool = True) -> Iterator[None]:
    """The libraries meet a damaged file with exceptions of every kind."""
    if is_file and str(source) != "-" and not Path(source).exists():
        raise InputError(f"there is no file {source}")
    if is_file and Path(source).is_dir():
        raise InputError(f"{source or '.'} is a folder, not a file")
    try:
        yield
    except (InputError, MemoryError, PermissionError):
        raise
    except (Exception, pl.exceptions.PanicException) as error:
        cause = str(error).strip().split("\n")[0][:200] or type(error).__name__
        kind = _suffix(source)[1:] or "a table"
        raise InputError(f"cannot read {_name(source)} as {kind}: {cause}") from error


def _name(source: Location) -> str:
    return "standard input" if str(source) == "-" else str(source)


def _suffix(source: Location) -> str:
    return Path(str(source).lower().removesuffix(".gz")).suffix


def _content(source: Location) -> bytes:
    if str(source) == "-":
        return read_bounded(sys.stdin.buffer, _name(source))
    with Path(source).open("rb") as stream:
        return read_bounded(stream, str(source))


def _read_parquet(path: Path) -> Table:
    scan = pl.scan_parquet(path.resolve(), glob=False, hive_partitioning=False)
    n_cells = scan.select(pl.len()).collect().item() * len(scan.collect_schema())
    require_memory(16 * n_cells, f"Unpacking {path}")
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
