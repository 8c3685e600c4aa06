"""Data sets from files, with the true clusters that are published in or beside them."""

from os import PathLike
from pathlib import Path

import numpy as np

from rechw.errors import InputError
from rechw.experiments.dataset import Dataset
from rechw.io.reading import read_table
from rechw.result import Array
from rechw.tables.features import Features, select_features
from rechw.tables.label_columns import labels_in_column, read_labels
from rechw.tables.names import Lookup

LABEL_NAMES = ("y", "Y", "gnd", "class", "label", "labels")


def load_dataset(path: str | PathLike[str], k: int | None = None) -> Dataset:
    """The data set in any file that `rechw fit` reads, with its true clusters if it has any."""
    return dataset_of(select_features(path), k)


def dataset_of(features: Features, k: int | None = None) -> Dataset:
    """A data set of the scaled features. Its truth is `features.truth`, or else the file's own.

    Labels are an array or unused column called y, gnd, class or label, or the file NAME-gt.pa.
    Centres are the array `centers` of an .npz file, or the file NAME-gt.txt.
    """
    labels, centers = features.truth, None
    if labels is None:
        labels, centers = _true_labels(features), _true_centers(features)
    try:
        return Dataset(
            features.scaled, k, labels=labels, centers=centers, sample_weight=features.weights
        )
    except InputError as error:
        raise InputError(f"{features.table.source}: {error}") from None


def _beside(features: Features, ending: str) -> Path:
    path = Path(features.table.source)
    return path.with_name(path.stem + ending)


def _true_labels(features: Features) -> Array | None:
    table = features.table
    # A skipped column called y is more likely a coordinate than a label.
    columns = filter(None, map(Lookup(table).named, ("class", "label")))
    names = [name for name in LABEL_NAMES if name in table.vectors]
    names += [name for name in columns if name not in features.sources]
    if names:
        return labels_in_column(table.column(names[0]))[features.kept]
    if (path := _beside(features, "-gt.pa")).is_file():
        return read_labels(path, len(table))[features.kept]
    return None


def _true_centers(features: Features) -> Array | None:
    table = features.table
    if (path := _beside(features, "-gt.txt")).is_file():
        found = read_table(path)
    elif table.source.lower().endswith(".npz") and _has_centers(table.source):
        found = read_table(table.source, sheet="centers")
    else:
        return None
    if len(found.names) != len(table.names):
        raise InputError(
            f"the true centres in {found.source} have {len(found.names)} columns, "
            f"but the data has {len(table.names)}"
        )
    positions = [table.positions[name] + 1 for name in features.sources]
    return features.scaling.transform(select_features(found, columns=positions, totals="keep").X)


def _has_centers(path: str) -> bool:
    with np.load(path) as archive:
        return "centers" in archive
