"""The kinds of column that give features.

A kind is a frozen dataclass of what was fitted, with a `name`, its `features` and an entry in
`KINDS`. A measure can `encode` a column as dense numbers, with NaN where it has no value. The
others give sparse `indicators`. `roles` decides which columns get which kind.
"""

from dataclasses import dataclass
from typing import ClassVar, get_args

import numpy as np
import polars as pl

from rechw.errors import InputError
from rechw.io.table import Table
from rechw.profiles import Feature
from rechw.result import Array
from rechw.tables.categories import CategoryColumn
from rechw.tables.dates import DateColumn
from rechw.tables.numbers import Numbers
from rechw.tables.words import TextColumn
from rechw.validation import as_count


@dataclass(frozen=True, slots=True)
class NumberColumn:
    """`unit` is the fitted cells' currency or percent sign, if known. A flag had only 0 and 1."""

    kind: ClassVar[str] = "number"
    name: str
    unit: str | None = ""
    is_flag: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.unit, str | None):
            raise TypeError(f"the unit of column {self.name!r} is not text")

    @property
    def features(self) -> list[Feature]:
        return [Feature(self.name, "flag" if self.is_flag else "number")]

    def encode(self, table: Table, source: str, numbers: Numbers) -> Array:
        return numbers.values[:, None]


@dataclass(frozen=True, slots=True)
class VectorColumn:
    """Lists of `length` numbers, such as embeddings."""

    kind: ClassVar[str] = "vector"
    name: str
    length: int

    def __post_init__(self) -> None:
        if as_count(self.length, f"the length of column {self.name!r}") > 2**24:
            raise InputError(f"the vectors of column {self.name!r} are too long")

    @property
    def features(self) -> list[Feature]:
        return [Feature(self.name, "vector", str(position)) for position in range(self.length)]

    def encode(self, table: Table, source: str, numbers: Numbers) -> Array:
        cells = table.column(source)
        if not cells.count():
            return np.full((len(cells), self.length), np.nan, np.float32)
        if (lengths := vector_lengths(cells)) is None:
            raise InputError(f"{table.source}, column {source!r} holds no lists of numbers")
        for row in (lengths != self.length).arg_true()[:1]:
            raise InputError(
                f"{table.place(row, source)}: {lengths[row]} numbers for {self.length}"
            )
        dtype = pl.Float32 if getattr(cells.dtype, "inner", None) == pl.Float32 else pl.Float64
        # A blank cell becomes a vector of blanks.
        return cells.cast(pl.Array(dtype, self.length)).to_numpy()


Measure = NumberColumn | VectorColumn | DateColumn
Column = Measure | CategoryColumn | TextColumn
KINDS: dict[str, type] = {kind.kind: kind for kind in get_args(Column)}


def vector_lengths(cells: pl.Series) -> pl.Series | None:
    """The length of each cell, if the column holds lists of numbers."""
    if not (isinstance(cells.dtype, pl.List | pl.Array) and cells.dtype.inner.is_numeric()):
        return None
    return cells.list.len() if cells.dtype == pl.List else cells.arr.len()
