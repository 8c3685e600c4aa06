"""Finds the rows of a table that are not data: headings, totals, averages and the like.

A row is left out only if its label and its numbers agree, since Total and Max are names too. Sums
with no label are an error. Only a fit looks for these rows.
"""

from collections.abc import Callable

import numpy as np
import polars as pl

from rechw.errors import InputError
from rechw.io.layout import YEARS, edges
from rechw.io.notation import NUMBER_LIKE, is_blank
from rechw.io.table import Table
from rechw.result import Array
from rechw.tables.encoder import Readout

TOTALS = ("auto", "drop", "keep")

_TOTAL = r"(?i)\b((sub)?total[es]?|totaal|suma?|somme|gesamt|(zwischen|gesamt)?(summe|ergebnis))\b"
_STATISTICS: dict[str, Callable[..., Array]] = {
    "average|avg|mean|mittelwert|durchschnitt|moyenne": np.ma.mean,
    "count": np.ma.count,
    "median": np.ma.median,
    "min|minimum": np.ma.min,
    "max|maximum": np.ma.max,
    r"sd|std|(std|st|standard)\W*dev(iation)?": lambda X, axis: np.ma.std(X, axis, ddof=1),
}
# Summaries are written rounded. With no label to go by, a sum must be closer.
_TOLERANCE, _EXACT = 0.01, 1e-4
# With fewer cells than this, one row is too easily the sum of the others by chance.
_TELLING_CELLS = 20
_MOST_HEADINGS, _LAST_ROWS, _END_ROWS = 4, 20, 1000
# Sums with no label are looked for in this many columns, over runs of up to this many rows.
_SUM_COLUMNS, _LONGEST_RUN = 8, 2**14


def count_headings(table: Table) -> int:
    """The first rows that have text and no number at all, such as units or survey questions."""
    if table.header is None or table.is_matrix:
        return 0
    top = table.frame.head(_MOST_HEADINGS + 1)[list(edges(table.names))].rows()
    return int(np.argmax([pl.Series(map(str, row)).str.contains(NUMBER_LIKE).any() for row in top]))


def find_extra_rows(readout: Readout, totals: str) -> dict[str, Array]:
    """The rows of each kind. `totals` is one of `TOTALS`."""
    table, X = readout.table, readout.X
    names = readout.sources[: len(readout.sources) - len(readout.indicators)]
    if table.header is None or table.is_matrix or len(table) < 3 or not names:
        return {}
    found = {"headings": _headings(table, names, X)}
    if totals == "keep":
        return found
    # A label may stand in a feature too, as Total does below a column of years or dates.
    wordless = {name for name in names if not len(readout.numbers[name].word_rows)}
    others = (table.column(name) for name in table.names if name not in wordless)
    texts = pl.DataFrame([cells for cells in others if cells.dtype == pl.String])
    # A long table with no total near either end has none, which saves reading all its text.
    ends = pl.concat([texts.head(_END_ROWS), texts.tail(_END_ROWS)])
    labelled = _rows_labelled(texts if len(_rows_labelled(ends, _TOTAL)) else ends, _TOTAL)
    with np.errstate(all="ignore"):
        found["statistics"] = _statistics(texts, X, labelled)
        found["totals"], doubtful = _totals(X, labelled, found["statistics"])
        # Column by column in memory, since NumPy is slow to reduce short rows.
        narrow = np.array(X[:, :: -(-X.shape[1] // _SUM_COLUMNS)], order="F")
        np.copyto(narrow, 0, where=~np.isfinite(narrow))
        narrow[np.concatenate(list(found.values()))] = 0
        rest = np.flatnonzero(narrow.any(axis=1))
        unlabelled = _unlabelled_sums(narrow if len(rest) == len(X) else narrow[rest])
    sums = np.union1d(rest[unlabelled], doubtful)
    if len(sums) and totals == "auto":
        raise InputError(
            f"{table.source} may have totals: {table.listed_rows(sums)} with the sum of other "
            'rows. Leave them out with totals="drop", or cluster them with totals="keep"'
        )
    return {**found, "totals": np.union1d(found["totals"], sums)}


def _headings(table: Table, names: list[str], X: Array) -> Array:
    top, used = table.frame.head(count_headings(table)), set(names)
    texts = top[names].select(pl.col(pl.String)) if len(top) else pl.DataFrame()
    words = {word for cells in texts for word in cells.filter(~is_blank(cells))}
    # One word throughout, such as DNF beside a name, is a row without values.
    labels = [is_blank(cells).all() for cells in top if cells.name not in used] if words else []
    if len(words) > 1 or (labels and all(labels)):
        return np.arange(len(top))
    # A heading that spans several years names only the first of their columns.
    is_spanning = any(not (table.header or table.names)[table.positions[n]].strip() for n in names)
    is_year = np.isin(X[:2], YEARS)
    return np.arange(int(is_spanning and is_year[0].all() and not is_year[1].all()))


def _totals(X: Array, labelled: Array, statistics: Array) -> tuple[Array, Array]:
    """Those of the `labelled` rows that sum others, and those that do so in too few columns."""
    if not len(labelled):
        return labelled, labelled
    values, data = X[labelled], np.where(np.isfinite(X), X, 0)
    data[labelled] = data[statistics] = 0
    # The sums of the runs of rows before, between and after the labelled ones.
    runs = np.add.reduceat(data, np.r_[0, labelled], dtype=float)
    is_total = _agree(values, runs[:-1]) | _agree(values, runs[1:])
    # A total of subtotals stands directly below the last of them.
    is_first = np.diff(labelled, prepend=-2) > 1
    is_total |= is_total[is_first][np.cumsum(is_first) - 1]
    if is_total.sum() <= max(1, len(labelled) / 2):  # Flukes, in free text that has the word.
        is_total[:] = False
    filled = np.flatnonzero(data.any(axis=1))
    is_outer = (labelled < filled.min(initial=len(X))) | (labelled > filled.max(initial=0))
    is_total |= is_outer & _agree(values, runs.sum(axis=0))
    # The other columns may hold averages, or the match may be chance.
    is_partly = is_outer & _close(values, runs.sum(axis=0), _EXACT).any(axis=1)
    return labelled[is_total], labelled[is_partly & ~is_total]


def _unlabelled_sums(X: Array) -> Array:
    """A grand total at either end, and subtotals below or above every run of rows."""
    rows, whole = np.arange(len(X)), X.sum(axis=0, dtype=float)
    for end in (-1, 0) if len(X) > 3 else ():
        # Beside subtotals, a grand total is half of what the other rows add up to.
        is_sum, is_half = _agree(X[[end, end]], (whole - X[end]) / [[1], [2]], _EXACT, True)
        subtotals = _subtotals(X, np.delete(rows, end)) if is_half else []
        if subtotals or (is_sum and X.size > _TELLING_CELLS):
            return np.sort([rows[end], *subtotals])
    return np.sort(np.array(_subtotals(X, rows), int))


def _subtotals(X: Array, rows: Array) -> list[int]:
    """The sums that split `rows` into runs with none left over, read downwards or upwards."""
    for order in (rows, rows[::-1]):
        found, start, height = [], 0, 64
        while start < len(order):
            block = X[order[start : start + height]]
            is_sum = _agree(block[1:], block.cumsum(axis=0, dtype=float)[:-1], _EXACT, True)
            if is_sum.any():
                start, height = start + int(is_sum.argmax()) + 2, 64
                found.append(order[start - 1])
            elif start + height < len(order) and height < _LONGEST_RUN:
                height *= 4
            else:
                break
        # Rows in equal pairs are duplicates, not runs of one.
        if start == len(order) and 1 < len(found) <= 0.4 * len(order):
            return found
    return []


def _statistics(texts: pl.DataFrame, X: Array, totals: Array) -> Array:
    """The rows at the end such as Mean, SD and Count, from the first that fits those above."""
    start = max(2, len(X) - _LAST_ROWS)
    labelled = start + _rows_labelled(texts[start:], rf"(?i)^\W*({'|'.join(_STATISTICS)})\W*$")
    end = len(X)
    while end > start and (end - 1 in labelled or end - 1 in totals or np.isnan(X[end - 1]).all()):
        end -= 1
    labelled = labelled[labelled >= end]
    for row in labelled.tolist():
        data = np.ma.masked_invalid(np.delete(X[:row], totals[totals < row], axis=0))
        recent = texts[max(0, row - _END_ROWS) : row + 1]
        for words, statistic in _STATISTICS.items():
            # A word that rows above have too, such as a rating of Average, is data.
            found = _rows_labelled(recent, rf"(?i)^\W*({words})\W*$")
            if found.tolist() == [len(recent) - 1] and len(data) > 1:
                expected = np.ma.filled(statistic(data, axis=0), np.nan)
                if _agree(X[[row]], expected)[0]:
                    return labelled[labelled >= row]
    return labelled[:0]


def _rows_labelled(texts: pl.DataFrame, pattern: str) -> Array:
    if not texts.width:
        return np.arange(0)
    matches = texts.select(pl.any_horizontal(pl.all().str.contains(pattern))).to_series()
    return matches.arg_true().to_numpy().astype(int)


def _close(values: Array, expected: Array, tolerance: float) -> Array:
    return np.abs(values - expected) < tolerance * np.abs(values)


def _agree(
    values: Array, expected: Array, tolerance: float = _TOLERANCE, strictly: bool = False
) -> Array:
    """For each row, whether half of its numbers are as expected, or `strictly` more than half."""
    n_close = _close(values, expected, tolerance).sum(axis=1)
    return 2 * n_close >= np.maximum((np.abs(values) > 0).sum(axis=1) + strictly, 1)
