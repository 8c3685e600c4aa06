"""Turns any tool's labels into cluster numbers."""

from typing import Any, NamedTuple

import numpy as np

from rechw.errors import InputError
from rechw.result import Array


class Labels(NamedTuple):
    """(N,) cluster numbers from 0 without gaps, and (K,) the sorted labels that they stand for."""

    codes: Array
    names: Array


def as_labels(labels: Any, n_rows: int | None = None, name: str = "labels") -> Labels:
    """Number the distinct values of (N,) labels. A missing label or a wrong length is an error."""
    values = np.asarray(labels)
    if values.dtype.kind == "U" and isinstance(labels, list | tuple):
        values = np.array(labels, object)  # Or NaN among text would become the label "nan".
    if values.ndim == 2 and values.shape[1] == 1:
        values = values[:, 0]
    if values.ndim != 1 or len(values) == 0 or n_rows not in (None, len(values)):
        rows = "each row" if n_rows is None else f"each of the {n_rows} rows"
        raise InputError(f"{name} must have one value for {rows}; got shape {values.shape}")
    if values.dtype.kind in "iu" and values.min() >= 0 and values.max() < len(values):
        present = np.bincount(values.astype(np.intp)) > 0  # Much cheaper than sorting.
        return Labels((np.cumsum(present, dtype=np.int32) - 1)[values], np.flatnonzero(present))
    if values.dtype == object:
        return _object_labels(values, name)
    if (missing := values != values).any():
        raise _missing(name, np.argmax(missing))
    names, codes = np.unique(values, return_inverse=True)
    return Labels(codes.astype(np.int32), names)


def _object_labels(values: Array, name: str) -> Labels:
    distinct = dict.fromkeys(values)
    for label in distinct:
        # NaN is not equal to itself, and comparing pandas' NA gives NA instead of a bool.
        if label is None or not isinstance(same := label == label, bool | np.bool_) or not same:
            raise _missing(name, next(row for row, value in enumerate(values) if value is label))
    names = sorted(distinct, key=lambda label: (isinstance(label, str), label))
    numbers = {label: number for number, label in enumerate(names)}
    codes = np.fromiter(map(numbers.get, values), np.int32, len(values))
    return Labels(codes, np.fromiter(names, object, len(names)))


def _missing(name: str, row: Any) -> InputError:
    return InputError(f"{name} has no value at row {row} (counting from 0)")


def as_cluster_numbers(labels: Any, n_rows: int) -> Array:
    """Check that the labels are (N,) integers from 0 up, and return them without renumbering."""
    labels = np.asarray(labels)
    if labels.shape != (n_rows,) or labels.dtype.kind not in "iu" or labels.min() < 0:
        raise InputError(
            f"labels must be one cluster number, counted from 0, for each of the {n_rows} rows"
        )
    return labels if np.can_cast(labels.dtype, np.intp) else labels.astype(np.intp)
