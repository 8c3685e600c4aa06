"""From a table in memory to the matrix that is clustered."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from rechw.errors import InputError
from rechw.io.atomic import Location
from rechw.io.reading import as_table
from rechw.io.table import Table, listed
from rechw.preprocessing import SCALINGS, Scaling, fit_scaling
from rechw.result import Array
from rechw.tables import roles
from rechw.tables.blanks import MISSING, Rows, usable_rows
from rechw.tables.encoder import Readout, TableEncoder
from rechw.tables.extra_rows import TOTALS, find_extra_rows
from rechw.tables.labels import find_labels
from rechw.tables.names import Lookup, Names
from rechw.validation import Matrix, as_choice, as_matrix, is_sparse

DOMINANT_SHARE = 0.9


@dataclass(frozen=True, eq=False)
class Features:
    """The usable rows and columns of a table.

    Attributes:
        table: Where they came from.
        encoder: What made them.
        sources: The table's columns that they came from.
        mark: The decimal mark that those were read with.
        X: (N, D) finite numbers, in original units.
        kept: For each row of the table, whether it is among the N.
        weights: (N,) or None.
        truth: (N,) true labels, or None.
        skipped: Why each other column is not a feature.
        notices: What the user should know of all this.
    """

    table: Table
    encoder: TableEncoder
    sources: list[str]
    mark: str
    X: Matrix
    kept: Array
    weights: Array | None
    truth: Array | None
    skipped: dict[str, str]
    notices: list[str]

    @property
    def names(self) -> list[str]:
        return self.encoder.names

    @property
    def scaling(self) -> Scaling:
        return self.encoder.scaling

    @cached_property
    def scaled(self) -> Matrix:
        return self.X if self.scaling.method == "none" else self.scaling.transform(self.X)


def plan_fit(
    table: Table,
    skipped: dict[str, str],
    *,
    columns: Names | None = None,
    exclude: Names | None = None,
    weights: str | None = None,
    scale: str | None = None,
    encoder: TableEncoder | None = None,
) -> tuple[TableEncoder, Readout, list[str]]:
    """Choose the columns, or take those of a refit's `encoder`, and read them. Gives notices too.

    Adds to `skipped` why each other column is left out.
    """
    as_choice(scale or "none", "scaling", SCALINGS)
    lookup, notices = Lookup(table), list(table.notices)
    for name in lookup.all([] if exclude is None else exclude):
        skipped.setdefault(name, "excluded")
    if weights := None if weights is None else lookup.one(weights):
        skipped[weights] = "the weights"
    if encoder is None:
        chosen = None if columns is None else lookup.all(columns)
        if chosen is None:
            skipped |= {table.names[position]: "the index" for position in table.index}
        encoder, readout = TableEncoder.choose(table, chosen, skipped, weights)
        numbers = {} if chosen or table.is_matrix else readout.numbers
        remarks = roles.doubts({name: numbers[name] for name in readout.sources if numbers})
    elif columns is not None or scale not in (None, encoder.scaling.method):
        raise InputError("a refit takes its columns and scaling from the model; leave those out")
    else:
        sources, remarks = encoder.match(table)
        if taken := [name for name in sources if name in skipped]:
            raise InputError(f"the model clusters by {listed(taken)}, which cannot be left out")
        readout = encoder.read(table, sources, weights)
    return encoder, readout, notices + roles.describe(table, readout.sources, skipped) + remarks


def select_features(
    data: Any,
    *,
    truth: Location | int | None = None,
    missing: str = "error",
    totals: str = "auto",
    scale: str | None = None,
    encoder: TableEncoder | None = None,
    **options: Any,
) -> Features:
    """Fit an encoder to a table, and apply it. `cluster_table` describes the options.

    The `encoder` of an earlier fit keeps its columns and scaling, and learns only new means.
    """
    check_row_options(missing, totals)
    table, labels, skipped = as_table(data), None, {}
    if truth is not None:
        name, labels = find_labels(table, str(truth), "truth")
        skipped = {name: "the true labels"} if name else {}
    fitted, readout, notices = plan_fit(table, skipped, scale=scale, encoder=encoder, **options)
    sources, kept = readout.sources, np.ones(len(table), bool)
    for kind, extra in find_extra_rows(table, sources, readout.X, totals).items():
        kept[extra] = False
        notices += [f"Left out {table.listed_rows(extra)} of {kind}."] if len(extra) else []
    rows = _some(usable_rows(readout, missing, kept), table)
    if rows.weights is not None and not rows.weights.any():
        raise InputError(f"every weight in column {readout.weights!r} is zero")
    fitted = fitted.with_means(rows.known_sums())
    X, notices = as_matrix(rows.filled(fitted.means), table.source), notices + rows.notices
    if encoder is None:
        scaling = fit_scaling(X, scale or "none", sample_weight=rows.weights)
        fitted = replace(fitted, scaling=scaling)
        notices += [] if scale else dominance_notices(X, fitted.names)
    labels = None if labels is None else labels[rows.kept]
    if labels is not None and labels.dtype == object and (labels == "").all():
        raise InputError(f"every true label in {str(truth)!r} is blank")
    return Features(
        table, fitted, sources, readout.mark, X, rows.kept, rows.weights, labels, skipped, notices
    )


def apply_encoder(encoder: TableEncoder, data: Any, missing: str = "error") -> Features:
    """The features of later rows. Nothing is decided anew, and only `missing` leaves a row out."""
    check_row_options(missing)
    table = as_table(data)
    sources, remarks = encoder.match(table)
    readout = encoder.read(table, sources)
    rows = _some(usable_rows(readout, missing), table)
    X = as_matrix(rows.filled(encoder.means), table.source)
    notices = [*table.notices, *remarks, *roles.describe(table, sources, {}), *rows.notices]
    return Features(table, encoder, sources, readout.mark, X, rows.kept, None, None, {}, notices)


def scaled_centers(encoder: TableEncoder, data: Any) -> Array:
    """From a table that has centres in the encoder's columns, and in original units."""
    table = as_table(data)
    if table.header is not None and encoder.unnamed_width is None:
        return apply_encoder(replace(encoder, decimal=None), table).scaled
    if len(table.names) != len(encoder.names):
        raise InputError(
            f"the centres in {table.source} have {len(table.names)} columns, "
            f"but there are {len(encoder.names)} features"
        )
    return encoder.scaling.transform(select_features(table, columns=table.names, totals="keep").X)


def check_row_options(missing: str, totals: str = "auto") -> None:
    as_choice(missing, "way to treat missing cells", MISSING)
    as_choice(totals, "way to treat totals", TOTALS)


def _some(rows: Rows, table: Table) -> Rows:
    if not rows.kept.any():
        raise InputError(
            f"every row of {table.source} has a blank cell; fill the blanks in with "
            'missing="mean", or leave sparse columns out with exclude=...'
        )
    return rows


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
        'the variance, so the others hardly count. scale="standard" gives each the same say.'
    ]
