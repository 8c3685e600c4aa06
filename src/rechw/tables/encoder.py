"""What was learnt from one table, and turns any table with the same columns into features."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from rechw.errors import InputError
from rechw.io.table import Table, listed
from rechw.limits import require_memory
from rechw.preprocessing import Scaling
from rechw.profiles import Feature
from rechw.result import Array
from rechw.tables import roles
from rechw.tables.categories import CategoryColumn
from rechw.tables.extra_rows import count_headings
from rechw.tables.kinds import Column, Measure, NumberColumn
from rechw.tables.names import Lookup
from rechw.tables.numbers import Numbers, is_text, read_numbers
from rechw.tables.sampling import Sample
from rechw.validation import Matrix
from rechw.workers import row_blocks

QUANTILES = (0.05, 0.5, 0.95)


class Readout(NamedTuple):
    """A table as an encoder reads it.

    Attributes:
        sources: The table's name for each of the encoder's columns.
        weights: Its column of row weights, if it has one.
        numbers: Those columns as numbers, under the decimal `mark`.
        X: (rows of the table, M) the measures in original units, with NaN for a blank.
        owners: The source of each column of X, and then of each of `indicators`.
        indicators: For each category or text, its sparse features and its blank cells.
    """

    table: Table
    sources: list[str]
    weights: str | None
    numbers: dict[str, Numbers]
    mark: str
    X: Matrix
    owners: list[str]
    indicators: Sequence[tuple[Any, Array]] = ()


@dataclass(frozen=True, eq=False)
class TableEncoder:
    """From a table's cells to D scaled features.

    `choose` settles the columns and how they are read. `means` and `scaling` need every row, so
    `features` or `folders` learns them afterwards; until then they change nothing.

    Attributes:
        columns: What gives the features, in order. Those that give the M measures come first.
        means: (D,) the fitted rows' means, which `missing="mean"` fills in.
        scaling: From the table's units to those that are clustered.
        decimal: The decimal mark of the fitted numbers, or None if they did not show one.
        separator: Of the fitted text file. `decimal` holds for tables with the same separator.
        unnamed_width: If the fitted table had no header, the number of columns that it had.
        quantiles: (3, M) the fitted measures' `QUANTILES`. `missing="auto"` fills in the medians.
        missing: What the fit did with blanks, which is the default for later rows.
    """

    columns: tuple[Column, ...]
    means: Array
    scaling: Scaling
    decimal: str | None = None
    separator: str | None = None
    unnamed_width: int | None = None
    quantiles: Array | None = None
    missing: str = "error"

    @cached_property
    def features(self) -> list[Feature]:
        return [feature for column in self.columns for feature in column.features]

    @cached_property
    def names(self) -> list[str]:
        """Of the D features."""
        return list(map(str, self.features))

    @cached_property
    def n_measures(self) -> int:
        return sum(feature.kind not in ("level", "term") for feature in self.features)

    def fills(self, missing: str) -> Array:
        """(M,) what takes the place of a blank."""
        if missing == "auto" and self.quantiles is not None:
            return self.quantiles[1]
        return self.means[: self.n_measures]

    @classmethod
    def choose(
        cls,
        table: Table,
        names: list[str],
        skipped: dict[str, str],
        weights: str | None,
        rules: roles.Rules,
    ) -> tuple[Self, Readout]:
        """An encoder of those of these columns that can be features, and what it read to decide.

        Adds to `skipped` why each other one is left out.
        """
        names = [name for name in names if name not in skipped]
        for name in [name for name in names if name not in table.positions]:
            raise InputError(f"{name} is another array of {table.source}; read it with sheet=...")
        numeric = [n for n in names if rules.how.get(n) not in ("category", "text")]
        wanted = [*(() if table.is_matrix else numeric), *filter(None, [weights])]
        numbers, mark = read_numbers(table, wanted, table.decimal, {})
        n_headings, unread = count_headings(table), Numbers(np.empty(0))
        found = {
            name: NumberColumn(name)
            if table.is_matrix
            else roles.role(table, name, numbers.get(name, unread), n_headings, rules)
            for name in names
        }
        if rules.is_auto and not (rules.is_chosen or table.header is None):
            constant = [n for n in names if n not in rules.how and _is_constant(found[n], numbers)]
            if len(constant) < sum(not isinstance(role, str) for role in found.values()):
                found |= dict.fromkeys(constant, "the same in every row")
        skipped |= {name: role for name, role in found.items() if isinstance(role, str)}
        kinds = [role for role in found.values() if not isinstance(role, str)]
        columns = tuple(sorted(kinds, key=lambda column: not isinstance(column, Measure)))
        sources, width = [c.name for c in columns], sum(len(c.features) for c in columns)
        roles.require_features(table, sources, skipped)
        written = (column.name for column in columns if isinstance(column, NumberColumn))
        encoder = cls(
            columns,
            np.zeros(width),
            Scaling("none", np.zeros(width), np.ones(width)),
            mark if table.decimal or any(_shows_mark(table, name) for name in written) else None,
            table.separator,
            len(table.names) if table.header is None else None,
        )
        return encoder, encoder._encode(table, sources, weights, numbers, mark)

    def with_quantiles(self, sample: Sample) -> Self:
        found = sample.quantiles(QUANTILES)
        return replace(self, quantiles=np.where(np.isnan(found), self.fills("mean"), found))

    def with_means(self, known_sums: Array) -> Self:
        """From `Rows.known_sums`, added up over all rows. Only measures have means."""
        sums, masses = known_sums
        if not masses.all():
            name = self.names[np.argmin(masses)]
            raise InputError(f"column {name!r} has no numbers to take the mean of")
        return replace(self, means=np.r_[sums / masses, self.means[len(sums) :]])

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
        n_read = 0 if table.is_matrix else sum(isinstance(c, Measure) for c in self.columns)
        wanted = [*sources[:n_read], *filter(None, [weights])]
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
        require_memory(16 * len(table) * self.n_measures, f"The numbers in {table.source}")
        parts, indicators, owners = [np.empty((len(table), 0), np.float32)], [], []
        for column, name in zip(self.columns, sources, strict=True):
            if isinstance(column, Measure):
                parts.append(column.encode(table, name, numbers[name]))
                owners += [name] * parts[-1].shape[1]
                continue
            if (cells := table.column(name)).dtype.is_nested():
                raise InputError(f"{table.source}, column {name!r} holds lists, not text")
            indicators.append(column.indicators(cells))
            owners.append(name)
        dtype = np.result_type(*{part.dtype for part in parts}) if parts[1:] else np.float64
        X = np.empty((len(table), self.n_measures), dtype)
        for block in row_blocks(len(X), max(512, 2**16 // len(owners))):  # They stay in the cache.
            np.concatenate([part[block] for part in parts], axis=1, out=X[block])
        return Readout(table, sources, weights, numbers, mark, X, owners, indicators)


def _is_constant(column: Column | str, numbers: dict[str, Numbers]) -> bool:
    if isinstance(column, NumberColumn):
        parts = (values := numbers[column.name].values)[:4], values
        return not any(np.fmin.reduce(part) < np.fmax.reduce(part) for part in parts)
    return isinstance(column, CategoryColumn) and len(column.levels) == 1


def _shows_mark(table: Table, name: str) -> bool:
    is_written = not table.is_matrix and is_text(table.column(name))
    return is_written and table.texts([name]).str.contains_any([".", ","]).any()
