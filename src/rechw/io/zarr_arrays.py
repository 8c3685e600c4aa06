"""Zarr arrays, with the blanks and the scale that their metadata states."""

import base64
from pathlib import Path
from typing import Any

import numpy as np
import zarr

from rechw.errors import InputError
from rechw.result import Array


def open_array(path: Path) -> Any:
    array = zarr.open(path, mode="r")
    if not hasattr(array, "shape"):
        names = ", ".join(str(path / name) for name in array.array_keys())
        raise InputError(f"{path} is a Zarr group; name one of its arrays: {names}")
    if array.ndim not in (1, 2):
        raise InputError(f"{path} has shape {array.shape}; it needs a row for each point")
    return array


def read_rows(path: Path, rows: slice) -> Array:
    """Decoded by the CF conventions, which xarray and netCDF follow."""
    array = open_array(path)
    stored, about = array[rows], dict(array.attrs)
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


def create_columns(folder: Path, dtypes: dict[str, str], n_rows: int, chunk: int) -> None:
    group = zarr.open_group(folder, mode="w")
    for name, dtype in dtypes.items():
        group.create_array(name, shape=(n_rows,), chunks=(chunk,), dtype=dtype)


def write_rows(path: Path, rows: slice, values: Array) -> None:
    zarr.open_array(path, mode="r+")[rows] = values
