"""A fitted model, which assigns the rows of any table with the same columns."""

import json
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from rechw.analysis.workloads import size_options
from rechw.api.predicting import Predictor
from rechw.distributed import require_dask
from rechw.errors import InputError
from rechw.forks import delaying_forks
from rechw.io.atomic import Location
from rechw.io.reading import as_table, is_folder, refuse_options
from rechw.io.table import Table
from rechw.model import storage
from rechw.model.table_assignment import Assignment
from rechw.objective import BY_METRIC
from rechw.preprocessing import Scaling
from rechw.result import Array, Result
from rechw.tables.encoder import TableEncoder
from rechw.tables.features import Features, apply_encoder

if TYPE_CHECKING:
    from rechw.model.folder_assignment import FolderAssignment
    from rechw.tables.piecewise import FolderFeatures

NewNames = Mapping[int, str] | Sequence[str]
# The engine's options that say what a good clustering is. A model keeps them for its refits.
OBJECTIVE_OPTIONS = ("metric", "trim")


@dataclass(frozen=True, eq=False)
class Model:
    """K centres, and the way from a table's cells to their D features.

    Attributes:
        encoder: The columns, how they are read, their means and their scaling.
        centers: (K, D) in scaled units; `original_centers` has them in the table's.
        metric: "euclidean" or "cosine".
        trim: The share of the fitted weight that was left out as outliers.
        cutoff: With `trim`, the distance beyond which a row is an outlier.
        names: Of the clusters, if they are known.
        has_own_names: Whether the user named any. Only then are the names written beside the rows.
        shares: (K,) of the fitted rows, if they are known.
        reading: The options of `read_table` that the fit was given.
        size_options: The fit's `min_size`, `max_size` and `balance`, if it had any.
        was_weighted: Whether those are on weights.
        prices: With size limits, (K,) what each cluster adds to a row's cost.
        weights_column: The fit's column of weights, if it had one and its name is known.
    """

    encoder: TableEncoder
    centers: Array
    metric: str = "euclidean"
    trim: float = 0.0
    cutoff: float = np.inf
    names: tuple[str, ...] = ()
    has_own_names: bool = False
    shares: Array | None = None
    reading: Mapping[str, Any] = field(default_factory=dict)
    size_options: Mapping[str, Any] = field(default_factory=dict)
    was_weighted: bool = False
    prices: Array | None = None
    weights_column: str | None = None

    @classmethod
    def of_fit(cls, encoder: TableEncoder, result: Result, options: dict[str, Any]) -> Self:
        """From what the engine was asked, and what it found."""
        objective = {name: options[name] for name in OBJECTIVE_OPTIONS if name in options}
        objective |= {"size_options": size_options(options), "prices": result.prices}
        return cls(encoder, result.centers, cutoff=result.cutoff, **objective)

    @property
    def is_on_sphere(self) -> bool:
        """Whether its columns are a latitude and a longitude. Costs are then in square km."""
        return self.scaling.method == "sphere"

    @property
    def objective_options(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in OBJECTIVE_OPTIONS}

    def renamed(self, names: NewNames) -> Self:
        """The model under the user's names: all in order, or some as {0: "Regulars"}."""
        k = len(self.centers)
        given = checked_names(names, k)
        old = self.names or [f"Cluster {j}" for j in range(k)]
        return replace(
            self, names=tuple(given.get(j, old[j]) for j in range(k)), has_own_names=True
        )

    @cached_property
    def predictor(self) -> Predictor:
        """What labels scaled rows."""
        return Predictor(self.centers, BY_METRIC[self.metric](), self.cutoff, self.prices)

    @property
    def columns(self) -> tuple[str, ...]:
        """The names of the D features."""
        return tuple(self.encoder.names)

    @property
    def scaling(self) -> Scaling:
        return self.encoder.scaling

    @property
    def means(self) -> Array:
        return self.encoder.means

    @property
    def original_centers(self) -> Array:
        return self.scaling.inverse_transform(self.centers)

    def save(self, path: Location) -> None:
        storage.write_model(path, self)

    @classmethod
    def load(cls, path: Location) -> Self:
        """Raises `InputError` for a damaged file, or one from a newer rechw."""
        return cls(**storage.read_model(path))

    def apply(
        self,
        data: Any,
        *,
        missing: str | None = None,
        weights: str | None = None,
        n_jobs: int | None = None,
        **reading: Any,
    ) -> "Assignment | FolderAssignment":
        """Assign rows. The result has `labels`, `distances`, `totals`, `sse`, `table` and `write`.

        Args:
            data: A file, a folder, a pandas or polars frame, or a matrix. Columns match by name.
            missing: What a blank cell does; by default what it did in the fit, whose medians
                or means are filled in.
            weights: The column that weighs `sse` and `totals`; by default the fit's, if the
                table has it. It changes no label.
            n_jobs: Threads; all cores by default.
            **reading: The options of `read_table`. A file that needs some gets the fit's.
        """
        choices: dict[str, Any] = {"missing": missing, "weights": weights}
        choices |= {"earlier_weights": self.weights_column, "needs_weights": False}
        if not is_folder(data):
            features = self.read(data, reading, lambda t: apply_encoder(self.encoder, t, **choices))
            return Assignment(data, features, self, n_jobs)
        pieces = open_pieces(data, reading, encoder=self.encoder, learns=False, **choices)
        with delaying_forks():
            from rechw.model.folder_assignment import FolderAssignment

        return FolderAssignment(pieces, self)

    def read(
        self, data: Any, reading: dict[str, Any], features_of: Callable[[Table], Features]
    ) -> Features:
        """Later rows. The fit's reading options are a second try, as the file may not need them."""
        try:
            return features_of(as_table(data, **reading))
        except InputError as error:
            unset = {name: v for name, v in self.reading.items() if reading.get(name) is None}
            if not unset or not isinstance(data, str | os.PathLike) or data == "-":
                raise
            try:
                features = features_of(as_table(data, **reading | unset))
            except InputError as later_error:
                raise InputError(f"{error}. Read as in the fit: {later_error}") from None
        told = ", ".join(
            f"{name}={json.dumps(v) if isinstance(v, str) else v}" for name, v in unset.items()
        )
        return replace(features, notices=[f"Read as in the fit, with {told}.", *features.notices])

    def predict(self, data: Any, **options: Any) -> Array:
        """Each row's cluster, or -1 for an outlier or a row left out. Options are `apply`'s."""
        return self.apply(data, **options).labels

    def assign(self, data: Any, **options: Any) -> Any:
        """As `predict`, but returns the table with `cluster` and `distance` columns."""
        return self.apply(data, **options).table


def checked_names(names: NewNames, k: int) -> dict[int, str]:
    if isinstance(names, str) or not (isinstance(names, Mapping) or len(names) == k):
        raise InputError(f"give a name for each of the {k} clusters, or names by cluster number")
    given = dict(names) if isinstance(names, Mapping) else dict(enumerate(names))
    for j, name in given.items():
        if j not in range(k) or not isinstance(name, str) or not name.strip():
            raise InputError(
                f"cannot name cluster {j!r} {name!r}: give text, for clusters 0 to {k - 1}"
            )
    return given


def open_pieces(path: Location, reading: dict[str, Any], **options: Any) -> "FolderFeatures":
    """`plan_folder`, after the checks that need no Dask."""
    others = {name: value for name, value in reading.items() if name != "decimal"}
    refuse_options(
        "a single file, not on a folder", **others, coordinates=options.pop("coordinates", None)
    )
    if options["encoder"] and options["encoder"].scaling.method == "sphere":
        raise InputError("a model of places works on a single file, not on a folder")
    require_dask()
    with delaying_forks():
        from rechw.tables.piecewise import plan_folder

    return plan_folder(path, decimal=reading.get("decimal"), **options)
