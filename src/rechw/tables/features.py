"""From a table in memory to the matrix that is clustered."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from rechw.errors import InputError
from rechw.io.atomic import Location
from rechw.io.reading import READING_OPTIONS, as_table
from rechw.io.table import Table
from rechw.preprocessing import SCALINGS, Scaling, fit_scaling
from rechw.result import Array
from rechw.tables.blanks import Rows, usable_rows
from rechw.tables.categories import CategoryColumn
from rechw.tables.encoder import TableEncoder
from rechw.tables.extra_rows import TOTALS, find_extra_rows
from rechw.tables.label_columns import find_labels
from rechw.tables.places import require_degrees
from rechw.tables.planning import Choices, ColumnPlan, plan_fit
from rechw.tables.sampling import Sample
from rechw.tables.scaling import fit_auto_scaling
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
        skipped: Why each other column is not a feature.
        notices: What the user should know of all this.
        text: The column of free text, which is clustered or describes the clusters.
        weights_column: Where the weights came from.
        truth: (N,) true labels, or None.
    """

    table: Table
    encoder: TableEncoder
    sources: list[str]
    mark: str
    X: Matrix
    kept: Array
    weights: Array | None
    skipped: dict[str, str]
    notices: list[str]
    text: str | None
    weights_column: str | None = None
    truth: Array | None = None

    @property
    def names(self) -> list[str]:
        return self.encoder.names

    @property
    def scaling(self) -> Scaling:
        return self.encoder.scaling

    @property
    def usual_metric(self) -> str:
        """Cosine for a text or its embedding and for places, and otherwise Euclidean."""
        if self.scaling.method == "sphere":
            return "cosine"
        are_words = all(column.kind in ("text", "vector") for column in self.encoder.columns)
        return "cosine" if self.text and are_words else "euclidean"

    @cached_property
    def scaled(self) -> Matrix:
        return self.X if self.scaling.method == "none" else self.scaling.transform(self.X)


def select_features(
    data: Any,
    *,
    truth: Location | int | None = None,
    missing: str | None = "error",
    totals: str = "auto",
    scale: str | None = "none",
    **options: Any,
) -> Features:
    """Fit an encoder to a table, and apply it. `cluster_table` describes the options.

    As there, None for `missing` or `scale` means "auto", or what the earlier fit had whose
    `encoder` is given. That keeps its columns and scaling, and learns only what fills blanks.
    """
    as_choice(totals, "way to treat totals", TOTALS)
    table = as_table(data)
    name, labels = (None, None) if truth is None else find_labels(table, str(truth), "truth")
    plan = plan_fit(table, Choices(missing=missing, scale=scale, **options), name)
    kept = np.ones(len(table), bool)
    for kind, extra in find_extra_rows(plan.readout, totals).items():
        kept[extra] = False
        if len(extra):
            plan.notices.append(f"Left out {table.listed_rows(extra)} of {kind}.")
    rows = _some_rows(plan, kept)
    if rows.weights is not None and not rows.weights.any():
        raise InputError(f"every weight in column {plan.readout.weights!r} is zero")
    labels = None if labels is None else labels[rows.kept]
    if labels is not None and labels.dtype == object and (labels == "").all():
        raise InputError(f"every true label in {str(truth)!r} is blank")
    return replace(learn(plan, rows), truth=labels)


def read_features(data: Any, **options: Any) -> Features:
    """`select_features` with the commands' defaults, and with the options of `read_table` too."""
    reading = {name: options.pop(name) for name in READING_OPTIONS if name in options}
    options = {"missing": None, "scale": None, **options}
    return select_features(as_table(data, **reading), **options)


def learn(plan: ColumnPlan, rows: Rows) -> Features:
    """The features of these rows, from an encoder that has learnt its statistics from them."""
    if plan.scale is not None:
        plan, rows = _without_unused_levels(plan, rows)
    encoder, table = plan.encoder.with_means(rows.known_sums()), plan.readout.table
    if not is_sparse(rows.X):
        with_extremes = plan.scale == "auto" and not table.is_matrix
        sample = Sample.drawn(rows.X, rows.weights, with_extremes)
        encoder = encoder.with_quantiles(sample)
    features = _features(plan._replace(encoder=encoder), rows)
    X, scaling, notices = features.X, encoder.scaling, list[str]()
    if plan.scale in SCALINGS:
        scaling = fit_scaling(X, plan.scale, sample_weight=rows.weights)
    elif plan.scale == "auto" and not is_sparse(rows.X):
        # pandas and polars number the columns of an array.
        numbers = [name.removeprefix("column_") for name in table.header or ()]
        has_names = numbers != list(map(str, range(len(numbers))))
        levels = [block[sample.rows] @ np.arange(block.shape[1]) for block in rows.indicators]
        scaling, notices = fit_auto_scaling(sample, levels, encoder.features, has_names, plan.how)
        notices += _dominance_notices(X, encoder.names) if scaling.method == "none" else []
    encoder = replace(encoder, scaling=scaling)
    return replace(features, encoder=encoder, notices=features.notices + notices)


def apply_encoder(
    encoder: TableEncoder, data: Any, missing: str | None = None, **weighing: Any
) -> Features:
    """The features of later rows. Nothing is decided anew, and only `missing` leaves a row out.

    `weighing` is what `Choices` has on weights.
    """
    plan = plan_fit(as_table(data), Choices(encoder=encoder, missing=missing, **weighing))
    return _features(plan, _some_rows(plan))


def scaled_centers(encoder: TableEncoder, data: Any) -> Array:
    """From a table that has centres in the encoder's columns, and in original units."""
    table = as_table(data)
    has_indicators = encoder.n_measures < len(encoder.names) and table.names == encoder.names
    if table.header is not None and encoder.unnamed_width is None and not has_indicators:
        return apply_encoder(replace(encoder, decimal=None), table, "error").scaled
    if len(table.names) != len(encoder.names):
        raise InputError(
            f"the centres in {table.source} have {len(table.names)} columns, "
            f"but there are {len(encoder.names)} features"
        )
    return encoder.scaling.transform(select_features(table, columns=table.names, totals="keep").X)


def _without_unused_levels(plan: ColumnPlan, rows: Rows) -> tuple[ColumnPlan, Rows]:
    """Drops the levels that only rows such as a total or a footnote had, which are left out."""
    columns, blocks, notices = list(plan.encoder.columns), list(rows.indicators), list(plan.notices)
    for i in range(-len(blocks), 0):
        if isinstance(column := columns[i], CategoryColumn):
            if not len(used := np.flatnonzero(blocks[i].sum(axis=0))):
                continue
            column = replace(column, levels=tuple(column.levels[j] for j in used))
            columns[i], blocks[i] = column, blocks[i][:, used]
            notices += column.spelling_notices()
    encoder = plan.encoder.with_columns(columns) if blocks else plan.encoder
    return plan._replace(encoder=encoder, notices=notices), replace(rows, indicators=blocks)


def _features(plan: ColumnPlan, rows: Rows) -> Features:
    encoder, readout = plan.encoder, plan.readout
    return Features(
        readout.table,
        encoder,
        readout.sources,
        readout.mark,
        as_matrix(rows.filled(encoder.fills), readout.table.source),
        rows.kept,
        rows.weights,
        plan.skipped,
        plan.notices + rows.notices,
        plan.text,
        readout.weights,
    )


def _some_rows(plan: ColumnPlan, kept: Array | None = None) -> Rows:
    """`usable_rows`, of which there must be one."""
    if plan.encoder.scaling.method == "sphere":
        require_degrees(plan.readout, True if kept is None else kept)
    table, rows = plan.readout.table, usable_rows(plan.readout, plan.encoder.missing, kept)
    if not rows.kept.any():
        raise InputError(
            f"every row of {table.source} has blank cells; fill the blanks in with "
            'missing="mean", or leave sparse columns out with exclude=...'
        )
    return rows


def _dominance_notices(X: Matrix, names: list[str]) -> list[str]:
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
