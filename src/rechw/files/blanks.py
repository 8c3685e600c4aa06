"""Cells without a number: an error, a row left out, or the column's mean."""

from dataclasses import dataclass, replace
from typing import NoReturn, Self

import numpy as np
import polars as pl

from rechw.errors import InputError
from rechw.files.numbers import is_blank
from rechw.files.roles import measure
from rechw.files.table import Table, counted
from rechw.result import Array
from rechw.workers import row_blocks

MISSING = ("error", "drop", "mean")


@dataclass(frozen=True, eq=False)
class Gaps:
    """The `rows` of a table that lack a number, and (rows, names) which of their cells do."""

    table: Table
    names: list[str]
    rows: Array
    is_gap: Array

    @classmethod
    def find(cls, table: Table, names: list[str], X: Array, kept: Array) -> Self:
        is_whole = np.ones(len(X), bool)
        for block in row_blocks(len(X), 2**18 // X.shape[1]):
            if not (is_finite := np.isfinite(X[block])).all():
                is_whole[block] = is_finite.all(axis=1)
        rows = np.flatnonzero(kept & ~is_whole)
        return cls(table, names, rows, ~np.isfinite(X[rows]))

    @property
    def count(self) -> str:
        return counted(int(self.is_gap.sum()), "cell")

    @property
    def first(self) -> str:
        return _describe(self.table, self.rows[0], self.names[np.argmax(self.is_gap[0])])

    def refuse(self) -> NoReturn:
        raise InputError(
            f"{self.first}; in all, {self.count} without a number. Leave such rows out with "
            "--missing drop, or fill the cells in with --missing mean"
        )

    def drop(self, kept: Array, notices: list[str]) -> None:
        kept[self.rows] = False
        notices.append(f"Left out {self.table.listed_rows(self.rows)}. First: {self.first}.")

    def filled(self, X: Array, means: Array, notices: list[str]) -> Array:
        """A copy of X with (D,) `means` in the gaps."""
        X = np.array(X)
        X[self.rows] = np.where(self.is_gap, means, X[self.rows])
        notices.append(f"Filled in {self.count} with the column's mean. First: {self.first}.")
        return X

    def fillable(self, kept: Array, notices: list[str]) -> Self:
        """The gaps that a mean can stand in for. Rows with no number at all are left out."""
        for column in [] if self.table.is_matrix else np.flatnonzero(self.is_gap.any(axis=0)):
            _refuse_text(self.table, self.names[column])
        is_void = are_void(self.is_gap)
        if len(void := self.rows[is_void]):
            kept[void] = False
            notices.append(f"Left out {self.table.listed_rows(void)}, with no number at all.")
        return replace(self, rows=self.rows[~is_void], is_gap=self.is_gap[~is_void])


def are_void(is_gap: Array) -> Array:
    """Rows with none of several features, such as a line of units. Means would invent a point."""
    return np.logical_and(is_gap.all(axis=1), is_gap.shape[1] > 1)


def _refuse_text(table: Table, name: str) -> None:
    """Means in place of a column such as "12 kg" would hide that it was never read."""
    if isinstance(held := measure(table, name), str) and "text" in held:
        raise InputError(
            f"{table.source}, column {name!r} holds {held}; --missing mean fills in blanks, "
            "not a column of text"
        )


def column_means(X: Array, kept: Array, weights: Array | None, names: list[str]) -> Array:
    means = np.empty(len(names))
    for d, name in enumerate(names):
        known = np.isfinite(X[:, d]) & kept & (True if weights is None else weights > 0)
        if not known.any():
            raise InputError(f"column {name!r} has no numbers to take the mean of")
        values = X[known, d].astype(np.float64)
        shares = None if weights is None else weights[known]
        # A power of two changes no digit, and keeps the sum from overflowing.
        _, exponent = np.frexp(np.abs(values).max())
        means[d] = np.ldexp(np.average(np.ldexp(values, -exponent), weights=shares), exponent)
    return means


def read_weights(table: Table, name: str, kept: Array, missing: str, notices: list[str]) -> Array:
    """A weight for every row of the table. A mean would be no one's weight, so blanks drop."""
    values = table.numbers(name).cast(pl.Float64).to_numpy()
    if len(negative := np.flatnonzero((values < 0) & kept)):
        raise InputError(f"{table.place(negative[0], name)}: a weight cannot be negative")
    if len(blank := np.flatnonzero(~np.isfinite(values) & kept)):
        if missing != "drop":
            raise InputError(
                f"{_describe(table, blank[0], name)}; --missing drop leaves out rows with no weight"
            )
        kept[blank] = False
        notices.append(f"Left out {table.listed_rows(blank)} with no weight.")
    return values


def _describe(table: Table, row: int, name: str) -> str:
    cell = table.column(name).slice(row, 1)
    text = "" if cell[0] is None else str(cell[0]).strip()[:40]
    if is_blank(cell)[0]:
        return f"{table.place(row, name)} is blank" + (f" ({text})" if text else "")
    return f"{table.place(row, name)} holds {text!r}, which is not a finite number"
