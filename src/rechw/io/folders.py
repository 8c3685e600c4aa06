"""A folder of Parquet files or a Zarr array, as pieces that each fit in a worker's memory."""

import re
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

import numpy as np
import polars as pl
from pyarrow.parquet import ParquetFile

from rechw.errors import InputError
from rechw.io import parquet
from rechw.io.atomic import Location
from rechw.io.capacity import require_polars
from rechw.io.failures import read_errors
from rechw.io.table import PARQUET_SUFFIXES, Table, distinct_names, listed, with_names
from rechw.io.zarr_arrays import ZarrPiece, zarr_pieces
from rechw.limits import require_memory
from rechw.workers import row_blocks

PIECE_BYTES = 2**26
_SAMPLED_PIECES = 16
# Such a table keeps superseded files, and only its log says which are current.
_LOGS = {"Delta": "_delta_log", "Hudi": ".hoodie*", "Iceberg": "metadata/*.metadata.json"}


@dataclass(frozen=True)
class ParquetPiece:
    """Some consecutive rows of a file, which unpack to about `n_bytes`.

    `keys` are the columns in its folders' names, and `output` is its path in a new folder.
    """

    path: Path
    rows: range
    n_bytes: float
    header: list[str]
    keys: dict[str, str | None]
    output: Path

    def read(self, names: Sequence[str] | None = None) -> Table:
        """A table with at least these columns; by default all."""
        tidy = dict(zip(self.header, distinct_names(self.header), strict=True))
        wanted = [written for written, name in tidy.items() if name in (names or ())]
        with read_errors(self.path):
            arrow = parquet.read_rows(self.path, self.rows, wanted or None)
            table = parquet.table_of_arrow(str(self.path), arrow, first_row=self.rows.start)
        cells = with_names(table.cells, [tidy[header] for header in table.header or ()])
        cells = cells.with_columns(**{k: pl.lit(v, pl.String) for k, v in self.keys.items()})
        return replace(table, cells=cells, header=cells.columns, arrow=None)

    def write(self, folder: Path, added: list[pl.Series]) -> None:
        """Write this piece's part of an output folder."""
        (folder / self.output).parent.mkdir(parents=True, exist_ok=True)
        with read_errors(self.path):
            rows = parquet.read_rows(self.path, self.rows, None)
        parquet.write_parquet(folder / self.output, rows, added)


Piece = ParquetPiece | ZarrPiece


class Folder(NamedTuple):
    path: Path
    pieces: Sequence[Piece]
    notices: list[str]

    def load(self, n_rows: int | None = None) -> Table:
        """All the rows as one table, if they fit in memory, or about `n_rows` from all over it."""
        pieces = self.pieces[:: -(-len(self.pieces) // _SAMPLED_PIECES) if n_rows else 1]
        step = -(-sum(len(piece.rows) for piece in pieces) // n_rows) if n_rows else 1
        require_memory(3 * sum(each.n_bytes for each in pieces) / step, f"{self.path} as one table")
        tables = [
            replace(t, cells=t.cells[np.arange(0, len(t), step)])
            for t in (p.read() for p in pieces)
        ]
        if tables[0].is_matrix:
            return Table(str(self.path), np.concatenate([table.cells for table in tables]))
        # The parts may differ in their time zones, which changes no moment.
        in_utc = pl.selectors.datetime().dt.convert_time_zone("UTC")
        with read_errors(self.path):
            frame = pl.concat(
                [t.cells.with_columns(in_utc) for t in tables], how="diagonal_relaxed"
            )
        index = tables[0].index
        return Table(str(self.path), frame, frame.columns, index=index, notices=self.notices)


def open_folder(location: Location) -> Folder:
    require_polars()
    path = Path(location)
    root, notices = path.resolve(), list[str]()  # Workers have their own working directory.
    is_zarr = any((root / name).exists() for name in ("zarr.json", ".zarray", ".zgroup"))
    pieces = [*(zarr_pieces(root, PIECE_BYTES) if is_zarr else _parquet_pieces(root, notices))]
    if not pieces:
        raise InputError(f"{path} has no rows of data")
    return Folder(path, pieces, notices)


def _parquet_pieces(folder: Path, notices: list[str]) -> Iterator[Piece]:
    paths = _parquet_paths(folder, notices)
    with ThreadPoolExecutor() as pool:
        shapes = list(pool.map(_shape, [folder / path for path in paths]))
    expected = None
    for path, (n_rows, group_rows, row_bytes, header) in zip(paths, shapes, strict=True):
        pairs = [map(unquote, part.split("=", 1)) for part in path.parent.parts if "=" in part]
        keys = {k: None if v == "__HIVE_DEFAULT_PARTITION__" else v for k, v in pairs}
        expected = expected or {*header, *keys}
        if differing := sorted(expected ^ {*header, *keys}):
            raise InputError(
                f"{folder / path} and {paths[0]} are not parts of one table: "
                f"only one has a column {differing[0]!r}"
            )
        keys = {key: value for key, value in keys.items() if key not in header}
        # A row group is unpacked from its start, so it is cut into four pieces at most.
        blocks = row_blocks(n_rows, max(int(PIECE_BYTES / row_bytes), -(-group_rows // 4)))
        for number, block in enumerate(blocks):
            part = f"{path.stem}.part{number:06}.parquet" if len(blocks) > 1 else path.name
            rows, output = range(n_rows)[block], path.with_name(part)
            yield ParquetPiece(folder / path, rows, row_bytes * len(rows), header, keys, output)


def _parquet_paths(folder: Path, notices: list[str]) -> list[Path]:
    """Relative to the folder, in natural order."""
    paths, others = [], []
    for entry in sorted(folder.rglob("*"), key=_natural_order):
        path = entry.relative_to(folder)
        # Writers keep their own records under names that start with _ or a dot.
        if any(part.startswith(("_", ".")) and "=" not in part for part in path.parts):
            continue
        if entry.is_file() and path.suffix.lower() in PARQUET_SUFFIXES:
            paths.append(path)
        elif entry.is_symlink() or not entry.is_dir():
            others.append(path)
    if not paths:
        raise InputError(f"{folder} holds neither Parquet files nor a Zarr array")
    for parent in {parent for path in paths for parent in (folder / path).parents}:
        for kind in [kind for kind, log in _LOGS.items() if any(parent.glob(log))]:
            raise InputError(
                f"{parent} holds a {kind} table, whose files include superseded rows; "
                "export it as plain Parquet"
            )
    if others:
        notices.append(f"Passed over what is not a Parquet file: {listed(others)}")
    return paths


def _natural_order(path: Path) -> list[Any]:
    """Puts part.2 before part.10."""
    parts = re.split(r"([0-9]+)", path.as_posix())
    return [[int(part) if i % 2 else part for i, part in enumerate(parts)], path]


def _shape(path: Path) -> tuple[int, int, float, list[str]]:
    """A file's rows, those of its first row group, the bytes of a row, and the column names."""
    with read_errors(path), ParquetFile(path, buffer_size=2**16, pre_buffer=False) as file:
        n_rows = file.metadata.num_rows
        group_rows = n_rows and file.metadata.row_group(0).num_rows
        return n_rows, group_rows, parquet.row_bytes(file), file.schema_arrow.names
