"""What was learnt from one table, and turns any table with the same columns into features."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from rechw.errors import InputError
from rechw.io.table import Table, listed
from rechw.limits import require_memory
from rechw.preprocessing import Scaling
from rechw.result import Array
from rechw.tables import roles
from rechw.tables.columns import Column, NumberColumn
from rechw.tables.extra_rows import count_headings
from rechw.tables.names import Lookup
from rechw.tables.numbers import Numbers, is_text, read_numbers
from rechw.validation import Matrix
from rechw.workers import row_blocks


class Readout(NamedTuple):
    """A table as an encoder reads it.

    Attributes:
        sources: The table's name for each of the encoder's columns.
        weights: Its column of row weights, if it has one.
        numbers: Those columns as numbers, under the decimal `mark`.
        X: (rows of the table, D) in original units, with NaN for a cell without a number.
        owners: The source of each column of X.
    """

    table: Table
    sources: list[str]
    weights: str | None
    numbers: dict[str, Numbers]
    mark: str
    X: Matrix
    owners: list[str]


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
        if table.is_matrix:
            numbers, mark = read_numbers(table, [*filter(None, [weights])], ".", {})
            found: dict[str, Column | str] = {name: NumberColumn(name) for name in names}
        else:
            numbers, mark = read_numbers(
                table, [*names, *filter(None, [weights])], table.decimal, {}
            )
            about = count_headings(table), chosen is not None
            found = {name: roles.role(table, name, numbers[name], *about) for name in names}
        skipped |= {name: role for name, role in found.items() if isinstance(role, str)}
        columns = tuple(role for role in found.values() if not isinstance(role, str))
        sources, width = [c.name for c in columns], sum(len(c.features) for c in columns)
        roles.require_features(table, sources, skipped)
        encoder = cls(
            columns,
            np.zeros(width),
            Scaling("none", np.zeros(width), np.ones(width)),
            mark if table.decimal or any(_shows_mark(table, name) for name in sources) else None,
            table.separator,
            len(table.names) if table.header is None else None,
        )
        return encoder, encoder._encode(table, sources, weights, numbers, mark)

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
        wanted = [*(() if table.is_matrix else sources), *filter(None, [weights])]
        return self._encode(table, sources, weights, *read_numbers(table, wanted, mark, units))

    def _encode(
        self,
        table: Table,
        sources: list[str],
        weights: str | None,
        numbers: dict[str, Numbers],
        mark: str,
    ) -> Readout:
        if table.is_matrix:
            is_all = sources == table.names
            X = table.cells if is_all else table.cells[:, [table.positions[n] for n in sources]]
            return Readout(table, sources, weights, numbers, mark, X, sources)
        require_memory(16 * len(table) * len(self.names), f"The numbers in {table.source}")
        pairs = list(zip(self.columns, sources, strict=True))
        parts = [column.encode(table, name, numbers[name]) for column, name in pairs]
        X = np.empty((len(table), len(self.names)), np.result_type(*{p.dtype for p in parts}))
        for block in row_blocks(len(X), max(512, 2**16 // X.shape[1])):  # Blocks stay in the cache.
            np.concatenate([part[block] for part in parts], axis=1, out=X[block])
        owners = [name for column, name in pairs for _ in column.features]
        return Readout(table, sources, weights, numbers, mark, X, owners)


def _shows_mark(table: Table, name: str) -> bool:
    is_written = not table.is_matrix and is_text(table.column(name))
    return is_written and table.texts([name]).str.contains_any([".", ","]).any()
