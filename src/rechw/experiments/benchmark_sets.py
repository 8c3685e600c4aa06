"""Benchmark sets from files, with the true clusters that are published beside them."""

from os import PathLike
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rechw.errors import InputError
from rechw.experiments import published
from rechw.experiments.runs import Dataset
from rechw.files.features import Features, select_features
from rechw.files.labels import as_labels, read_labels
from rechw.files.reading import read_table
from rechw.preprocessing import fit_scaling, select_columns
from rechw.result import Array

LABEL_NAMES = ("y", "Y", "gnd", "class", "label", "labels")
FORMATS = (".npz", ".mat", ".txt", ".arff", ".csv")

# What may follow a set's name in a file name, best first, and what it says of the copy.
_ENDINGS = {
    "": None,
    "_uni": None,
    "_rebuilt": "the file is a reconstruction of the paper's",
    "_standin": "the file stands in for the paper's, and has other rows",
}
_UNMATCHED = {"USPSdata_20": "no search on the public copy has reached the published SSE"}


class PaperSet(NamedTuple):
    """`data` is what the Rec-HW paper clusters; `whole` is the same before columns are dropped."""

    data: Dataset
    whole: Dataset
    comparable: bool
    note: str | None


def load_dataset(path: str | PathLike[str], k: int | None = None) -> Dataset:
    """Any file that `rechw fit` reads, with the truth that `dataset_of` finds."""
    return dataset_of(select_features(path), k)


def dataset_of(features: Features, k: int | None = None) -> Dataset:
    """The scaled features, with their own true labels or else the truth that came with the file.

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
    columns = filter(None, map(table.named, ("class", "label")))
    names = [name for name in LABEL_NAMES if name in table.vectors]
    names += [name for name in columns if name not in features.names]
    if names:
        return as_labels(table.column(names[0]))[features.kept]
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
    positions = [table.positions[name] + 1 for name in features.names]
    return select_features(found, columns=positions, scale=features.scaling).scaled


def _has_centers(path: str) -> bool:
    with np.load(path) as archive:
        return "centers" in archive


def locate_paper_sets(folder: Path) -> dict[str, Path]:
    """The file of each of the Rec-HW paper's sets that `folder` has, in any letter case."""
    if not folder.is_dir():
        raise InputError(f"there is no folder {folder}")
    present = {path.name.lower(): path for path in sorted(folder.iterdir())}
    found = {}
    for entry in published.rows("rec_hw_sets"):
        stems = entry["files"].split()
        names = [stem + end + kind for end in _ENDINGS for stem in stems for kind in FORMATS]
        if name := next(filter(present.__contains__, names), None):
            found[entry["name"]] = present[name]
    if not found:
        raise InputError(f"{folder} has none of the paper's data sets, such as a3.txt or iris.npz")
    return found


def load_paper_set(name: str, path: Path) -> PaperSet:
    """Prepared as in the paper: 2-D sets are divided by their maximum, then all lose columns."""
    entry = next(entry for entry in published.rows("rec_hw_sets") if entry["name"] == name)
    raw = load_dataset(path, entry["k"])
    X, centers = raw.X.astype(np.float64), raw.centers
    if entry["scaled"]:
        scaling = fit_scaling(X, "max")
        X, centers = scaling.transform(X), None if centers is None else scaling.transform(centers)
    whole = Dataset(X, raw.k, labels=raw.labels, centers=centers)
    kept = select_columns(X)
    kept_centers = None if centers is None else centers[:, kept]
    data = Dataset(X[:, kept], raw.k, labels=raw.labels, centers=kept_centers)

    ending = next((end for end in _ENDINGS if end and path.stem.lower().endswith(end)), "")
    if X.shape != (expected := (entry["n_rows"], entry["n_columns"])):
        return PaperSet(data, whole, False, f"its shape is {X.shape}; the paper's is {expected}")
    if name in _UNMATCHED:
        return PaperSet(data, whole, False, _UNMATCHED[name])
    return PaperSet(data, whole, ending != "_standin", _ENDINGS[ending])
