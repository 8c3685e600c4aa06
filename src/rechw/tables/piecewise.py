"""Fits and applies a `TableEncoder` piece by piece, on Dask.

Each piece is condensed to a few stand-in rows with its weight, means and variances. The code that
scales and profiles a table in memory then gives exact results from those.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import dask
import dask.array as da
import numpy as np

from rechw.distributed.blocks import FAN_IN
from rechw.errors import InputError
from rechw.io.atomic import Location
from rechw.io.folders import Folder, Piece, open_folder
from rechw.io.reading import as_decimal_mark, refuse_options
from rechw.io.table import Table, listed
from rechw.preprocessing import fit_scaling
from rechw.profiles import profile
from rechw.result import Array
from rechw.tables.blanks import Rows, in_place, usable_rows
from rechw.tables.encoder import TableEncoder
from rechw.tables.extra_rows import TOTALS
from rechw.tables.features import Features, apply_encoder, learn
from rechw.tables.planning import Choices, plan_fit
from rechw.validation import as_choice, as_matrix
from rechw.workers import row_blocks

SAMPLE_ROWS = 10_000
# A piece is dense, so only the commonest levels of a category get an indicator.
MOST_LEVELS = 16


class StandIns(NamedTuple):
    """Weighted rows with the mass, means and variances of each cluster of many more rows."""

    rows: Array
    weights: Array
    labels: Array

    @classmethod
    def joined(cls, parts: Any) -> "StandIns":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def condensed(self) -> "StandIns":
        """Two rows a cluster, one standard deviation either side of its mean."""
        if not self.weights.any():
            return StandIns(*(field[:0] for field in self))
        found = profile(self.rows, self.labels, sample_weight=self.weights)
        held = np.flatnonzero(found.shares).astype(np.int32)
        means, spreads = found.centers[held], found.spreads[held]
        halves = np.tile(found.shares[held] * self.weights.sum() / 2, 2)
        return StandIns(np.r_[means - spreads, means + spreads], halves, np.tile(held, 2))

    def extremes(self) -> "StandIns":
        """Two rows: each column's least and greatest."""
        if len(rows := self.rows[self.weights > 0]):
            rows = np.array([rows.min(axis=0), rows.max(axis=0)])
        return StandIns(rows, np.ones(len(rows)), np.zeros(len(rows), np.int32))


@dataclass(frozen=True, eq=False)
class PieceReader:
    """What every piece does alike. It is all that a worker needs."""

    encoder: TableEncoder
    sources: list[str]
    weights: str | None
    decimal: str | None
    dtype: Any
    needs_weights: bool = True

    def read(self, piece: Piece) -> Rows:
        """With the blanks not yet filled in, and a weight for each row."""
        table = piece.read([*self.sources, *filter(None, [self.weights])])
        table = replace(table, decimal=self.decimal)
        readout = self.encoder.read(table, self.sources, self.weights)
        readout = readout._replace(X=readout.X.astype(self.dtype, copy=False))
        readout = readout._replace(needs_weights=self.needs_weights)
        rows = usable_rows(readout, self.encoder.missing)
        return replace(rows, weights=np.ones(len(rows.X))) if rows.weights is None else rows

    def scaled(self, rows: Rows) -> tuple[Array, Array]:
        """The features in original units, and in those that are clustered."""
        X = rows.filled(self.encoder.fills, may_be_sparse=False)
        return X, as_matrix(self.encoder.scaling.transform(X)) if len(X) else X


@dataclass(frozen=True, eq=False)
class FolderFeatures:
    """The features of a folder, which are read anew for each pass. Compare `Features`."""

    folder: Folder
    sample: Table
    reader: PieceReader
    skipped: dict[str, str]
    notices: list[str]
    scale: str | None = None

    @property
    def encoder(self) -> TableEncoder:
        return self.reader.encoder

    @property
    def weights_column(self) -> str | None:
        return self.reader.weights

    @cached_property
    def sampled(self) -> Features:
        """The features of the sample, for what needs no exact answer."""
        missing = _lenient(self.encoder.missing)
        found = apply_encoder(self.encoder, self.sample, missing, weights=self.weights_column)
        return replace(found, skipped=self.skipped)

    def reduce(self, task: Callable[[PieceReader, Piece], Any], merge: Callable[..., Any]) -> Any:
        """One pass: `task` on each piece, and `merge` on lists of their results."""
        nodes, branch = self._over_pieces(task), dask.delayed(merge, pure=False)
        while len(nodes) > 1:
            nodes = [branch(nodes[group]) for group in row_blocks(len(nodes), FAN_IN)]
        return nodes[0].compute()

    def lazy(self) -> tuple[da.Array, da.Array | None]:
        """The scaled rows and, unless they are all 1, their weights: 0 for a row left out."""
        X, weights, width = [], [], len(self.encoder.names)
        for piece, loaded in zip(self.folder.pieces, self._over_pieces(_load), strict=True):
            X.append(da.from_delayed(loaded[0], (len(piece.rows), width), self.reader.dtype))
            weights.append(da.from_delayed(loaded[1], (len(piece.rows),), np.float64))
        is_weighted = self.reader.weights or self.encoder.missing != "error"
        return da.concatenate(X), da.concatenate(weights) if is_weighted else None

    def _over_pieces(self, task: Callable[[PieceReader, Piece], Any]) -> list[Any]:
        delayed = dask.delayed(partial(task, self.reader), pure=False)
        return [delayed(piece) for piece in self.folder.pieces]

    def _with(self, encoder: TableEncoder) -> "FolderFeatures":
        return replace(self, reader=replace(self.reader, encoder=encoder))


def plan_folder(
    path: Location,
    *,
    totals: str = "auto",
    decimal: str | None = None,
    truth: Any = None,
    text: str | None = None,
    learns: bool = True,
    **options: Any,
) -> FolderFeatures:
    """Choose the columns from a sample, or match those of `encoder`. It makes no pass.

    If it `learns`, the sample gives the medians and the default scaling too.
    """
    as_choice(totals, "way to treat totals", TOTALS)
    refused = {"truth": truth, "text": text, "totals": totals == "drop" or None}
    refuse_options("a single file, not on a folder", **refused)
    folder, mark = open_folder(path), as_decimal_mark(decimal)
    sample = replace(folder.load(SAMPLE_ROWS), decimal=mark)
    plan = plan_fit(sample, Choices(most_levels=MOST_LEVELS, finds_places="never", **options))
    encoder, readout, notices = plan.encoder, plan.readout, plan.notices
    if plan.text:
        raise InputError("a model of text works on a single file, not on a folder")
    rows = usable_rows(readout, _lenient(encoder.missing))
    if learns and len(rows.X) and (rows.weights is None or rows.weights.any()):
        learnt = learn(plan, replace(rows, notices=[]))  # The passes count the blanks exactly.
        encoder, notices = learnt.encoder, learnt.notices
    if cut := [c.name for c in encoder.columns if getattr(c, "has_others", False)]:
        notices.append(f"Only the {MOST_LEVELS} commonest categories count in: {listed(cut)}")
    dtype = np.float32 if readout.X.dtype == np.float32 else np.float64
    # Found piece by piece, the mark could differ between them.
    mark = mark or (readout.mark if readout.mark == "," else None)
    reader = PieceReader(
        encoder, readout.sources, readout.weights, mark, dtype, readout.needs_weights
    )
    return FolderFeatures(folder, sample, reader, plan.skipped, notices, plan.scale)


def learn_statistics(features: FolderFeatures) -> FolderFeatures:
    """Learn the exact means if blanks need them, and a scaling that was named, in one pass each."""
    if features.encoder.missing == "mean":
        sums = features.reduce(lambda reader, piece: reader.read(piece).known_sums(), sum)
        features = features._with(features.encoder.with_means(sums))
    if features.scale not in ("standard", "minmax", "max"):
        return features
    shrink = StandIns.condensed if features.scale == "standard" else StandIns.extremes
    rows, weights, _ = features.reduce(
        partial(_stand_ins, shrink), lambda parts: shrink(StandIns.joined(parts))
    )
    if not len(rows):
        raise InputError("every row has a blank cell or a weight of zero")
    scaling = fit_scaling(rows, features.scale, sample_weight=weights)
    return features._with(replace(features.encoder, scaling=scaling))


def _lenient(missing: str) -> str:
    """For the sample. The pass over the pieces names a blank by its own file and row."""
    return "drop" if missing == "error" else missing


def _stand_ins(shrink: Callable[..., StandIns], reader: PieceReader, piece: Piece) -> StandIns:
    rows = reader.read(piece)
    X = rows.filled(reader.encoder.fills, may_be_sparse=False)
    return shrink(StandIns(X, np.asarray(rows.weights), np.zeros(len(X), np.int32)))


def _load(reader: PieceReader, piece: Piece) -> tuple[Array, Array]:
    rows = reader.read(piece)
    X, weights = reader.scaled(rows)[1], np.asarray(rows.weights)
    return in_place(rows.kept, X, 0), in_place(rows.kept, weights, 0)
