"""A folder of Parquet files or a Zarr array, as pieces that each fit in a worker's memory."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import dask
import numpy as np
import polars as pl

from rechw.cli.loading import tell
from rechw.distributed import require_dask
from rechw.errors import InputError
from rechw.files.arrays import table_of_array
from rechw.files.table import Table, listed
from rechw.files.writing import result_columns
from rechw.result import Array
from rechw.workers import row_blocks

PIECE_CELLS = 2**22


@dataclass(frozen=True)
class _Span:
    """Some consecutive rows of a file or an array."""

    path: Path
    rows: slice

    @property
    def n_rows(self) -> int:
        return self.rows.stop - self.rows.start

    def head(self, n_rows: int) -> Self:
        stop = min(self.rows.stop, self.rows.start + n_rows)
        return replace(self, rows=slice(self.rows.start, stop))


@dataclass(frozen=True)
class ParquetPiece(_Span):
    """`name` is where its result goes in an output folder."""

    name: Path

    def read(self, columns: Sequence[str] | None = None) -> Table:
        with _reading(self.path):
            scan = _scan(self.path).slice(self.rows.start, self.n_rows)
            if columns is not None:
                # A table's names are tidied, and so may differ from those in the file.
                header = scan.collect_schema().names()
                positions = Table(str(self.path), np.empty((1, len(header))), header).positions
                scan = scan.select(pl.nth(positions[name]).alias(name) for name in columns)
            frame = scan.collect()
        return Table(str(self.path), frame, frame.columns)

    def write(self, folder: Path, labels: Array, distances: Array) -> None:
        table = self.read()
        frame = table.cells.hstack(result_columns(table, labels, distances))
        try:
            frame.write_parquet(folder / self.name)
        except pl.exceptions.PolarsError as error:  # This is how it reports a full disk.
            raise OSError(str(error)) from error


@dataclass(frozen=True)
class ZarrPiece(_Span):
    def read(self, columns: Sequence[str] | None = None) -> Table:
        with _reading(self.path):
            return table_of_array(
                str(self.path), _zarr().open_array(self.path, mode="r")[self.rows]
            )

    def write(self, folder: Path, labels: Array, distances: Array) -> None:
        for name, values in {"cluster": labels, "distance": distances}.items():
            _zarr().open_array(folder / name, mode="r+")[self.rows] = values


Piece = ParquetPiece | ZarrPiece


def find_pieces(folder: Path) -> list[Piece]:
    # Workers do not share the caller's working directory.
    folder = folder.resolve()
    is_zarr = any((folder / name).exists() for name in ("zarr.json", ".zarray", ".zgroup"))
    pieces: list[Piece] = [*(_zarr_pieces(folder) if is_zarr else _parquet_pieces(folder))]
    if not pieces:
        raise InputError(f"{folder} has no rows of data")
    return pieces


def prepare_output(folder: Path, pieces: list[Piece]) -> None:
    """Lay out an empty folder so that each piece can write its own part of it."""
    if isinstance(pieces[0], ZarrPiece):
        group = _zarr().open_group(folder, mode="w")
        for name, dtype in {"cluster": "int32", "distance": "float64"}.items():
            shape, chunks = (pieces[-1].rows.stop,), (pieces[0].rows.stop,)
            group.create_array(name, shape=shape, chunks=chunks, dtype=dtype)
    for piece in pieces:
        if isinstance(piece, ParquetPiece):
            (folder / piece.name).parent.mkdir(parents=True, exist_ok=True)


def _zarr_pieces(path: Path) -> Iterator[ZarrPiece]:
    with _reading(path):
        array = _zarr().open(path, mode="r")
    if not hasattr(array, "shape"):
        names = ", ".join(str(path / name) for name in array.array_keys())
        raise InputError(f"{path} is a Zarr group; name one of its arrays: {names}")
    if array.ndim not in (1, 2):
        raise InputError(f"{path} has shape {array.shape}; it needs a row for each point")
    height = max(1, PIECE_CELLS // max(1, int(np.prod(array.shape[1:]))))
    # Whole chunks where they fit, so that none is unpacked twice.
    height = height - height % array.chunks[0] or height
    for rows in row_blocks(array.shape[0], height):
        yield ZarrPiece(path, rows)


def _parquet_pieces(folder: Path) -> Iterator[ParquetPiece]:
    paths = _parquet_paths(folder)
    shapes = dask.compute(*(dask.delayed(_shape)(folder / path) for path in paths))
    expected = set(shapes[0][1])
    for path, (n_rows, columns) in zip(paths, shapes, strict=True):
        if differing := sorted(expected.symmetric_difference(columns)):
            raise InputError(
                f"{folder / path} and {paths[0]} are not parts of one table: "
                f"only one has a column {differing[0]!r}"
            )
        blocks = row_blocks(n_rows, PIECE_CELLS // max(1, len(columns)))
        for number, rows in enumerate(blocks):
            part = f"{path.stem}.part{number:06}.parquet" if len(blocks) > 1 else path.name
            yield ParquetPiece(folder / path, rows, path.with_name(part))


def _parquet_paths(folder: Path) -> list[Path]:
    """Relative to the folder, in natural order."""
    if (folder / "_delta_log").exists():
        raise InputError(f"{folder} is a Delta table, whose files include deleted rows; export it")
    paths, others = [], []
    for entry in sorted(folder.rglob("*"), key=_natural_order):
        path = entry.relative_to(folder)
        # Writers keep their own records under names that start with _ or a dot.
        if any(part.startswith(("_", ".")) for part in path.parts):
            continue
        if entry.is_file() and path.suffix.lower() in (".parquet", ".pq", ".parq"):
            paths.append(path)
        elif entry.is_symlink() or not entry.is_dir():
            others.append(path)
    if not paths:
        raise InputError(f"{folder} holds neither Parquet files nor a Zarr array")
    if others:
        tell([f"Passed over what is not a Parquet file: {listed(others)}"])
    return paths


def _natural_order(path: Path) -> list[Any]:
    """Puts part.2 before part.10."""
    parts = re.split(r"([0-9]+)", path.as_posix())
    return [[int(part) if i % 2 else part for i, part in enumerate(parts)], path]


def _shape(path: Path) -> tuple[int, list[str]]:
    with _reading(path):
        scan = _scan(path)
        return scan.select(pl.len()).collect().item(), scan.collect_schema().names()


def _scan(path: Path) -> pl.LazyFrame:
    return pl.scan_parquet(path, glob=False, hive_partitioning=False)


def _zarr() -> Any:
    require_dask("zarr")
    import zarr

    return zarr


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (InputError, MemoryError):
        raise
    except (Exception, pl.exceptions.PanicException) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"cannot read {path}: {cause}") from None
