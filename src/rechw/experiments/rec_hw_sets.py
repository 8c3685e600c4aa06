"""Finds the Rec-HW paper's data sets in a folder, and prepares them as it does."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from rechw.errors import InputError
from rechw.experiments import published
from rechw.experiments.dataset import Dataset
from rechw.experiments.truth import load_dataset
from rechw.preprocessing import fit_scaling, select_columns

FORMATS = (".npz", ".mat", ".txt", ".arff", ".csv")

# Endings that a file's name may have after the set's name, in order of preference, each with the
# note that is printed for such a file.
_ENDINGS = {
    "": None,
    "_uni": None,
    "_rebuilt": "the file is a reconstruction of the paper's",
    "_standin": "the file stands in for the paper's, and has other rows",
}
_UNMATCHED = {"USPSdata_20": "no search on the public copy has reached the published SSE"}


class PaperSet(NamedTuple):
    """One of the Rec-HW paper's data sets.

    Attributes:
        data: What the paper clusters, without the columns of least variance.
        whole: The same rows with all their columns, for drawing.
        comparable: Whether results on this copy can be compared with the published ones.
        note: What a reader should know about this copy.
    """

    data: Dataset
    whole: Dataset
    comparable: bool
    note: str | None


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
    """Read the set `name` from `path`, and prepare it as the paper does.

    A 2-D set is divided by its maximum. Every set then loses its columns of least variance.
    """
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
