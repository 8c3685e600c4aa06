"""From a table to the matrix that is clustered."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from rechw.errors import InputError
from rechw.files import roles
from rechw.files.atomic import Location
from rechw.files.numbers import is_blank
from rechw.files.reading import as_labels, as_table, read_labels
from rechw.files.table import Table, listed
from rechw.preprocessing import SCALINGS, Scaling, fit_scaling
from rechw.result import Array
from rechw.validation import Matrix, as_choice, as_matrix, is_sparse, require_memory
from rechw.workers import row_blocks

MISSING = ("error", "drop", "mean")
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
    labels = None
    if truth is not None and not table.named(str(truth)) and Path(str(truth)).is_file():
        labels = read_labels(str(truth), len(table))
    elif truth is not None:
        try:
            truth_name = table.resolve_one(str(truth))
        except InputError as error:
            raise InputError(f"there is no file {truth} of true labels, and {error}") from None
        skipped[truth_name] = "the true labels"
        labels = as_labels(table.column(truth_name))

    notices = list(table.notices)
    chosen = None if columns is None else table.resolve(columns)
    names, values = choose_features(table, chosen, skipped, notices)
    kept = np.ones(len(table), bool)
    for row, content in roles.extra_rows(table, names, values).items():
        kept[row] = False
        notices.append(f"Left out row {table.row_number(row)}, a row of {content}.")
    X = _stack(table, names, values)
    row_weights = (
        _read_weights(table, weights_name, kept, missing, notices) if weights_name else None
    )
    X = _settle_blanks(table, names, X, kept, missing, fill, row_weights, notices)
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


def choose_features(
    table: Table, chosen: list[str] | None, skipped: dict[str, str], notices: list[str]
) -> tuple[list[str], list[pl.Series]]:
    """The features' names and, unless the table is a bare matrix, their numbers."""
    names = [name for name in (table.names if chosen is None else chosen) if name not in skipped]
    if others := [name for name in names if name not in table.positions]:
        raise InputError(f"{others[0]} is another array of {table.source}; read it with --sheet")
    values: dict[str, pl.Series] = {}
    doubts = {}
    if not table.is_matrix and chosen is not None:
        values = {name: table.numbers(name) for name in names}
    elif not table.is_matrix:
        for name in names:
            found = roles.measure(table, name)
            if isinstance(found, str):
                skipped[name] = found
            elif len(table.names) > 1 and (role := roles.other_role(table, name, found)):
                skipped[name] = role
            else:
                values[name] = found
        names = list(values)
        if len(names) > 1:
            doubts = {name: roles.doubt(values[name], table.positions[name] == 0) for name in names}
    reasons = [f"{name} ({skipped[name]})" for name in table.names if name in skipped]
    if not names:
        raise InputError(
            f"{table.source} has no column to cluster. Skipped: {listed(reasons)}. "
            "Name the features with --columns, or check --separator and --decimal"
        )
    unnamed = " (the file names none)" if table.header is None and not table.is_matrix else ""
    notices.append(f"Columns used: {listed(names, 100 if table.header else 8)}{unnamed}")
    if reasons:
        notices.append(f"Columns skipped: {listed(reasons, 100)}")
    for kind in sorted(set(filter(None, doubts.values()))):
        doubtful = listed([name for name in doubts if doubts[name] == kind])
        notices.append(f"The numbers in {doubtful} could be {kind}; if so, use --exclude.")
    return names, list(values.values())


def _stack(table: Table, names: list[str], values: list[pl.Series]) -> Matrix:
    """(rows of the table, D), with NaN for blank cells."""
    if table.is_matrix:
        is_all = names == table.names
        return table.cells if is_all else table.cells[:, [table.positions[n] for n in names]]
    require_memory(16 * len(table) * len(names), f"The numbers in {table.source}")
    return pl.DataFrame(dict(zip(names, values, strict=True))).to_numpy(order="c")


def _read_weights(table: Table, name: str, kept: Array, missing: str, notices: list[str]) -> Array:
    """A weight for every row of the table. A mean would be no one's weight, so blanks drop."""
    values = table.numbers(name).cast(pl.Float64).to_numpy()
    if len(negative := np.flatnonzero((values < 0) & kept)):
        raise InputError(f"{table.place(negative[0], name)}: a weight cannot be negative")
    if len(blank := np.flatnonzero(~np.isfinite(values) & kept)):
        if missing != "drop":
            raise InputError(
                f"{_describe(table, blank[0], name)}; --missing drop leaves out rows with no weight"
            )
        kept[blank] = False
        notices.append(f"Left out {_rows(table, blank)} with no weight.")
    return values


def _settle_blanks(
    table: Table,
    names: list[str],
    X: Matrix,
    kept: Array,
    missing: str,
    fill: Array | None,
    weights: Array | None,
    notices: list[str],
) -> Matrix:
    """The finite matrix of the rows that remain `kept`."""
    if is_sparse(X):
        return as_matrix(X[kept] if not kept.all() else X, table.source)
    blocks = row_blocks(len(X), 2**18 // X.shape[1])
    faulty = [block for block in blocks if not np.isfinite(X[block]).all()]
    is_whole = np.ones(len(X), bool)
    for block in faulty:
        is_whole[block] = np.isfinite(X[block]).all(axis=1)
    rows = np.flatnonzero(kept & ~is_whole)
    if len(rows):
        is_gap = ~np.isfinite(X[rows])
        first = _describe(table, rows[0], names[np.argmax(is_gap[0])])
        count = _counted(int(is_gap.sum()), "cell")
        if missing == "error":
            raise InputError(
                f"{first}; in all, {count} without a number. Leave such rows out with "
                "--missing drop, or fill the cells in with --missing mean"
            )
        if missing == "drop":
            kept[rows] = False
            notices.append(f"Left out {_rows(table, rows)}. First: {first}.")
        else:
            _refuse_text(table, [names[d] for d in np.flatnonzero(is_gap.any(axis=0))])
            is_void = are_void(is_gap)
            if is_void.any():
                kept[rows[is_void]] = False
                notices.append(f"Left out {_rows(table, rows[is_void])}, with no number at all.")
                rows, is_gap = rows[~is_void], is_gap[~is_void]
            X = np.array(X)
            means = _means(X, kept, weights, names) if fill is None else fill
            X[rows] = np.where(is_gap, means, X[rows])
            if len(rows):
                first = _describe(table, rows[0], names[np.argmax(is_gap[0])])
                count = _counted(int(is_gap.sum()), "cell")
                notices.append(f"Filled in {count} with the column's mean. First: {first}.")
    if not kept.any():
        raise InputError(f"every row of {table.source} has a blank cell; --exclude sparse columns")
    return as_matrix(X if kept.all() else X[kept], table.source)


def are_void(is_gap: Array) -> Array:
    """Rows with none of several features, such as a line of units. Means would invent a point."""
    return np.logical_and(is_gap.all(axis=1), is_gap.shape[1] > 1)


def _refuse_text(table: Table, names: list[str]) -> None:
    """Means in place of a column such as "12 kg" would hide that it was never read."""
    for name in [] if table.is_matrix else names:
        if isinstance(held := roles.measure(table, name), str) and "text" in held:
            raise InputError(
                f"{table.source}, column {name!r} holds {held}; --missing mean fills in blanks, "
                "not a column of text"
            )


def _means(X: Array, kept: Array, weights: Array | None, names: list[str]) -> Array:
    means = np.empty(len(names))
    for d, name in enumerate(names):
        known = np.isfinite(X[:, d]) & kept & (True if weights is None else weights > 0)
        if not known.any():
            raise InputError(f"column {name!r} has no numbers to take the mean of")
        shares = None if weights is None else weights[known]
        means[d] = np.average(X[known, d].astype(np.float64), weights=shares)
    return means


def _describe(table: Table, row: int, name: str) -> str:
    cell = table.column(name).slice(row, 1)
    text = "" if cell[0] is None else str(cell[0]).strip()[:40]
    if is_blank(cell)[0]:
        return f"{table.place(row, name)} is blank" + (f" ({text})" if text else "")
    return f"{table.place(row, name)} holds {text!r}, which is not a finite number"


def _rows(table: Table, rows: Sequence[int] | Array) -> str:
    numbers = ", ".join(str(table.row_number(row)) for row in rows[:5])
    return f"{_counted(len(rows), 'row')} ({numbers}{', ...' if len(rows) > 5 else ''})"


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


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
