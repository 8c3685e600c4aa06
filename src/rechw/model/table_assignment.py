"""The rows of a table in memory, each with its cluster."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import polars as pl

from rechw.api.limited import to_own_centers
from rechw.errors import InputError
from rechw.io.atomic import Location
from rechw.io.frames import is_pandas
from rechw.io.table import free_name
from rechw.io.writing import (
    LABEL_FORMATS,
    check_format,
    typed_frame,
    write_labels,
    write_places,
    write_table,
)
from rechw.model.tally import NO_CLUSTER, Tallied, Tally
from rechw.profiles import Profile, profile
from rechw.result import Array
from rechw.sphere import as_degrees, kilometres
from rechw.tables.blanks import in_place
from rechw.tables.features import Features
from rechw.tables.kinds import NumberColumn
from rechw.validation import Matrix
from rechw.workers import Workers

if TYPE_CHECKING:
    from rechw.model.model import Model


@dataclass(frozen=True, eq=False)
class Assignment(Tallied):
    """Rows and their nearest centres. `FolderAssignment` has the same properties for a folder.

    Attributes:
        data: What the caller passed.
        features: The rows that were used.
        model: What labels them.
        n_jobs: Threads.
        fitted_labels: The cluster of each of those rows, if a fit has given them already.
    """

    data: Any
    features: Features
    model: "Model"
    n_jobs: int | None = None
    fitted_labels: Array | None = None

    @cached_property
    def _nearest(self) -> tuple[Array, Array]:
        with Workers(self.n_jobs) as workers:
            predictor, rows = self.model.predictor, self.features.scaled
            labels, distances = predictor.locate(rows, workers)
            if self.model.prices is None or self.fitted_labels is None:
                return labels, distances
            # Size limits may have put a row on a border in the other cluster.
            others = np.flatnonzero(labels != self.fitted_labels)
            if len(others):
                rows = predictor.objective.prepare(rows[others], workers)[0]
                own = self.fitted_labels[others]
                squares = to_own_centers(rows, predictor.centers, own, workers)
                distances[others] = predictor.objective.distances(np.sqrt(squares))
            return self.fitted_labels, distances

    @property
    def kept_labels(self) -> Array:
        """The cluster of each row of `features`, or -1 for an outlier."""
        return self._nearest[0] if self.fitted_labels is None else self.fitted_labels

    @property
    def labels(self) -> Array:
        """The cluster of each row of the table, or -1 for an outlier or a row left out."""
        return in_place(self.features.kept, self.kept_labels, NO_CLUSTER)

    @property
    def distances(self) -> Array:
        """Each row's distance to its centre in scaled units or km, or NaN for a row left out."""
        distances = kilometres(self._nearest[1]) if self.model.is_on_sphere else self._nearest[1]
        return in_place(self.features.kept, distances, np.nan)

    @cached_property
    def tally(self) -> Tally:
        kept, weights = self.features.kept, self.features.weights
        return Tally.of(self.model, kept, self.kept_labels, self._nearest[1], weights)

    @property
    def notices(self) -> list[str]:
        """What was used, left out and filled in."""
        return self.features.notices

    @cached_property
    def profile(self) -> Profile:
        features = self.features
        found = profile(
            features.X,
            self.kept_labels,
            len(self.model.centers),
            columns=features.names,
            sample_weight=features.weights,
            clustered=self.clustered,
        )
        if self.model.is_on_sphere:  # A mean of longitudes is wrong across the date line.
            middle = np.average(features.scaled, 0, features.weights)
            found = replace(
                found, centers=self.model.original_centers, mean=as_degrees(middle[None])[0]
            )
        return replace(found, sse=self.tally.costs)

    @cached_property
    def clustered(self) -> Matrix:
        """The rows among which distances are Euclidean: scaled and, with cosine, of length 1."""
        if self.model.is_on_sphere:
            return self.features.scaled
        return self.model.predictor.objective.prepare(self.features.scaled, Workers(1))[0]

    @property
    def for_plots(self) -> dict[str, Any]:
        """What plots and the report take beside `features.X`."""
        features = self.features
        clustered = None if self.clustered is features.X else self.clustered
        return {
            "columns": features.names,
            "sample_weight": features.weights,
            "clustered": clustered,
            "on_sphere": self.model.is_on_sphere,
        }

    def with_model(self, model: "Model") -> Self:
        return replace(self, model=model)

    @cached_property
    def table(self) -> Any:
        """Every row with `cluster` and `distance`: pandas for pandas, and otherwise polars."""
        features, labels = self.features, self.labels
        added = result_columns(features.table.names, labels, self.distances, self.model)
        if isinstance(frame := self.data, pl.DataFrame):
            return frame.hstack(added)
        if not is_pandas(frame):
            return typed_frame(features.table, self._numeric, features.mark).hstack(added)
        cluster, *others = added
        frame = frame.assign(**{cluster.name: labels}, **{c.name: c.to_numpy() for c in others})
        if cluster.has_nulls():
            frame[cluster.name] = frame[cluster.name].astype("Int32").mask(labels == NO_CLUSTER)
        return frame

    @property
    def _numeric(self) -> set[str]:
        pairs = zip(self.features.sources, self.model.encoder.columns, strict=False)
        return {source for source, column in pairs if isinstance(column, NumberColumn)}

    def write(self, path: Location) -> list[str]:
        """Write `table`, or `labels`, in the format of the suffix. Returns notices of that."""
        features, table = self.features, self.features.table
        if (suffix := check_output(path, features)) in LABEL_FORMATS:
            write_labels(path, self.labels)
            return []
        added = result_columns(table.names, self.labels, self.distances, self.model)
        if suffix == ".geojson":
            places = in_place(features.kept, features.X, np.nan)
            write_places(path, typed_frame(table, self._numeric, features.mark), added, places)
            return renaming_notices(table.names)
        notices = write_table(path, table, added, self._numeric, features.mark)
        return renaming_notices(table.names) + notices


def check_output(path: Location, features: Features) -> str:
    """The suffix of an output, if that format can hold these rows."""
    suffix = check_format(path, features.table)
    if suffix == ".geojson" and features.scaling.method != "sphere":
        raise InputError("GeoJSON is for clusters of places; fit with coordinates=...")
    return suffix


def result_names(names: list[str]) -> list[str]:
    """`cluster` and `distance`, under names that are free."""
    taken = {name.lower() for name in names}
    return [free_name(name, taken) for name in ("cluster", "distance")]


def result_columns(
    names: list[str], labels: Array, distances: Array, model: "Model"
) -> list[pl.Series]:
    """The columns to add beside `names`, with null for a row that has no cluster."""
    cluster, distance = result_names(names)
    numbers = pl.Series(cluster, labels).scatter(np.flatnonzero(labels == NO_CLUSTER), None)
    added = [numbers, pl.Series(distance, distances, nan_to_null=True)]
    if model.has_own_names:
        added.append(pl.Series(free_name("cluster_name", names), model.names).gather(numbers))
    return added


def renaming_notices(names: list[str]) -> list[str]:
    if (added := result_names(names)) == result_names([]):
        return []
    return [f"A name was taken, so the new columns are {added[0]} and {added[1]}."]
