"""What was learnt from one table, and turns any table with the same columns into features."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from rechw.errors import InputError
from rechw.io.table import Table, listed
from rechw.limits import require_memory
from rechw.preprocessing import Scaling
from rechw.result import Array
from rechw.tables import roles
from rechw.tables.blanks import Rows, usable_rows
from rechw.tables.columns import Column, NumberColumn, Readout
from rechw.tables.extra_rows import count_headings
from rechw.tables.marks import find_mark
from rechw.tables.names import Lookup
from rechw.tables.numbers import is_text, read_numbers
from rechw.validation import Matrix
from rechw.workers import row_blocks


@dataclass(frozen=True, eq=False)
class TableEncoder:
    """From a table's cells to D scaled features.

    `choose` settles the columns and how they are read. `means` and `scaling` need every row, so
    `features` or `folders` learns them afterwards; until then they change nothing.

    Attributes:
        columns: What gives the features, in order.
        means: (D,) the fitted rows' means, which `missing="mean"` fills in.
        scaling: From the table's units to those that are clustered.
        decimal: The decimal mark of the fitted numbers, or None if they did not show one.
        separator: Of the fitted text file. `decimal` holds for tables with the same separator.
        unnamed_width: If the fitted table had no header, the number of columns that it had.
    """

    columns: tuple[Column, ...]
    means: Array
    scaling: Scaling
    decimal: str | None = None
    separator: str | None = None
    unnamed_width: int | None = None

    @cached_property
    def names(self) -> list[str]:
        """The D features."""
        return [name for column in self.columns for name in column.features]

    @classmethod
    def choose(
        cls, table: Table, chosen: list[str] | None, skipped: dict[str, str], weights: str | None
    ) -> tuple[Self, Readout]:
        """An encoder of the `chosen` columns, or of every measurement, and what it read to decide.

        Adds to `skipped` why each other column is left out.
        """
        names = [n for n in (table.names if chosen is None else chosen) if n not in skipped]
        for name in [name for name in names if name not in table.positions]:
            raise InputError(f"{name} is another array of {table.source}; read it with sheet=...")
        columns: list[Column] = []
        n_headings, numeric = count_headings(table), names
        if chosen is None and not table.is_matrix:
            reasons, numeric = roles.screen(table, names, n_headings)
            skipped |= reasons
            names = [name for name in names if name not in skipped]
        mark = table.decimal or find_mark(table, numeric, weights)
        readout = _read(table, names, weights, mark, {})
        for name in names:
            role = (
                NumberColumn(name)
                if table.is_matrix
                else roles.role(readout, name, n_headings, is_chosen=chosen is not None)
            )
            if isinstance(role, str):
                skipped[name] = role
            else:
                columns.append(role)
        width = sum(len(column.features) for column in columns)
        shows_mark = table.decimal or any(_shows_mark(readout, c.name) for c in columns)
        encoder = cls(
            tuple(columns),
            np.zeros(width),
            Scaling("none", np.zeros(width), np.ones(width)),
            readout.mark if shows_mark else None,
            table.separator,
            len(table.names) if table.header is None else None,
        )
        return encoder, readout

    def with_means(self, known_sums: Array) -> Self:
        """From `Rows.known_sums`, added up over all rows."""
        sums, masses = known_sums
        if not masses.all():
            name = self.names[np.argmin(masses)]
            raise InputError(f"column {name!r} has no numbers to take the mean of")
        return replace(self, means=sums / masses)

    def match(self, table: Table) -> tuple[list[str], list[str]]:
        """The table's name for each column, and notices where that could have been otherwise."""
        wanted, width = [column.name for column in self.columns], len(table.names)
        if table.header is not None:
            lookup = Lookup(table)
            found = [lookup.named(name) or "" for name in wanted]
            if all(found) and len(set(found)) == len(found):
                counts = Counter(name.strip() for name in table.header)
                if repeated := [name for name in found if counts[name] > 1]:
                    return found, [f"Of columns with one name, took the first: {listed(repeated)}"]
                return found, []
            if self.unnamed_width is None or width != len(wanted):
                absent = [name for name, match in zip(wanted, found, strict=True) if not match]
                raise InputError(
                    f"{table.source} lacks columns that the model needs: "
                    f"{listed(absent or wanted)}. It has {listed(table.names)}"
                )
        elif width == self.unnamed_width:
            return wanted, []
        needed = self.names if table.is_matrix else wanted
        if width != len(needed):
            raise InputError(
                f"{table.source} has {width} columns without names, but the model needs "
                f"{len(needed)}: {listed(needed)}"
            )
        return table.names, [f"Matched columns by position, for want of names: {listed(wanted)}"]

    def read(self, table: Table, sources: list[str], weights: str | None = None) -> Readout:
        """The `sources` that `match` gave, read as the fitted columns were."""
        mark = table.decimal or (self.decimal if table.separator == self.separator else None)
        units = {s: getattr(c, "unit", None) for s, c in zip(sources, self.columns, strict=False)}
        return _read(table, sources, weights, mark or find_mark(table, sources, weights), units)

    def encode(self, readout: Readout, sources: list[str]) -> Matrix:
        """(rows of the table, D) in original units, with NaN for a cell without a number."""
        table = readout.table
        if table.is_matrix:
            is_all = sources == table.names
            return table.cells if is_all else table.cells[:, [table.positions[n] for n in sources]]
        require_memory(16 * len(table) * len(self.names), f"The numbers in {table.source}")
        parts = [c.encode(readout, name) for c, name in zip(self.columns, sources, strict=True)]
        if len(parts) == 1:
            return parts[0]
        X = np.empty((len(table), len(self.names)), np.result_type(*{p.dtype for p in parts}))
        for block in row_blocks(len(X), max(512, 2**16 // X.shape[1])):  # Blocks stay in the cache.
            np.concatenate([part[block] for part in parts], axis=1, out=X[block])
        return X

    def usable(
        self,
        readout: Readout,
        sources: list[str],
        X: Matrix,
        missing: str,
        weights: str | None = None,
        kept: Array | None = None,
    ) -> Rows:
        """The rows of `encode`'s X that `missing` leaves, of those `kept` so far."""
        if not readout.table.is_matrix:
            sources = [s for s, c in zip(sources, self.columns, strict=True) for _ in c.features]
        kept = np.ones(X.shape[0], bool) if kept is None else kept
        return usable_rows(readout, X, sources, kept, weights, missing)


def _read(
    table: Table, names: list[str], weights: str | None, mark: str, units: dict[str, str | None]
) -> Readout:
    wanted = [*(() if table.is_matrix else names), *filter(None, [weights])]
    return Readout(table, mark, read_numbers(table, wanted, mark, units))


def _shows_mark(readout: Readout, name: str) -> bool:
    if readout.table.is_matrix or not is_text(cells := readout.table.column(name)):
        return False
    return bool(cells.cast(str).str.contains_any([".", ","]).any())
