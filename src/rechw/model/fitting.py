"""Clusters a table: what `rechw fit` does, for Python."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from rechw import distributed
from rechw.api.function import kmeans
from rechw.errors import InputError
from rechw.io.atomic import Location
from rechw.io.reading import READING_OPTIONS, as_table, is_folder
from rechw.model.assignment import Assignment
from rechw.model.model import Model, open_pieces
from rechw.profiles import Profile
from rechw.result import Array, Result
from rechw.tables.encoder import TableEncoder
from rechw.tables.features import Features, scaled_centers, select_features
from rechw.tables.names import Names

if TYPE_CHECKING:
    from rechw.model.folders import FolderAssignment
    from rechw.tables.folders import FolderFeatures


@dataclass(frozen=True, eq=False)
class Clustering:
    """The clusters of a table.

    Attributes:
        rows: The table's rows and their clusters. Most properties here come from it.
        result: The fit, over the rows that were used and in scaled units.
    """

    rows: "Assignment | FolderAssignment"
    result: Result

    @property
    def features(self) -> Any:
        """The columns used and `skipped` and, unless it is a folder, the `X` and `scaled` rows."""
        return self.rows.features

    @property
    def notices(self) -> list[str]:
        """What was used, left out and filled in."""
        return self.rows.notices

    @property
    def labels(self) -> Array:
        """The cluster of each row of the table, or -1 for an outlier or a row left out."""
        return self.rows.labels

    @property
    def distances(self) -> Array:
        """Each row's distance to its centre in scaled units, or NaN for a row left out."""
        return self.rows.distances

    @property
    def table(self) -> Any:
        """Every row with `cluster` and `distance`: pandas for pandas, and otherwise polars."""
        return self.rows.table

    @property
    def profile(self) -> Profile:
        """Sizes, centres and what sets each cluster apart, in original units."""
        return self.rows.profile

    @cached_property
    def model(self) -> Model:
        """What assigns later rows to these clusters."""
        model = self.rows.model
        if isinstance(self.features, Features):
            return model
        # A folder's means may have needed no pass yet.
        return replace(model, encoder=replace(model.encoder, means=np.asarray(self.profile.mean)))

    @cached_property
    def is_proven_optimal(self) -> bool:
        """Whether the certificate holds. It is for the plain SSE, and is not tried on a folder."""
        from rechw.certificate import certify

        if not (isinstance(features := self.features, Features) and self.result.converged):
            return False
        if self.model.metric != "euclidean" or self.model.cutoff < np.inf:
            return False
        return bool(certify(features.scaled, self.result.labels, sample_weight=features.weights))

    @cached_property
    def agreement(self) -> dict[str, float] | None:
        """The accuracy, ARI and NMI against `truth`, less the outliers and blank labels."""
        from rechw import metrics

        if (truth := getattr(self.features, "truth", None)) is None:
            return None
        known = (self.result.labels >= 0) & (truth != "" if truth.dtype == object else True)
        indices = {"accuracy": metrics.accuracy, "ari": metrics.ari, "nmi": metrics.nmi}
        return {n: index(truth[known], self.result.labels[known]) for n, index in indices.items()}

    def write(self, path: Location) -> list[str]:
        """Write every row with its cluster, as `rechw fit -o` does. Returns notices of that."""
        return self.rows.write(path)

    def __repr__(self) -> str:
        summary = f"Clustering(k={len(self.result.centers)}, sse={self.result.inertia:.6g})"
        return "\n".join([summary, *self.notices])


def cluster_table(
    data: Any,
    k: int | None = None,
    *,
    columns: Names | None = None,
    exclude: Names | None = None,
    weights: str | None = None,
    truth: str | Location | None = None,
    missing: str = "error",
    totals: str = "auto",
    scale: str | None = None,
    init: Any = None,
    random_state: Any = 0,
    before_fit: Callable[["Features | FolderFeatures"], None] | None = None,
    **options: Any,
) -> Clustering:
    """Cluster the rows of a table by its measurements.

    Args:
        data: A pandas or polars frame, a matrix, a file, or what `read_table` returns. A folder of
            Parquet files or a Zarr array is read in pieces, on the current Dask client or threads.
        k: The number of clusters. It may be left out if `init` has centres.
        columns: The features: names, positions from 1, ranges such as "age-spend", and patterns
            such as "Mnt*". By default every column of numbers that is not named as an identifier.
        exclude: Columns that are not features.
        weights: The column of row weights.
        truth: A column or file of true labels, which is then not a feature.
        missing: What a blank cell does: "error", "drop" its row, or take the column's "mean".
        totals: Rows that sum others: "drop" them, "keep" them, or with "auto" drop those that are
            labelled as totals and refuse the rest.
        scale: "none" (the default), "standard", "minmax", "max" or "unit".
        init: A seeding's name, a table of centres in original units, or a `Model`. A model
            also gives the columns and the scaling, and its clusters keep their numbers.
        random_state: Fixed by default, as the command's is.
        before_fit: Called with the features once the columns are chosen, before the long work.
        **options: Those of `read_table`, and those of `rechw.kmeans`, such as `metric`, `trim`
            and `effort`. A refit takes the model's `metric`.
    """
    reading = {name: options.pop(name) for name in READING_OPTIONS if name in options}
    encoder = init.encoder if isinstance(init, Model) else None
    choices: dict[str, Any] = {"columns": columns, "exclude": exclude, "weights": weights}
    choices |= {"truth": truth, "missing": missing, "totals": totals}
    choices |= {"scale": scale, "encoder": encoder}
    options["random_state"] = random_state
    if isinstance(init, Model) and options.setdefault("metric", init.metric) != init.metric:
        raise InputError(f"a refit takes its metric from the model, which has {init.metric}")
    if is_folder(data):
        pieces = open_pieces(data, reading, **choices)
        k, options = _with_start(pieces.encoder, k, init, options)
        if before_fit:
            before_fit(pieces)
        return _fit_folder(pieces, k, init, scale, options)
    features = select_features(as_table(data, **reading), **choices)
    k, options = _with_start(features.encoder, k, init, options)
    if k > features.X.shape[0]:
        raise InputError(f"K is {k:,}, but there are only {features.X.shape[0]:,} rows to cluster")
    if before_fit:
        before_fit(features)
    result = kmeans(features.scaled, k, sample_weight=features.weights, **options)
    model = Model.of_fit(features.encoder, result, options)
    rows = Assignment(data, features, model, options.get("n_jobs"), result.labels)
    return Clustering(rows, result)


def _fit_folder(
    features: "FolderFeatures", k: int, init: Any, scale: str | None, options: dict[str, Any]
) -> Clustering:
    from rechw.distributed.blocks import Weightless
    from rechw.model.folders import FolderAssignment
    from rechw.tables.folders import learn_statistics

    if (method := options.pop("method", "kmeans")) != "kmeans":
        raise InputError(
            f"the method {method} needs its rows in memory; a folder takes only kmeans"
        )
    is_refit = isinstance(init, Model)
    features = learn_statistics(features, None if is_refit else scale)
    k, options = _with_start(features.encoder, k, init, options)  # Now in scaled units.
    X, weights = features.lazy()
    try:
        result = distributed.fit(X, k, sample_weight=weights, **options)
    except Weightless:
        raise InputError("every row has a blank cell or a weight of zero") from None
    model = Model.of_fit(features.encoder, result, options)
    return Clustering(FolderAssignment(features, model, not (scale or is_refit)), result)


def _with_start(
    encoder: TableEncoder, k: int | None, init: Any, options: dict[str, Any]
) -> tuple[int, dict[str, Any]]:
    """K, and the options with `init` as `kmeans` takes it: a model or a table as scaled centres."""
    if isinstance(init, str | None):
        if k is None:
            raise InputError("give the number of clusters, k; `rechw.choose_k` suggests one")
        return k, options if init is None else {**options, "init": init}
    centers = init.centers if isinstance(init, Model) else scaled_centers(encoder, init)
    if k not in (None, len(centers)):
        raise InputError(f"the start has {len(centers)} centres, but K is {k}")
    return len(centers), {**options, "init": centers}
