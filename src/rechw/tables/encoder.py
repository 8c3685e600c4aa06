"""What was learnt from one table, and turns any table with the same columns into features."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from rechw.errors import InputError
from rechw.io.table import Table, listed
from rechw.limits import require_memory
from rechw.preprocessing import Scaling, no_scaling
from rechw.profiles import Feature
from rechw.result import Array
from rechw.tables.kinds import Column, Measure
from rechw.tables.names import Lookup
from rechw.tables.numbers import Numbers, read_numbers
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
        needs_weights: Whether a row without a weight is unusable, as in a fit, or just weighs 0.
    """

    table: Table
    sources: list[str]
    weights: str | None
    numbers: dict[str, Numbers]
    mark: str
    X: Matrix
    owners: list[str]
    indicators: Sequence[tuple[Any, Array]] = ()
    needs_weights: bool = True


@dataclass(frozen=True, eq=False)
class TableEncoder:
    """From a table's cells to D scaled features.

    `planning` settles the columns and how they are read. `means` and `scaling` need every row, so
    `features` or `piecewise` learns them afterwards; until then they change nothing.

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

    @property
    def fills(self) -> Array:
        """(M,) what takes the place of a blank."""
        if self.missing == "auto" and self.quantiles is not None:
            return self.quantiles[1]
        return self.means[: self.n_measures]

    @classmethod
    def unfitted(cls, columns: Iterable[Column], **details: Any) -> Self:
        """An encoder of these columns that has learnt nothing from their rows."""
        return cls((), np.zeros(0), no_scaling(0), **details).with_columns(columns)

    def with_columns(self, columns: Iterable[Column]) -> Self:
        """For other columns, whose means and scaling are still to be learnt."""
        ordered = tuple(sorted(columns, key=lambda column: not isinstance(column, Measure)))
        width = sum(len(column.features) for column in ordered)
        return replace(self, columns=ordered, means=np.zeros(width), scaling=no_scaling(width))

    def with_quantiles(self, sample: Sample) -> Self:
        found = sample.quantiles(QUANTILES)
        means = self.means[: found.shape[1]]
        return replace(self, quantiles=np.where(np.isnan(found), means, found))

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
        return self.encode(table, sources, weights, *read_numbers(table, wanted, mark, units))

    def encode(
        self,
        table: Table,
        sources: list[str],
        weights: str | None,
        numbers: dict[str, Numbers],
        mark: str,
    ) -> Readout:
        """As `read`, for columns whose `numbers` have been read already."""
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
