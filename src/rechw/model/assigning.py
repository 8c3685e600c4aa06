"""A fitted model, which assigns the rows of any table with the same columns."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl

from rechw.assign import Assigner
from rechw.errors import InputError
from rechw.files.atomic import Location
from rechw.files.features import Features, select_features
from rechw.files.reading import as_table, is_pandas
from rechw.files.table import Table, listed
from rechw.files.writing import NO_CLUSTER, in_place, result_columns, typed_frame
from rechw.model import storage
from rechw.preprocessing import Scaling
from rechw.result import Array
from rechw.workers import Workers


@dataclass(frozen=True, eq=False)
class Model:
    """K centres over D named columns.

    Attributes:
        columns: The D column names.
        centers: (K, D) in scaled units; `original_centers` has them in the table's.
        scaling: From the table's units to the centres'.
        means: (D,) the fitted rows' column means, which `missing="mean"` fills in.
        unnamed_width: If the fitted table had no header, the number of columns that it had.
    """

    columns: tuple[str, ...]
    centers: Array
    scaling: Scaling
    means: Array
    unnamed_width: int | None = None

    @property
    def original_centers(self) -> Array:
        return self.scaling.inverse_transform(self.centers)

    def save(self, path: Location) -> None:
        storage.write_fields(path, vars(self))

    @classmethod
    def load(cls, path: Location) -> Self:
        """Raises `InputError` for a damaged file, or one from a newer rechw."""
        return cls(**storage.read_fields(path))

    def predict(self, data: Any, *, missing: str = "error", n_jobs: int | None = None) -> Array:
        """Each row's cluster, or -1 for a row that was left out.

        Args:
            data: A path, a pandas or polars frame, or a matrix. Columns are matched by name.
            missing: What a blank cell does: "error", "drop" its row, or take the fit's "mean".
            n_jobs: Threads; all cores by default.
        """
        return self.locate(self.features(data, missing=missing), n_jobs)[0]

    def assign(self, data: Any, *, missing: str = "error", n_jobs: int | None = None) -> Any:
        """As `predict`, but returns the table with `cluster` and `distance` columns."""
        features = self.features(data, missing=missing)
        return with_clusters(data, features, *self.locate(features, n_jobs))

    def features(self, data: Any, **options: Any) -> Features:
        """The model's columns of a table, in its scaling. `options` go to `select_features`."""
        table = as_table(data)
        columns = self.matching_columns(table)
        if notices := self.matching_notices(table):
            table = replace(table, notices=[*table.notices, *notices])
        options.setdefault("fill", self.means)
        features = select_features(table, columns=columns, scale=self.scaling, **options)
        check_none_skipped(columns, features.skipped)
        return features

    def check_refit(self, columns: Any, scale: str | None) -> None:
        """Refuse options that would change what the centres mean."""
        if columns is not None or scale not in (None, self.scaling.method):
            raise InputError(
                "a refit takes its columns and scaling from the model; leave those out"
            )

    def matching_notices(self, table: Table) -> list[str]:
        """Where `matching_columns` could have matched otherwise."""
        if (table.header is None) != (self.unnamed_width is not None):
            return [f"Matched columns by position, for want of names: {listed(self.columns)}"]
        counts = Counter(name.strip() for name in table.header or ())
        repeated = [name for name in self.columns if counts[name] > 1]
        return [f"Of columns with one name, took the first: {listed(repeated)}"] if repeated else []

    def matching_columns(self, table: Table) -> list[str]:
        """The table's name for each of the model's columns."""
        width = len(table.names)
        if table.header is not None:
            found = [table.named(name) for name in self.columns]
            if all(found) and len(set(found)) == len(found):
                return list(filter(None, found))
            if self.unnamed_width is None or width != len(self.columns):
                absent = [c for c, name in zip(self.columns, found, strict=True) if not name]
                raise InputError(
                    f"{table.source} lacks columns that the model needs: "
                    f"{listed(absent or self.columns)}. It has {listed(table.names)}"
                )
        elif width == self.unnamed_width:
            return list(self.columns)
        if width != len(self.columns):
            raise InputError(
                f"{table.source} has {width} columns without names, but the model needs "
                f"{len(self.columns)}: {listed(self.columns)}"
            )
        return table.names

    def locate(self, features: Features, n_jobs: int | None = None) -> tuple[Array, Array]:
        """The cluster of each row of the table, and its distance to that centre in scaled units."""
        with Workers(n_jobs) as workers:
            labels, squares = Assigner(self.centers).nearest(features.scaled, workers)
        kept = features.kept
        return in_place(kept, labels, NO_CLUSTER), in_place(kept, np.sqrt(squares), np.nan)


def check_none_skipped(model_columns: list[str], skipped: dict[str, str]) -> None:
    if taken := [name for name in model_columns if name in skipped]:
        raise InputError(f"the model clusters by {listed(taken)}, which cannot be left out")


def with_clusters(data: Any, features: Features, labels: Array, distances: Array) -> Any:
    """A copy of a pandas frame, or else a polars frame, with `cluster` and `distance` added."""
    cluster, distance = result_columns(features.table, labels, distances)
    if not is_pandas(data):
        frame = data if isinstance(data, pl.DataFrame) else typed_frame(features)
        return frame.hstack([cluster, distance])
    frame = data.assign(**{cluster.name: labels, distance.name: distances})
    if cluster.has_nulls():
        frame[cluster.name] = frame[cluster.name].astype("Int32").mask(labels == NO_CLUSTER)
    return frame
