"""NumPy and MATLAB arrays."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from rechw.errors import InputError
from rechw.forks import delaying_forks
from rechw.io.capacity import check_archive
from rechw.io.table import Table, listed
from rechw.limits import require_memory
from rechw.validation import is_sparse

# What collections of benchmark sets call their data, beside arrays of labels and centres.
DATA_NAMES = ("X", "data", "fea")


def table_of_array(source: str, array: Any, **details: Any) -> Table:
    if array.dtype.names:
        return Table(source, pl.DataFrame(np.asarray(array)), array.dtype.names, **details)
    if array.ndim not in (1, 2):
        raise InputError(f"{source} has shape {array.shape}; it must have one row for each point")
    matrix = array.reshape(-1, 1) if array.ndim == 1 else array
    if is_sparse(matrix):
        require_memory(8 * matrix.shape[0], source)
        if hasattr(matrix, "check_format"):
            matrix.check_format()  # Converting indices that are out of range would crash.
        return Table(source, matrix.tocsr(), **details)
    if matrix.dtype.kind in "US":
        return Table(source, pl.DataFrame(matrix.astype(str), orient="row"), **details)
    if matrix.dtype.kind not in "biuf":
        raise InputError(f"{source} holds {matrix.dtype} values, not real numbers")
    return Table(source, matrix, **details)


def read_npy(path: Path) -> Table:
    return table_of_array(str(path), np.lib.format.open_memmap(path, mode="r"))


def read_npz(path: Path, name: str | None) -> Table:
    check_archive(path)
    with np.load(path, allow_pickle=False) as archive:
        if {"format", "shape", "data"} <= set(archive):
            with delaying_forks():
                from scipy.sparse import load_npz

            return table_of_array(str(path), load_npz(path))
        arrays = {}
        for key in archive:
            try:
                arrays[key] = np.asarray(archive[key])
            except ValueError as error:  # Python objects are never loaded, but may stand by.
                if "Object arrays" not in str(error) or key == name or key in DATA_NAMES:
                    raise
        return table_of_archive(path, arrays, name)


def table_of_archive(path: Path, arrays: Mapping[str, Any], name: str | None) -> Table:
    """The array with this name, or else the only one that can be the data."""
    if not arrays:
        raise InputError(f"{path} holds no array of numbers")
    shapes = listed([f"{key} {array.shape}" for key, array in arrays.items()])
    notices = []
    if name is None:
        tables = [key for key, array in arrays.items() if array.ndim == 2 and min(array.shape) > 1]
        likely = [key for key in DATA_NAMES if key in (tables or arrays)] or tables or list(arrays)
        if len(likely) > 1:
            raise InputError(f"{path} holds several arrays: {shapes}; choose one with sheet=...")
        name = likely[0]
        notices = [f"Read the array {name}, of {shapes}."] if len(arrays) > 1 else []
    if name not in arrays:
        raise InputError(f"{path} has no array {name!r}; it has {shapes}")
    chosen = arrays[name]
    n_rows = chosen.shape[0] if chosen.ndim else 0
    vectors = {
        key: array.ravel().astype(array.dtype.newbyteorder("="))
        for key, array in arrays.items()
        if key != name
        and not is_sparse(array)
        and array.shape in ((n_rows,), (n_rows, 1), (1, n_rows))
    }
    return table_of_array(str(path), chosen, vectors=vectors, notices=notices)
