"""Clusters a table: what `rechw fit` does, for Python."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from rechw.api.function import kmeans
from rechw.errors import InputError
from rechw.files.atomic import Location
from rechw.files.features import Features, Names, select_features
from rechw.files.writing import NO_CLUSTER, in_place
from rechw.model.assigning import Model, with_clusters
from rechw.profiles import Profile, profile
from rechw.result import Array, Result


@dataclass(frozen=True, eq=False)
class Clustering:
    """The clusters of a table.

    Attributes:
        data: What was passed in.
        features: The rows and columns that were used, those `skipped`, and `notices` on them.
        result: The fit, over the rows that were used and in scaled units.
        n_jobs: The threads that later work may use.
    """

    data: Any
    features: Features
    result: Result
    n_jobs: int | None = None

    @property
    def labels(self) -> Array:
        """The cluster of each row of the table, or -1 for a row that was left out."""
        return in_place(self.features.kept, self.result.labels, NO_CLUSTER)

    @cached_property
    def distances(self) -> Array:
        """Each row's distance to its centre in scaled units, or NaN for a row left out."""
        return self.model.locate(self.features, self.n_jobs)[1]

    @cached_property
    def table(self) -> Any:
        """Every row with `cluster` and `distance`: pandas for pandas, and otherwise polars."""
        return with_clusters(self.data, self.features, self.labels, self.distances)

    @cached_property
    def profile(self) -> Profile:
        """Sizes, centres and what sets each cluster apart, in original units."""
        return profile(
            self.features.X,
            self.result.labels,
            len(self.result.centers),
            columns=self.features.names,
            sample_weight=self.features.weights,
            clustered=self.features.scaled,
            centers=self.result.centers,
        )

    @cached_property
    def model(self) -> Model:
        """What assigns later rows to these clusters."""
        table = self.features.table
        return Model(
            tuple(self.features.names),
            self.result.centers,
            self.features.scaling,
            np.asarray(self.profile.mean),
            len(table.names) if table.header is None else None,
        )

    def __repr__(self) -> str:
        summary = f"Clustering(k={len(self.result.centers)}, sse={self.result.inertia:.6g})"
        return "\n".join([summary, *self.features.notices])


def cluster_table(
    data: Any,
    k: int | None = None,
    *,
    columns: Names | None = None,
    exclude: Names | None = None,
    weights: str | None = None,
    truth: str | Location | None = None,
    missing: str = "error",
    scale: str | None = None,
    init: Any = None,
    random_state: Any = 0,
    **options: Any,
) -> Clustering:
    """Cluster the rows of a table by its measurements.

    Args:
        data: A pandas or polars frame, a matrix, a path, or what `read_table` returns.
        k: The number of clusters. It may be left out if `init` has centres.
        columns: The features. By default every column of numbers that is not an identifier.
        exclude: Columns that are not features.
        weights: The column of row weights.
        truth: A column or file of true labels, which is then not a feature.
        missing: What a blank cell does: "error", "drop" its row, or take the column's "mean".
        scale: "none" (the default), "standard", "minmax", "max" or "unit".
        init: A seeding's name, a table of centres in original units, or a `Model`. A model
            also gives the columns and the scaling, and its clusters keep their numbers.
        random_state: Fixed by default, as the command's is.
        **options: Those of `rechw.kmeans`, such as `method`, `effort` and `n_jobs`.
    """
    choices = {"columns": columns, "exclude": exclude, "weights": weights, "truth": truth}
    features = features_to_fit(data, init, **choices, missing=missing, scale=scale)
    return fit_features(data, features, k, init=init, random_state=random_state, **options)


def features_to_fit(data: Any, init: Any, *, columns: Any, scale: Any, **options: Any) -> Features:
    if not isinstance(init, Model):
        return select_features(data, columns=columns, scale=scale, **options)
    init.check_refit(columns, scale)
    return init.features(data, fill=None, **options)


def fit_features(
    data: Any, features: Features, k: int | None, *, init: Any = None, **options: Any
) -> Clustering:
    k, init = start_of_fit(features, k, init)
    if k > features.X.shape[0]:
        raise InputError(f"K is {k:,}, but there are only {features.X.shape[0]:,} rows to cluster")
    if init is not None:
        options["init"] = init
    result = kmeans(features.scaled, k, sample_weight=features.weights, **options)
    return Clustering(data, features, result, options.get("n_jobs"))


def start_of_fit(features: Features, k: int | None, init: Any) -> tuple[int, Array | str | None]:
    """K, and `init` as `kmeans` takes it: a model or a table becomes scaled centres."""
    if isinstance(init, str | None):
        if k is None:
            raise InputError("give the number of clusters, k; `rechw.choose_k` suggests one")
        return k, init
    centers = init.centers if isinstance(init, Model) else features.centers_in(init)
    if k not in (None, len(centers)):
        raise InputError(f"the start has {len(centers)} centres, but K is {k}")
    return len(centers), centers
