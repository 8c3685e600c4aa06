"""Finds the rows of a file that are not data: units, totals, averages and the like.

A label alone proves nothing, since Total and Max are names too. The numbers must bear it out.
"""

from collections.abc import Callable

import numpy as np
import polars as pl

from rechw.files.layout import YEARS
from rechw.files.numbers import SAMPLE_ROWS, is_blank
from rechw.files.table import Table
from rechw.result import Array

_TOTAL = r"(?i)\b((sub)?total[es]?|totaal|suma?|somme|gesamt|(zwischen|gesamt)?(summe|ergebnis))\b"
_BARE_TOTAL = r"(?i)^\W*(grand )?(totals?|sum|summe|gesamt)\W*$"
_STATISTICS: dict[str, Callable[..., Array]] = {
    "average|avg|mean|mittelwert|durchschnitt|moyenne": np.ma.mean,
    "count": np.ma.count,
    "median": np.ma.median,
    "min|minimum": np.ma.min,
    "max|maximum": np.ma.max,
    r"sd|std|(std|st|standard)\W*dev(iation)?": lambda X, axis: np.ma.std(X, axis, ddof=1),
}
_STATISTIC = rf"(?i)^\W*({'|'.join(_STATISTICS)})\W*$"
# Summaries are written rounded.
_TOLERANCE = 0.01
# With fewer cells than this, a last row is too easily the sum of the others by chance.
_TELLING_CELLS = 20
_LAST_ROWS = 20


def find_extra_rows(table: Table, names: list[str], X: Array) -> dict[str, Array]:
    """The rows of each kind. X has the features `names`, with NaN for cells without a number."""
    if table.row_numbers is None or table.header is None or len(table) < 3:
        return {}
    texts = table.frame.select(pl.col(pl.String)).drop(table.plain_numbers)
    # A long table with no total near either end has none, which saves reading all its text.
    ends = pl.concat([texts.head(SAMPLE_ROWS), texts.tail(SAMPLE_ROWS)])
    labelled = _rows_labelled(texts if len(_rows_labelled(ends, _TOTAL)) else ends, _TOTAL)
    with np.errstate(all="ignore"):
        statistics = _statistics(texts, X, labelled)
        totals = _totals(texts, X, labelled, statistics)
        if not len(totals) and X.size > _TELLING_CELLS and _is_sum_of_rest(X[-1], X[:-1]):
            totals = np.array([len(X) - 1])
    found = {"headings": _headings(table, names, X), "totals": totals, "statistics": statistics}
    return {kind: rows for kind, rows in found.items() if len(rows)}


def _headings(table: Table, names: list[str], X: Array) -> Array:
    """The first row, if it carries on the header with units or years."""
    if len(names) < 2:
        return np.arange(0)
    if np.isnan(X[0]).all():
        cells = pl.concat([table.column(name)[:1].cast(pl.String) for name in names])
        return np.arange(0 if is_blank(cells).all() else 1)
    # A heading that spans several years names only the first of their columns.
    is_spanning = any(not (table.header or table.names)[table.positions[n]].strip() for n in names)
    is_year = np.isin(X[:2], YEARS)
    return np.arange(int(is_spanning and is_year[0].all() and not is_year[1].all()))


def _totals(texts: pl.DataFrame, X: Array, labelled: Array, statistics: Array) -> Array:
    """Those of the `labelled` rows that sum others."""
    if not len(labelled):
        return labelled
    values, data = X[labelled], np.where(np.isfinite(X), X, 0)
    data[labelled] = data[statistics] = 0
    # The sums of the runs of rows before, between and after the labelled ones.
    runs = np.add.reduceat(data, np.r_[0, labelled], dtype=float)
    above, below = (_mostly(_close(values, sums), values) for sums in (runs[:-1], runs[1:]))
    is_total = above | below
    # A total of subtotals stands directly below the last of them.
    is_first = np.diff(labelled, prepend=-2) > 1
    is_total |= is_total[is_first][np.cumsum(is_first) - 1]
    if is_total.sum() <= max(1, len(labelled) / 2):  # Flukes, in free text that has the word.
        is_total[:] = False
    ends = np.isin(labelled, _outer_rows(X, statistics))
    is_total |= ends & _close(values, runs.sum(axis=0)).any(axis=1)
    # A list that was cut short or edited may keep its old total.
    is_bare = np.isin(labelled, _rows_labelled(texts, _BARE_TOTAL))
    is_total |= ends & is_bare & _mostly(values > 2 * data.max(axis=0), values)
    return labelled[is_total]


def _is_sum_of_rest(last: Array, rest: Array) -> bool:
    """In most features, since a column of rates has its average there."""
    is_sum = last > np.fmax.reduce(rest[:100])  # This settles nearly every table.
    for column in np.flatnonzero(is_sum):
        is_sum[column] = np.isclose(np.nansum(rest[:, column]), last[column], rtol=1e-4, atol=0)
    return 2 * is_sum.sum() > len(last)


def _outer_rows(X: Array, statistics: Array) -> Array:
    """The first and last rows with a number, statistics aside."""
    rows = np.setdiff1d(np.flatnonzero(np.isfinite(X).any(axis=1)), statistics, assume_unique=True)
    return np.r_[rows[:1], rows[-1:]]


def _statistics(texts: pl.DataFrame, X: Array, totals: Array) -> Array:
    """The rows at the end such as Mean, SD and Count, from the first that fits those above."""
    start = max(2, len(X) - _LAST_ROWS)
    labelled = start + _rows_labelled(texts[start:], _STATISTIC)
    end = len(X)
    while end > start and (end - 1 in labelled or end - 1 in totals or np.isnan(X[end - 1]).all()):
        end -= 1
    labelled = labelled[labelled >= end]
    for row in labelled.tolist():
        data = np.ma.masked_invalid(np.delete(X[:row], totals[totals < row], axis=0))
        recent = texts[max(0, row - SAMPLE_ROWS) : row + 1]
        for words, statistic in _STATISTICS.items():
            # A word that rows above have too, such as a rating of Average, is data.
            found = _rows_labelled(recent, rf"(?i)^\W*({words})\W*$")
            if found.tolist() == [len(recent) - 1] and len(data) > 1:
                expected = np.ma.filled(statistic(data, axis=0), np.nan)
                if _mostly(_close(X[[row]], expected), X[[row]])[0]:
                    return labelled[labelled >= row]
    return labelled[:0]


def _rows_labelled(texts: pl.DataFrame, pattern: str) -> Array:
    if not texts.width:
        return np.arange(0)
    matches = texts.select(pl.any_horizontal(pl.all().str.contains(pattern))).to_series()
    return matches.arg_true().to_numpy().astype(int)


def _close(values: Array, expected: Array) -> Array:
    return np.abs(values - expected) < _TOLERANCE * np.abs(values)


def _mostly(holds: Array, values: Array) -> Array:
    """For each row, whether it holds for half of its numbers. Zeros say nothing."""
    return 2 * holds.sum(axis=1) >= np.maximum((np.abs(values) > 0).sum(axis=1), 1)
