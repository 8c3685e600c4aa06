"""Parquet files, through Arrow, which keeps every type and what the metadata says of the index."""

import re
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
from pyarrow import parquet

from rechw.io.table import Table
from rechw.limits import require_memory


def read_parquet(path: Path) -> Table:
    with parquet.ParquetFile(path) as file:
        require_memory(row_bytes(file) * file.metadata.num_rows, f"Unpacking {path}")
        return table_of_arrow(str(path), file.read())


def row_bytes(file: parquet.ParquetFile) -> float:
    """From the first rows: the file does not say how long its texts and lists are unpacked."""
    top = next(file.iter_batches(100), None)
    return 1 if top is None else max(16 * top.num_columns, top.nbytes / len(top))


def read_rows(path: Path, rows: range, columns: Sequence[str] | None) -> pa.Table:
    """Some consecutive rows. The rest of their row groups is never held."""
    with parquet.ParquetFile(path, buffer_size=2**16, pre_buffer=False) as file:
        sizes = [file.metadata.row_group(i).num_rows for i in range(file.num_row_groups)]
        ends = np.cumsum(sizes)
        first = int(np.searchsorted(ends, rows.start, side="right"))
        at, batches = int(ends[first] - sizes[first]), []
        height = min(2**16, len(rows))
        for batch in file.iter_batches(height, range(first, len(sizes)), columns):
            if at + len(batch) > rows.start:
                batches.append(batch[max(0, rows.start - at) : rows.stop - at])
            if (at := at + len(batch)) >= rows.stop:
                break
        return pa.Table.from_batches(batches)


def table_of_arrow(source: str, arrow: pa.Table, **details: Any) -> Table:
    header = arrow.column_names
    about = arrow.schema.pandas_metadata or {}
    stored = about.get("index_columns", [])
    kinds = {c.get("field_name"): c.get("pandas_type") for c in about.get("columns", [])}
    columns = {str(i): _plain(arrow, i, kinds.get(name)) for i, name in enumerate(header)}
    index = [position for position, name in enumerate(header) if name in stored]
    cells = pl.from_arrow(pa.table(columns), rechunk=False)
    return Table(source, cells, header, index=index, arrow=arrow, **details)


def _plain(arrow: pa.Table, position: int, pandas_type: str | None) -> pa.ChunkedArray:
    """A column in a type that polars has, and in which no period or category is a number."""
    field, cells = arrow.field(position), arrow.column(position)
    named = (field.metadata or {}).get(b"ARROW:extension:name", b"").decode()
    extension = getattr(field.type, "extension_name", named)
    if extension.startswith("pandas.") and find_spec("pandas"):
        values = arrow.select([position]).to_pandas().reset_index()[field.name]
        texts = pa.array(list(map(str, values)), pa.string(), mask=values.isna().to_numpy())
        return texts.dictionary_encode()
    cells = cells.cast(getattr(field.type, "storage_type", field.type))
    if extension == "pandas.period" or pandas_type == "categorical":
        return cells.cast(pa.string()).dictionary_encode()
    if re.search(r"tz=[^/\]]*[+-]\d", str(cells.type)):  # polars knows zones only by name.
        if pa.types.is_timestamp(cells.type):
            return cells.cast(pa.timestamp(cells.type.unit, "UTC"))
        return pa.array([None if cell is None else str(cell) for cell in cells.to_pylist()])
    return cells.cast(pa.string()) if pa.types.is_decimal256(cells.type) else cells


def write_parquet(path: Path, rows: pa.Table | pl.DataFrame, added: list[pl.Series]) -> None:
    arrow = rows.to_arrow() if isinstance(rows, pl.DataFrame) else rows
    for cells in added:
        arrow = arrow.append_column(cells.name, cells.to_arrow())
    parquet.write_table(arrow, path, compression="zstd")
