"""Which columns of the pieces are clustered, and how their cells become numbers."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import dask
import dask.array as da
import numpy as np
import polars as pl

from rechw.cli.distributed.pieces import Piece
from rechw.cli.options import Columns
from rechw.errors import InputError
from rechw.files import roles
from rechw.files.blanks import are_void
from rechw.files.numbers import to_numbers
from rechw.files.table import Table
from rechw.preprocessing import Scaling
from rechw.result import Array

# Consecutive rows, in which a row number still shows as one.
SAMPLE_ROWS = 10_000


class Rows(NamedTuple):
    """A piece's features in original units. Rows left out have weight 0.

    The `n_gaps` blank cells of the kept rows hold their column's mean, or NaN until it is known.
    """

    X: Array
    weights: Array
    kept: Array
    n_gaps: int


@dataclass(frozen=True, eq=False)
class Recipe:
    """What every piece does alike. `fill` and `scaling` are None until they have been learnt."""

    names: list[str]
    weights: str | None
    missing: str
    dtype: Any
    decimal_mark: str
    fill: Array | None = None
    scaling: Scaling | None = None

    def read(self, piece: Piece) -> Rows:
        table = piece.read([*self.names, *filter(None, [self.weights])])
        X = _numbers(table, self.names, self.decimal_mark).astype(self.dtype)
        weights = np.ones(len(X))
        if self.weights:
            weights = _numbers(table, [self.weights], self.decimal_mark)[:, 0]
        is_gap, has_no_weight = ~np.isfinite(X), ~np.isfinite(weights)

        def refuse(faults: Array, names: list[Any], cause: str) -> None:
            if faults.any():
                row, column = np.argwhere(faults.reshape(len(X), -1))[0]
                raise InputError(f"{table.place(piece.rows.start + row, names[column])} {cause}")

        refuse(weights < 0, [self.weights], "is a negative weight")
        if self.missing != "drop":
            refuse(has_no_weight, [self.weights], "is blank; --missing drop leaves out such rows")
        if self.missing == "error":
            refuse(
                is_gap, self.names, "is blank or not a finite number; use --missing drop or mean"
            )
        kept = ~has_no_weight
        kept &= ~(is_gap.any(axis=1) if self.missing == "drop" else are_void(is_gap))
        if is_gap.any():
            X = np.where(is_gap, np.nan if self.fill is None else self.fill, X).astype(self.dtype)
        X[~kept] = 0
        return Rows(X, np.where(kept, weights, 0).astype(np.float64), kept, int(is_gap[kept].sum()))

    def scaled(self, X: Array) -> Array:
        return X if self.scaling is None else self.scaling.transform(X)

    def lazy(self, pieces: list[Piece]) -> tuple[da.Array, da.Array | None]:
        """The scaled rows and, unless they are all 1, their weights."""

        def load(piece: Piece) -> tuple[Array, Array]:
            rows = self.read(piece)
            return self.scaled(rows.X), rows.weights

        X, weights = [], []
        for piece, loaded in zip(pieces, over_pieces(load, pieces), strict=True):
            X.append(da.from_delayed(loaded[0], (piece.n_rows, len(self.names)), self.dtype))
            weights.append(da.from_delayed(loaded[1], (piece.n_rows,), np.float64))
        is_weighted = self.weights or self.missing != "error"
        return da.concatenate(X), da.concatenate(weights) if is_weighted else None


def over_pieces(task: Callable[[Any], Any], pieces: list[Piece]) -> list[Any]:
    delayed = dask.delayed(task, pure=False)
    return [delayed(piece) for piece in pieces]


def first_rows(pieces: list[Piece]) -> Table:
    tables: list[Table] = []
    for piece in pieces:
        tables.append(piece.head(SAMPLE_ROWS).read())
        if tables[0].header is None:
            return tables[0]
        if sum(map(len, tables)) >= SAMPLE_ROWS:
            break
    frame = pl.concat([table.cells for table in tables], how="diagonal_relaxed")
    return Table(tables[0].source, frame, frame.columns)


def choose_columns(
    sample: Table, pieces: list[Piece], columns: Columns, notices: list[str]
) -> tuple[Recipe, dict[str, str]]:
    """As for a single file, judged on the first rows. Also why each other column is skipped."""
    skipped = dict.fromkeys(sample.resolve(columns.exclude or []), "excluded")
    weights = None if columns.weights is None else sample.resolve_one(columns.weights)
    if weights:
        skipped[weights] = "the weights"
    chosen = None if columns.columns is None else sample.resolve(columns.columns)
    if chosen is None and not sample.is_matrix:
        sample = _with_late_values(sample, pieces, skipped)
    names, _ = roles.choose_features(sample, chosen, skipped, notices)
    return recipe_for(sample, names, weights, columns.missing), skipped


def recipe_for(sample: Table, names: list[str], weights: str | None, missing: str) -> Recipe:
    mark = sample.decimal_mark  # Found piece by piece, it could differ between them.
    is_single = _numbers(sample, names, mark).dtype == np.float32
    return Recipe(names, weights, missing, np.float32 if is_single else np.float64, mark)


def _with_late_values(sample: Table, pieces: list[Piece], skipped: dict[str, str]) -> Table:
    """A column that is blank in the first rows is judged on the first values that it does have."""
    frame = sample.frame
    for name in sample.names:
        if name not in skipped and isinstance(role := roles.measure(sample, name), str):
            for piece in pieces if role == "empty" else ():
                cells = piece.read([name]).column(name).drop_nulls()
                if len(cells := cells.drop_nans() if cells.dtype.is_float() else cells):
                    padded = cells.extend_constant(None, len(frame)).head(len(frame))
                    frame = frame.with_columns(padded)
                    break
    return Table(sample.source, frame, sample.header)


def _numbers(table: Table, names: list[str], mark: str) -> Array:
    if table.is_matrix:
        is_all = names == table.names
        return table.cells if is_all else table.cells[:, [table.positions[n] for n in names]]
    return pl.DataFrame([to_numbers(table.column(name), mark) for name in names]).to_numpy(
        order="c"
    )
