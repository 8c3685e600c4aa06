"""From a table to the matrix that is clustered."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from rechw.errors import InputError
from rechw.files.atomic import Location
from rechw.files.blanks import MISSING, Gaps, column_means, read_weights
from rechw.files.extra_rows import find_extra_rows
from rechw.files.labels import as_labels, read_labels
from rechw.files.reading import as_table
from rechw.files.roles import choose_features
from rechw.files.table import Table
from rechw.limits import require_memory
from rechw.preprocessing import SCALINGS, Scaling, fit_scaling
from rechw.result import Array
from rechw.validation import Matrix, as_choice, as_matrix, is_sparse

DOMINANT_SHARE = 0.9

Names = str | int | Iterable[str | int]


@dataclass(frozen=True, eq=False)
class Features:
    """The usable rows and columns of a table.

    Attributes:
        table: Where they came from.
        names: The D columns.
        X: (N, D) finite numbers, in original units.
        kept: For each row of the table, whether it is among the N.
        scaling: The change of units under which they are clustered.
        weights: (N,) or None.
        truth: (N,) true labels, or None.
        skipped: Why each other column is not a feature.
        notices: What the user should know of all this.
    """

    table: Table
    names: list[str]
    X: Matrix
    kept: Array
    scaling: Scaling
    weights: Array | None
    truth: Array | None
    skipped: dict[str, str]
    notices: list[str]

    @cached_property
    def scaled(self) -> Matrix:
        return self.X if self.scaling.method == "none" else self.scaling.transform(self.X)

    def centers_in(self, data: Any) -> Array:
        """Scaled centres, from a table that has them in these columns and in original units."""
        table = as_table(data)
        is_named = table.header is not None and self.table.header is not None
        if not is_named and len(table.names) != len(self.names):
            raise InputError(
                f"the centres in {table.source} have {len(table.names)} columns, "
                f"but there are {len(self.names)} features"
            )
        centers = select_features(table, columns=self.names if is_named else table.names).X
        return self.scaling.transform(centers)


def select_features(
    data: Any,
    *,
    columns: Names | None = None,
    exclude: Names | None = None,
    weights: str | int | None = None,
    truth: Location | int | None = None,
    missing: str = "error",
    scale: str | Scaling | None = None,
    fill: Array | None = None,
) -> Features:
    """Choose and check what is clustered.

    Args:
        data: Anything that `as_table` takes.
        columns: The features, by name or by position from 1. By default, every measurement.
        exclude: Columns that are not features.
        weights: The column of row weights.
        truth: The column of true labels, or a file of them.
        missing: What a blank cell does: "error", "drop" its row, or take the column's "mean".
        scale: The name of a scaling to learn, or a fitted one.
        fill: (D,) the means for blank cells, where they were learnt from other rows.
    """
    as_choice(missing, "way to treat missing cells", MISSING)
    if not isinstance(scale, Scaling | None):
        as_choice(scale, "scaling", SCALINGS)
    table = as_table(data)
    skipped = dict.fromkeys(table.resolve(exclude if exclude is not None else []), "excluded")
    weights_name = None if weights is None else table.resolve_one(weights)
    if weights_name:
        skipped[weights_name] = "the weights"
    labels = None if truth is None else _true_labels(table, str(truth), skipped)

    notices = list(table.notices)
    chosen = None if columns is None else table.resolve(columns)
    names, values = choose_features(table, chosen, skipped, notices)
    X = _stack(table, names, values)
    kept = np.ones(len(table), bool)
    for kind, rows in find_extra_rows(table, names, X).items():
        kept[rows] = False
        notices.append(f"Left out {table.listed_rows(rows)} of {kind}.")
    row_weights = None
    if weights_name:
        row_weights = read_weights(table, weights_name, kept, missing, notices)
    if not is_sparse(X) and len((gaps := Gaps.find(table, names, X, kept)).rows):
        if missing == "error":
            gaps.refuse()
        elif missing == "drop":
            gaps.drop(kept, notices)
        elif len((gaps := gaps.fillable(kept, notices)).rows):
            means = column_means(X, kept, row_weights, names) if fill is None else fill
            X = gaps.filled(X, means, notices)
    if not kept.any():
        raise InputError(f"every row of {table.source} has a blank cell; --exclude sparse columns")

    X = as_matrix(X if kept.all() else X[kept], table.source)
    row_weights = None if row_weights is None else row_weights[kept]
    if row_weights is not None and not row_weights.any():
        raise InputError(f"every weight in column {weights_name!r} is zero")
    if scale is None:
        notices += dominance_notices(X, names)
    if not isinstance(scale, Scaling):
        scale = fit_scaling(X, scale or "none", sample_weight=row_weights)
    labels = None if labels is None else labels[kept]
    if labels is not None and labels.dtype == object and (labels == "").all():
        raise InputError(f"every true label in {str(truth)!r} is blank")
    return Features(table, names, X, kept, scale, row_weights, labels, skipped, notices)


def _true_labels(table: Table, truth: str, skipped: dict[str, str]) -> Array:
    if not table.named(truth) and Path(truth).is_file():
        return read_labels(truth, len(table))
    try:
        name = table.resolve_one(truth)
    except InputError as error:
        raise InputError(f"there is no file {truth} of true labels, and {error}") from None
    skipped[name] = "the true labels"
    return as_labels(table.column(name))


def _stack(table: Table, names: list[str], values: list[pl.Series]) -> Matrix:
    """(rows of the table, D), with NaN for blank cells."""
    if table.is_matrix:
        is_all = names == table.names
        return table.cells if is_all else table.cells[:, [table.positions[n] for n in names]]
    require_memory(16 * len(table) * len(names), f"The numbers in {table.source}")
    return pl.DataFrame(dict(zip(names, values, strict=True))).to_numpy(order="c")


def dominance_notices(X: Matrix, names: list[str]) -> list[str]:
    """A notice if one column holds nearly all the variance."""
    if is_sparse(X) or len(names) < 2:
        return []
    sample = X[:: 1 + X.size // 2**18].astype(np.float64)
    variances = (sample / (np.abs(sample).max() or 1)).var(axis=0)
    if variances.max() <= DOMINANT_SHARE * variances.sum():
        return []
    return [
        f"Column {names[variances.argmax()]!r} holds {variances.max() / variances.sum():.1%} of "
        "the variance, so the others hardly count. --scale standard gives each the same say."
    ]
