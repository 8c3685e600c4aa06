"""Turns downloaded files into the arrays X, y and centers. One function for each file layout."""

import warnings
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import numpy as np
from scipy.ndimage import gaussian_filter

from rechw.errors import InputError
from rechw.experiments.truth import LABEL_NAMES
from rechw.io.arrays import DATA_NAMES
from rechw.io.matlab import load_arrays
from rechw.io.reading import read_table
from rechw.result import Array
from rechw.tables.label_columns import read_labels
from rechw.validation import is_sparse

Arrays = dict[str, Array]


def _labelled(X: Any, labels: Any) -> Arrays:
    return {"X": np.asarray(X), "y": np.unique(np.ravel(labels), return_inverse=True)[1]}


def _points(points: Path, labels: Path | None = None, centers: Path | None = None) -> Arrays:
    """One point a line, as Fränti and colleagues publish them, perhaps with files of the truth."""
    X = np.loadtxt(points, delimiter="," if points.suffix == ".csv" else None)
    arrays = _labelled(X, read_labels(labels, len(X))) if labels else {"X": X}
    return arrays | {"centers": np.loadtxt(centers)} if centers else arrays


def _shape_then_points(path: Any) -> Arrays:
    """A line with the numbers of rows and columns, then one point a line."""
    return {"X": np.loadtxt(path, skiprows=1)}


def _zipped_shape_then_points(path: Path) -> Arrays:
    """An archive whose largest member has that layout."""
    with ZipFile(path) as archive:
        member = max(archive.infolist(), key=lambda member: member.file_size)
        return _shape_then_points(archive.read(member).decode().splitlines())


def _points_with_class(path: Path) -> Arrays:
    """One point a line, with its class in the last column."""
    rows = np.loadtxt(path)
    return _labelled(rows[:, :-1], rows[:, -1])


def _table_with_class(path: Path) -> Arrays:
    """An ARFF or CSV table, with the class in its last column."""
    table = read_table(path)
    *features, labels = (table.column(name).to_numpy() for name in table.names)
    return _labelled(np.column_stack(features).astype(np.float64), labels)


def _table_with_row_indicators(path: Path) -> Arrays:
    """That table, after one indicator column for each row: the Rec-HW paper's form of Ecoli."""
    arrays = _table_with_class(path)
    return arrays | {"X": np.hstack([np.eye(len(arrays["X"])), arrays["X"]])}


def _tsplib(path: Path) -> Arrays:
    """The coordinates of a TSPLIB instance, without the cities' numbers."""
    section = path.read_text().partition("NODE_COORD_SECTION")[2].partition("EOF")[0]
    return {"X": np.loadtxt(section.splitlines(), usecols=(1, 2))}


def _matlab(path: Path) -> Arrays:
    """A matrix, with one point in each row or in each column, and a vector of classes."""
    arrays = load_arrays(path)
    X = next((arrays[name] for name in DATA_NAMES if name in arrays), None)
    labels = next((arrays[name] for name in (*LABEL_NAMES, "y_true") if name in arrays), None)
    if X is None or labels is None:
        raise InputError(f"{path.name} lacks the data or the classes; it has {', '.join(arrays)}")
    X = X.toarray() if is_sparse(X) else X
    return _labelled(X if len(X) == labels.size else X.T, labels)


def _olivetti(path: Path) -> Arrays:
    """Ten photographs of each person, one in each column, scaled as scikit-learn scales them."""
    faces = load_arrays(path)["faces"].T.astype(np.float32)
    return _labelled(faces / faces.max(), np.arange(len(faces)) // 10)


def _r_object(path: Path) -> Any:
    if not find_spec("rdata"):
        raise InputError("its source is an R file, which needs `pip install rdata`")
    import rdata

    with warnings.catch_warnings(action="ignore"):  # Old files do not state their encoding.
        (only,) = rdata.read_rda(path).values()
    return only


def _r_table_with_class(path: Path) -> Arrays:
    """An R data frame, with the class in its last column."""
    frame = _r_object(path)
    return _labelled(frame.iloc[:, :-1].to_numpy(np.float64), frame.iloc[:, -1].to_numpy())


def _blurred_usps(train: Path, test: Path) -> Arrays:
    """R matrices of a digit and its 16 x 16 pixels, blurred as in the Rec-HW paper's USPSdata."""
    rows = np.vstack([np.asarray(_r_object(path), np.float64) for path in (train, test)])
    images = rows[:, 1:].reshape(-1, 16, 16)
    blurred = gaussian_filter(images, 0.75, mode="constant", cval=-1, radius=3, axes=(1, 2))
    return _labelled(blurred.reshape(len(rows), -1).round(6).astype(np.float32), rows[:, 0])


# Each takes the paths of a source's files, in the order in which sources.toml lists them.
LAYOUTS: dict[str, Callable[..., Arrays]] = {
    "points": _points,
    "shape then points": _shape_then_points,
    "zipped shape then points": _zipped_shape_then_points,
    "points with class": _points_with_class,
    "table with class": _table_with_class,
    "table with row indicators": _table_with_row_indicators,
    "tsplib": _tsplib,
    "matlab": _matlab,
    "olivetti": _olivetti,
    "R table with class": _r_table_with_class,
    "blurred usps": _blurred_usps,
}
