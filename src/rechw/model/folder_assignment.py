"""The rows of a folder, each with its cluster. One pass gives the counts and the profile."""

from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import polars as pl

from rechw.errors import InputError
from rechw.io.atomic import Location, atomic_folder, check_new_folder
from rechw.io.folders import Piece
from rechw.io.table import counted
from rechw.io.zarr_arrays import ZarrPiece, create_output
from rechw.model.table_assignment import renaming_notices, result_columns
from rechw.model.tally import NO_CLUSTER, Tallied, Tally
from rechw.profiles import Profile, profile
from rechw.result import Array
from rechw.tables.blanks import FILLS, NO_WEIGHT, in_place
from rechw.tables.piecewise import FolderFeatures, PieceReader, StandIns
from rechw.workers import Workers

if TYPE_CHECKING:
    from rechw.model.model import Model


class Census(NamedTuple):
    """What a pass finds. The stand-ins have the original columns and then the scaled ones."""

    tally: Tally
    n_filled: int
    n_unweighed: int
    stand_ins: StandIns


class FolderAssignment(Tallied):
    """As `Assignment`. Only `labels`, `distances` and `table` bring every row into memory."""

    def __init__(self, features: FolderFeatures, model: "Model") -> None:
        self.features, self.model = features, model

    @cached_property
    def _census(self) -> Census:
        return self._count(None)

    @property
    def tally(self) -> Tally:
        return self._census.tally

    @cached_property
    def _nearest(self) -> Any:
        return self.features.reduce(partial(_locate, self.model), _joined)

    @property
    def labels(self) -> Array:
        return self._nearest[0]

    @property
    def distances(self) -> Array:
        return self._nearest[1]

    @property
    def notices(self) -> list[str]:
        notices = list(self.features.notices)
        if self.n_dropped:
            notices.append(f"Rows left out for blank cells: {self.n_dropped:,}")
        if n_filled := self._census.n_filled:
            value = FILLS[self.features.encoder.missing]
            notices.append(f"Cells filled in with the column's {value}: {n_filled:,}")
        if n_unweighed := self._census.n_unweighed:
            notices.append(f"{NO_WEIGHT}: {counted(n_unweighed, 'row')}.")
        return notices

    @cached_property
    def profile(self) -> Profile:
        rows, weights, labels = self._census.stand_ins
        original, scaled = np.hsplit(rows, 2)
        about: dict[str, Any] = {"sample_weight": weights, "clustered": scaled}
        names, k = self.features.encoder.names, len(self.model.centers)
        found = profile(original, labels, k, columns=names, **about)
        return replace(found, sizes=self.sizes, sse=self.tally.costs)

    @cached_property
    def table(self) -> pl.DataFrame:
        table = self.features.folder.load()
        return table.frame.hstack(
            result_columns(table.names, self.labels, self.distances, self.model)
        )

    def with_model(self, model: "Model") -> "FolderAssignment":
        return FolderAssignment(self.features, model)

    def write(self, path: Location) -> list[str]:
        """Write a new folder, which appears only when it is complete."""
        folder, names = self.features.folder, self.features.sample.names
        check_new_folder(path, folder.path)
        with atomic_folder(path) as scratch:
            if isinstance(first := folder.pieces[0], ZarrPiece):
                create_output(scratch, folder.pieces[-1].rows.stop, len(first.rows))
            self._census = self._count(scratch)
        return renaming_notices(names)

    def _count(self, output: Path | None) -> Census:
        names = self.features.sample.names
        census = self.features.reduce(partial(_assign, self.model, output, names), _merged)
        if not (census.tally.sizes.any() or census.tally.n_trimmed):
            raise InputError(f"every row of {self.features.folder.path} has a blank cell")
        return census


def _nearest(scaled: Array, model: "Model") -> tuple[Array, Array]:
    if not scaled.shape[0]:
        return np.empty(0, np.int32), np.empty(0)
    return model.predictor.locate(scaled, Workers(1))


def _for_every_row(kept: Array, labels: Array, distances: Array) -> tuple[Array, Array]:
    return in_place(kept, labels, NO_CLUSTER), in_place(kept, distances, np.nan)


def _locate(model: "Model", reader: PieceReader, piece: Piece) -> tuple[Array, Array]:
    rows = reader.read(piece)
    return _for_every_row(rows.kept, *_nearest(reader.scaled(rows)[1], model))


def _joined(parts: list[tuple[Array, Array]]) -> list[Array]:
    return [np.concatenate(each) for each in zip(*parts, strict=True)]


def _assign(
    model: "Model", output: Path | None, names: list[str], reader: PieceReader, piece: Piece
) -> Census:
    rows = reader.read(piece)
    (X, scaled), weights = reader.scaled(rows), np.asarray(rows.weights)
    labels, distances = _nearest(scaled, model)
    if output:
        piece.write(
            output, result_columns(names, *_for_every_row(rows.kept, labels, distances), model)
        )
    is_trimmed = labels == NO_CLUSTER
    clustered = model.predictor.objective.prepare(scaled, Workers(1))[0] if len(X) else X
    stand_ins = StandIns(np.hstack([X, clustered]), weights * ~is_trimmed, labels.clip(0))
    tally = Tally.of(model, rows.kept, labels, distances, weights)
    return Census(tally, rows.n_gaps, rows.n_unweighed, stand_ins.condensed())


def _merged(parts: list[Census]) -> Census:
    tallies, n_filled, n_unweighed, stand_ins = zip(*parts, strict=True)
    tally = Tally._make(map(sum, zip(*tallies, strict=True)))
    return Census(tally, sum(n_filled), sum(n_unweighed), StandIns.joined(stand_ins).condensed())
