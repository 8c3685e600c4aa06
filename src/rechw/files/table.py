"""A table as it was read, with its cells untouched."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from rechw.errors import InputError
from rechw.files.limits import check_width
from rechw.files.numbers import columns_matching, find_decimal_mark, plain_columns, to_numbers
from rechw.limits import require_memory
from rechw.result import Array
from rechw.validation import is_sparse


@dataclass(frozen=True, eq=False)
class Table:
    """Rows and named columns, from a file or from memory.

    Attributes:
        source: What messages call it.
        cells: A polars frame, in which a text file's cells are all text; or a bare dense or sparse
            matrix, which is never copied into a frame just to be clustered.
        header: The column names as written, or None if the source has none.
        row_numbers: Where each row stands in the file, as a spreadsheet would count.
        separator: Between the cells of a text file.
        decimal: The decimal mark, if the user or the format settles it.
        needs_bom: Whether a UTF-8 copy needs the mark without which Excel garbles its accents.
        vectors: The other arrays of an archive that have one value for each row.
        notices: What was passed over while reading.
    """

    source: str
    cells: Any
    header: Sequence[str] | None = None
    row_numbers: Array | None = None
    separator: str | None = None
    decimal: str | None = None
    needs_bom: bool = False
    vectors: Mapping[str, Array] = field(default_factory=dict)
    notices: Sequence[str] = ()

    def __post_init__(self) -> None:
        if 0 in self.cells.shape:
            raise InputError(f"{self.source} has no rows of data")
        check_width(self.cells.shape[1], self.source, is_matrix=self.is_matrix)

    def __len__(self) -> int:
        return self.cells.shape[0]

    @property
    def is_matrix(self) -> bool:
        return not isinstance(self.cells, pl.DataFrame)

    @cached_property
    def names(self) -> list[str]:
        """Distinct column names: x1, x2 and so on where the source has none."""
        if not self.header:
            return [f"x{position + 1}" for position in range(self.cells.shape[1])]
        taken: dict[str, None] = {}
        for position, name in enumerate(self.header, 1):
            # polars takes * and ^...$ for patterns wherever they name a column.
            safe = re.sub(r"(?s)^(\*|\^.*\$)$", r"\1_", name.strip())
            taken[free_name(safe or f"x{position}", taken)] = None
        return list(taken)

    @cached_property
    def positions(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self.names)}

    @cached_property
    def decimal_mark(self) -> str:
        if self.decimal or self.is_matrix:
            return self.decimal or "."
        return find_decimal_mark(self.frame, self.separator, self.place)

    @cached_property
    def frame(self) -> pl.DataFrame:
        """The cells under `names`."""
        if not self.is_matrix:
            return renamed(self.cells, self.names)
        check_width(self.cells.shape[1], self.source)
        require_memory(8.0 * len(self) * len(self.names), f"{self.source} as a table")
        dense = self.cells.toarray() if is_sparse(self.cells) else self.cells
        native = dense.astype(dense.dtype.newbyteorder("="), copy=False)
        return pl.DataFrame(native, schema=self.names, orient="row")

    def column(self, name: str) -> pl.Series:
        if name in self.vectors:
            return pl.Series(name, self.vectors[name])
        if not self.is_matrix:
            return self.frame[name]
        cells = self.cells[:, [self.positions[name]]]
        return pl.Series(name, (cells.toarray() if is_sparse(cells) else cells)[:, 0].astype(float))

    @cached_property
    def plain_numbers(self) -> dict[str, pl.Series]:
        """The text columns that hold nothing but plain numbers and empty cells, as floats."""
        return {} if self.is_matrix else plain_columns(self.frame, self.decimal_mark)

    @cached_property
    def zero_padded(self) -> set[str]:
        """The text columns with a cell such as 000417."""
        return set(columns_matching(self.frame, r"^\s*0[0-9]+\s*$"))

    def numbers(self, name: str) -> pl.Series:
        """A column as floats, with null for every cell that is blank or not a number."""
        if name in self.plain_numbers:
            return self.plain_numbers[name]
        return to_numbers(self.column(name), self.decimal_mark)

    def row_number(self, row: int) -> int:
        return row + 1 if self.row_numbers is None else int(self.row_numbers[row])

    def place(self, row: int, name: str) -> str:
        return f"{self.source}, row {self.row_number(row)}, column {name!r}"

    def listed_rows(self, rows: Sequence[int] | Array) -> str:
        numbers = ", ".join(str(self.row_number(row)) for row in rows[:5])
        return f"{counted(len(rows), 'row')} ({numbers}{', ...' if len(rows) > 5 else ''})"

    def named(self, name: str) -> str | None:
        """The one column with this name; letter case, spacing and accent coding aside."""
        if name in self.positions or name in self.vectors:
            return name
        return self._folded_names.get(_folded(name))

    @cached_property
    def _folded_names(self) -> dict[str, str | None]:
        names: dict[str, str | None] = {}
        for name in self.names:
            names[_folded(name)] = None if _folded(name) in names else name
        return names

    def resolve(self, wanted: str | int | Iterable[str | int]) -> list[str]:
        """The columns meant by names, positions from 1, ranges (2-5) and comma-separated lists."""
        items = [wanted] if isinstance(wanted, str | int) else wanted
        return list(dict.fromkeys(name for item in items for name in self._meant_by(str(item))))

    def resolve_one(self, wanted: str | int) -> str:
        names = self.resolve(wanted)
        if len(names) != 1:
            raise InputError(f"{wanted!r} must be a single column")
        return names[0]

    def _meant_by(self, text: str) -> list[str]:
        if name := self.named(text):
            return [name]
        if "," in text:
            return self.resolve(text.split(","))
        if span := re.fullmatch(r"\s*([0-9]{1,9})(?:-([0-9]{1,9}))?\s*", text):
            first, last = int(span[1]), int(span[2] or span[1])
            if 1 <= first <= last <= len(self.names):
                return self.names[first - 1 : last]
        known = listed([*self.names, *self.vectors])
        raise InputError(f"{self.source} has no column {text!r}; it has {known}")


def table_of_rows(source: str, rows: pl.DataFrame, first_row: int, **details: Any) -> Table:
    """The table in a file's `rows`, the first of which has the number `first_row` in the file."""
    is_empty = np.ones(len(rows), bool)
    for cells in rows:
        if not is_empty.any():
            break
        blank = cells.str.contains(r"^\s*$") if cells.dtype == pl.String else cells.is_null()
        is_empty &= blank.fill_null(True).to_numpy()
    filled = np.flatnonzero(~is_empty)
    notices = list(details.pop("notices", ()))
    if len(filled) and (gaps := np.flatnonzero(is_empty[filled[0] : filled[-1]]) + filled[0]).size:
        if rows.width == 1 and details.get("header"):  # Here an empty row is a blank cell.
            filled = np.arange(filled[0], filled[-1] + 1)
        else:
            notices.append(f"Passed over empty rows: {listed(gaps + first_row)}.")
    rows = rows if len(filled) == len(rows) else rows[filled]
    return Table(source, rows, row_numbers=filled + first_row, notices=notices, **details)


def renamed(frame: pl.DataFrame, names: Sequence[str]) -> pl.DataFrame:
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


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _folded(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())
