"""A table as it was read, with its cells untouched."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from rechw.errors import InputError
from rechw.io.capacity import check_width, require_polars
from rechw.limits import require_memory
from rechw.result import Array
from rechw.validation import is_sparse

PARQUET_SUFFIXES = (".parquet", ".pq", ".parq")


@dataclass(frozen=True, eq=False)
class Table:
    """Rows and named columns, from a file or from memory.

    Attributes:
        source: What messages call it.
        cells: A polars frame, in which a text file's cells are all text; or a bare dense or sparse
            matrix, which is never copied into a frame just to be clustered.
        header: The column names as written, or None if the source has none.
        row_numbers: Where each row stands in the file, as a spreadsheet would count.
        first_row: Without those, the rows before it, if the table is a piece of its file.
        separator: Between the cells of a text file.
        decimal: The decimal mark, if the user has stated it.
        needs_bom: Whether a UTF-8 copy needs the mark without which Excel garbles its accents.
        index: The positions of the columns that the format marks as the names of the rows.
        mixed: By position, the Python values of a sheet's columns that hold several types.
            `cells` has those columns as text.
        arrow: A Parquet file's own types and metadata, some of which polars cannot hold.
        vectors: The other arrays of an archive that have one value for each row.
        notices: What was passed over while reading.
    """

    source: str
    cells: Any
    header: Sequence[str] | None = None
    row_numbers: Array | None = None
    separator: str | None = None
    first_row: int = 0
    decimal: str | None = None
    needs_bom: bool = False
    index: Sequence[int] = ()
    mixed: Mapping[int, Array] = field(default_factory=dict)
    arrow: Any = None
    vectors: Mapping[str, Array] = field(default_factory=dict)
    notices: Sequence[str] = ()

    def __post_init__(self) -> None:
        if 0 in self.cells.shape:
            raise InputError(f"{self.source} has no rows of data")
        check_width(self.cells.shape[1], self.source, is_matrix=self.is_matrix)

    def __len__(self) -> int:
        return self.cells.shape[0]

    @cached_property
    def is_matrix(self) -> bool:
        return not isinstance(self.cells, pl.DataFrame)

    @cached_property
    def names(self) -> list[str]:
        """Distinct column names: x1, x2 and so on where the source has none."""
        if not self.header:
            return [f"x{position + 1}" for position in range(self.cells.shape[1])]
        return distinct_names(self.header)

    @cached_property
    def positions(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self.names)}

    @cached_property
    def frame(self) -> pl.DataFrame:
        """The cells under `names`."""
        if not self.is_matrix:
            return with_names(self.cells, self.names)
        require_polars()
        check_width(self.cells.shape[1], self.source)
        require_memory(8.0 * len(self) * len(self.names), f"{self.source} as a table")
        dense = self.cells.toarray() if is_sparse(self.cells) else self.cells
        native = dense.astype(dense.dtype.newbyteorder("="), copy=False)
        return pl.DataFrame(native, schema=self.names, orient="row")

    @cached_property
    def _columns(self) -> dict[str, pl.Series]:
        return self.frame.to_dict()

    def column(self, name: str) -> pl.Series:
        if name in self.vectors:
            return pl.Series(name, self.vectors[name])
        if not self.is_matrix:
            return self._columns[name]
        cells = self.cells[:, [self.positions[name]]]
        return pl.Series(name, (cells.toarray() if is_sparse(cells) else cells)[:, 0].astype(float))

    def texts(self, names: Sequence[str]) -> pl.Series:
        """The cells of some columns of text, end to end. A sheet's own numbers are null."""
        columns = [self.column(name) for name in names]
        for i, cells in enumerate(columns):
            if (stored := self.stored_numbers(names[i])) is not None:
                columns[i] = cells.clone().scatter(np.flatnonzero(~np.isnan(stored)), None)
            elif not isinstance(cells.dtype, pl.String):
                columns[i] = cells.cast(pl.String)
        return pl.concat(columns, rechunk=len(names) > 1)

    def stored_numbers(self, name: str) -> Array | None:
        """The cells that a sheet holds as numbers, in a column that has text too."""
        if (cells := self.mixed.get(self.positions.get(name, -1))) is None:
            return None
        return np.array([cell if type(cell) in (int, float) else np.nan for cell in cells], float)

    def row_number(self, row: int) -> int:
        return self.first_row + row + 1 if self.row_numbers is None else int(self.row_numbers[row])

    def place(self, row: int, name: str) -> str:
        return f"{self.source}, row {self.row_number(row)}, column {name!r}"

    def listed_rows(self, rows: Sequence[int] | Array) -> str:
        numbers = ", ".join(str(self.row_number(row)) for row in rows[:5])
        return f"{counted(len(rows), 'row')} ({numbers}{', ...' if len(rows) > 5 else ''})"


def distinct_names(header: Sequence[str]) -> list[str]:
    taken: dict[str, None] = {}
    for position, name in enumerate(header, 1):
        # polars takes * and ^...$ for patterns wherever they name a column.
        safe = re.sub(r"(?s)^(\*|\^.*\$)$", r"\1_", name.strip())
        taken[free_name(safe or f"x{position}", taken)] = None
    return list(taken)


def with_names(frame: pl.DataFrame, names: Sequence[str]) -> pl.DataFrame:
    copy = frame.clone()
    copy.columns = list(names)
    return copy


def free_name(name: str, taken: Any) -> str:
    """`name`, or the first of name_2, name_3 and so on that is not in `taken`."""
    candidate, count = name, 1
    while candidate in taken:
        count += 1
        candidate = f"{name}_{count}"
    return candidate


def listed(items: Any, limit: int = 20) -> str:
    shown = ", ".join(map(str, items[:limit]))
    return shown if len(items) <= limit else f"{shown} and {len(items) - limit:,} more"


def quoted(text: str, length: int) -> str:
    return repr(text if len(text) <= length else f"{text[: length - 3]}...")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
