"""Zarr arrays, with the blanks and the scale that their metadata states."""

import base64
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from rechw.distributed import require_dask
from rechw.errors import InputError
from rechw.forks import delaying_forks
from rechw.io.arrays import table_of_array
from rechw.io.failures import read_errors
from rechw.io.table import Table
from rechw.result import Array
from rechw.workers import row_blocks


@dataclass(frozen=True)
class ZarrPiece:
    """Some consecutive rows of an array. It has the methods of a `ParquetPiece`."""

    path: Path
    rows: range
    n_bytes: float

    def read(self, names: Sequence[str] | None = None) -> Table:
        with read_errors(self.path):
            values = _decoded(_zarr().open(self.path, mode="r"), self.rows)
        return table_of_array(str(self.path), values, first_row=self.rows.start)

    def write(self, folder: Path, added: list[pl.Series]) -> None:
        for cells in added[:2]:  # An array of labels needs no names.
            values = cells.fill_null(-1) if cells.dtype.is_integer() else cells
            array = _zarr().open_array(folder / cells.name, mode="r+")
            array[self.rows.start : self.rows.stop] = values.to_numpy()


def zarr_pieces(path: Path, piece_bytes: int) -> Iterator[ZarrPiece]:
    with read_errors(path):
        array = _zarr().open(path, mode="r")
    if not hasattr(array, "shape"):
        names = ", ".join(str(path / name) for name in array.array_keys())
        raise InputError(f"{path} is a Zarr group; name one of its arrays: {names}")
    if array.ndim not in (1, 2):
        raise InputError(f"{path} has shape {array.shape}; it needs a row for each point")
    row_bytes = 16 * max(1, int(np.prod(array.shape[1:])))
    height = max(1, piece_bytes // row_bytes)
    # Whole chunks where they fit, so that none is unpacked twice.
    for block in row_blocks(array.shape[0], height - height % array.chunks[0] or height):
        yield ZarrPiece(path, rows := range(array.shape[0])[block], row_bytes * len(rows))


def create_output(folder: Path, n_rows: int, piece_rows: int) -> None:
    """Lay out an empty folder so that each piece can write its own chunk of it."""
    group = _zarr().open_group(folder, mode="w")
    for name, dtype in (("cluster", "int32"), ("distance", "float64")):
        group.create_array(name, shape=(n_rows,), chunks=(piece_rows,), dtype=dtype)


def _decoded(array: Any, rows: range) -> Array:
    """By the CF conventions, which xarray and netCDF follow."""
    stored, about = array[rows.start : rows.stop], dict(array.attrs)
    blanks = [*np.ravel(about.get("missing_value", [])), about.get("_FillValue")]
    if isinstance(blanks[-1], str):  # JSON has no NaN, so xarray packs a float's bytes.
        blanks[-1] = np.frombuffer(base64.b64decode(blanks[-1]), "<f8")[0]
    # Every array has a fill value, 0 unless its writer chose one, as xarray always does.
    if array.fill_value or "_ARRAY_DIMENSIONS" in about:
        blanks.append(array.fill_value)
    marks = [blank for blank in blanks if blank is not None]
    values = stored
    if about.keys() & {"scale_factor", "add_offset"}:
        values = stored * float(about.get("scale_factor", 1)) + about.get("add_offset", 0)
    if marks and stored.dtype.kind in "iuf":
        exact = np.array(marks, stored.dtype if stored.dtype.kind == "f" else float)
        values = np.where(np.isin(stored, exact), np.nan, values)
    return values


def _zarr() -> Any:
    require_dask("zarr")
    with delaying_forks():
        import zarr

    return zarr
