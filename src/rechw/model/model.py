"""A fitted model, which assigns the rows of any table with the same columns."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from rechw.api.predicting import Predictor
from rechw.distributed import require_dask
from rechw.io.atomic import Location
from rechw.io.reading import as_table, is_folder, refuse_options
from rechw.model import storage
from rechw.model.assignment import Assignment
from rechw.objective import BY_METRIC
from rechw.preprocessing import Scaling
from rechw.result import Array, Result
from rechw.tables.encoder import TableEncoder
from rechw.tables.features import apply_encoder

if TYPE_CHECKING:
    from rechw.model.folders import FolderAssignment
    from rechw.tables.folders import FolderFeatures


@dataclass(frozen=True, eq=False)
class Model:
    """K centres, and the way from a table's cells to their D features.

    Attributes:
        encoder: The columns, how they are read, their means and their scaling.
        centers: (K, D) in scaled units; `original_centers` has them in the table's.
        metric: "euclidean" or "cosine".
        cutoff: After a fit with `trim`, the distance beyond which a row is an outlier.
    """

    encoder: TableEncoder
    centers: Array
    metric: str = "euclidean"
    cutoff: float = np.inf

    @classmethod
    def of_fit(cls, encoder: TableEncoder, result: Result, options: dict[str, Any]) -> Self:
        """From what the engine was asked, and what it found."""
        return cls(encoder, result.centers, options.get("metric", "euclidean"), result.cutoff)

    @cached_property
    def predictor(self) -> Predictor:
        """What labels scaled rows."""
        return Predictor(self.centers, BY_METRIC[self.metric](), self.cutoff)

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
        self, data: Any, *, missing: str = "error", n_jobs: int | None = None, **reading: Any
    ) -> "Assignment | FolderAssignment":
        """Assign rows. The result has `labels`, `distances`, `table`, `notices` and `write`.

        Args:
            data: A file, a folder, a pandas or polars frame, or a matrix. Columns match by name.
            missing: What a blank cell does: "error", "drop" its row, or take the fit's "mean".
            n_jobs: Threads; all cores by default.
            **reading: The options of `read_table`.
        """
        if not is_folder(data):
            features = apply_encoder(self.encoder, as_table(data, **reading), missing)
            return Assignment(data, features, self, n_jobs)
        pieces = open_pieces(data, reading, missing=missing, encoder=self.encoder)
        from rechw.model.folders import FolderAssignment

        return FolderAssignment(pieces, self)

    def predict(self, data: Any, **options: Any) -> Array:
        """Each row's cluster, or -1 for an outlier or a row left out. Options are `apply`'s."""
        return self.apply(data, **options).labels

    def assign(self, data: Any, **options: Any) -> Any:
        """As `predict`, but returns the table with `cluster` and `distance` columns."""
        return self.apply(data, **options).table


def open_pieces(path: Location, reading: dict[str, Any], **options: Any) -> "FolderFeatures":
    """`plan_folder`, after the checks that need no Dask."""
    others = {name: value for name, value in reading.items() if name != "decimal"}
    refuse_options("a single file, not on a folder", **others)
    require_dask()
    from rechw.tables.folders import plan_folder

    return plan_folder(path, decimal=reading.get("decimal"), **options)
