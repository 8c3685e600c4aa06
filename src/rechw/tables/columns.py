"""The kinds of column that give features.

A kind is a frozen dataclass of what was fitted, with the members of `Column` and an entry in
`KINDS`. `roles` decides which columns get it. Its fields are saved in the model as they are.
"""

from dataclasses import dataclass
from typing import ClassVar, Protocol

import numpy as np
import polars as pl

from rechw.errors import InputError
from rechw.io.table import Table
from rechw.result import Array
from rechw.tables.numbers import Numbers
from rechw.validation import as_count


class Column(Protocol):
    kind: ClassVar[str]

    @property
    def name(self) -> str: ...

    @property
    def features(self) -> list[str]:
        """The names of the W features that it gives."""

    def encode(self, table: Table, source: str, numbers: Numbers) -> Array:
        """(rows, W) from the table's column `source`, with NaN where it has no value."""


@dataclass(frozen=True, slots=True)
class NumberColumn:
    """`unit` is the currency or percent sign of the fitted cells, or None if that is not known."""

    kind: ClassVar[str] = "number"
    name: str
    unit: str | None = ""

    def __post_init__(self) -> None:
        if not isinstance(self.unit, str | None):
            raise TypeError(f"the unit of column {self.name!r} is not text")

    @property
    def features(self) -> list[str]:
        return [self.name]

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
    def features(self) -> list[str]:
        return [f"{self.name}[{position}]" for position in range(self.length)]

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


KINDS: dict[str, type] = {kind.kind: kind for kind in (NumberColumn, VectorColumn)}


def vector_lengths(cells: pl.Series) -> pl.Series | None:
    """The length of each cell, if the column holds lists of numbers."""
    if not (isinstance(cells.dtype, pl.List | pl.Array) and cells.dtype.inner.is_numeric()):
        return None
    return cells.list.len() if cells.dtype == pl.List else cells.arr.len()
