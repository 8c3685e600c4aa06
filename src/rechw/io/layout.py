"""Where a table starts in a text file or a sheet, and whether it has a header."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from rechw.errors import InputError
from rechw.io.notation import is_blank, looks_numeric
from rechw.io.table import Table, listed, quoted
from rechw.result import Array

TOP_ROWS = 200
# A wider table is judged by this many columns at each end.
EDGE_COLUMNS = 50
YEARS = range(1900, 2101)

Rows = Sequence[Sequence[str]]


class Layout(NamedTuple):
    """`first` is the number of rows in the file above the first row of data."""

    header: list[str] | None
    first: int
    width: int
    notices: list[str]

    def table(self, source: str, rows: pl.DataFrame, *notices: str, **details: Any) -> Table:
        """The table in the file's `rows` from `first` on, less the empty ones."""
        empty = np.arange(len(rows))
        for position in range(rows.width):
            cells = rows.to_series(position)
            cells = cells if len(empty) == len(rows) else cells.gather(empty)
            blank = cells.str.strip_chars() == "" if cells.dtype == pl.String else cells.is_null()
            if not len(empty := empty[blank.fill_null(True).to_numpy()]):
                break
        filled, told = np.delete(np.arange(len(rows)), empty), [*notices, *self.notices]
        if len(filled) and len(gaps := empty[(filled[0] < empty) & (empty < filled[-1])]):
            if rows.width == 1 and self.header:  # Here an empty row is a blank cell.
                filled = np.arange(filled[0], filled[-1] + 1)
            else:
                told.append(f"Passed over empty rows: {listed(gaps + self.first + 1)}.")
        rows = rows if len(filled) == len(rows) else rows[filled]
        return Table(source, rows, self.header, filled + self.first + 1, notices=told, **details)


def usual_width(rows: Rows) -> tuple[int, int]:
    """The most common number of cells in a row, and how many rows have it."""
    filled = [row for row in rows if any(map(str.strip, row))]
    widths = Counter(map(len, [row for row in filled if not _is_remark(row)] or filled))
    return max(widths.items(), key=lambda item: item[::-1], default=(0, 0))


def edges(row: Sequence[str]) -> Sequence[str]:
    return row if len(row) <= 2 * EDGE_COLUMNS else [*row[:EDGE_COLUMNS], *row[-EDGE_COLUMNS:]]


def find_layout(rows: Rows, source: str, header: bool | None, skip_rows: int | None) -> Layout:
    """Judge from the top `rows`, which begin after `skip_rows`."""
    offset = skip_rows or 0
    used = [index for index, row in enumerate(rows) if any(map(str.strip, row))]
    width, _ = usual_width(rows)
    if not width:
        raise InputError(f"{source} has no rows of data")
    grid = _Grid(rows, width)
    top = used[0] if skip_rows is not None else grid.table_top(used)
    above = [index for index in used if index < top and not _is_remark(rows[index])]
    if header is None:
        header = grid.is_header(top)
    if header is None:
        raise InputError(
            f"{source}, row {offset + top + 1}: cannot tell whether {_shown(rows[top])} is a "
            "header or data; say which with header=True or header=False"
        )
    for index in [] if header else above:
        # Directly above bare numbers, a line may be a damaged header or row and not a title.
        if index == top - 1 or grid.is_number[index, 0]:
            raise InputError(
                f"{source}, row {index + 1}: {_shown(rows[index])} does not fit the {width} "
                f"columns below it; pass over it with skip_rows={top}, or check separator=... "
                "and decimal=..."
            )
    notices = [f"Passed over row {i + 1}, above the table: {_shown(rows[i])}" for i in above]
    if not header:
        return Layout(None, offset + top, width, notices)
    names = [*rows[top], *[""] * (width - len(rows[top]))]
    return Layout(names, offset + top + 1, len(names), notices)


class _Grid:
    """Which of the top cells are numbers, text or blank."""

    def __init__(self, rows: Rows, width: int) -> None:
        self.rows, self.width = rows, width
        self.cells = np.array([edges([*row, *[""] * width][:width]) for row in rows], object)
        cells, shape = pl.Series(self.cells.ravel().tolist()), self.cells.shape
        self.is_number = looks_numeric(cells).reshape(shape)
        self.is_text = ~is_blank(cells).to_numpy().reshape(shape) & ~self.is_number
        self.is_filled = (cells.str.strip_chars() != "").to_numpy().reshape(shape)
        # Judged from the rows at or below the first number, since titles and names are text.
        below = np.maximum.accumulate(self.is_number)
        self.numeric: Array = self.is_number.sum(axis=0) > (self.is_text & below).sum(axis=0)
        self.numeric &= self.is_number[1:].any(axis=0) | (len(rows) == 1)
        # For each row, what it has in the columns where numbers belong.
        self.has_number = np.asarray(self.is_number[:, self.numeric].any(axis=1))
        self.has_text = np.asarray(self.is_text[:, self.numeric].any(axis=1))

    def table_top(self, used: list[int]) -> int:
        """The header if there is one, or else the first row of data."""
        fitting = [index for index in used if self._fits(index)]
        n_filled = self.is_filled.sum(axis=1)
        typical = np.median(n_filled[fitting]) if fitting else 0
        full = [index for index in fitting if n_filled[index] > typical / 2]
        numbered = [i for i in full if self.has_number[i]]
        if not numbered:
            return (full or used)[0]
        data = next((i for i in numbered if not self.has_text[i]), numbered[0])
        titles = [i for i in full if i < data and self.has_text[i]]
        if not titles:  # Rows with blank cells may come first, but not rows with only text.
            return next(i for i in fitting if self.has_number[i] or not self.is_text[i].any())
        titles = [i for i in titles if not self.has_number[i]] or titles
        titles = [i for i in titles if len(self.rows[i]) <= self.width] or titles
        # Of equally full rows, the first of the last run: a row of units follows its header.
        fullest = [index for index in titles if n_filled[index] == n_filled[titles].max()]
        return max(index for index in fullest if index - 1 not in fullest)

    def _fits(self, index: int) -> bool:
        """Its cells line up with the table's, or it could name columns that short rows omit."""
        row = self.rows[index]
        if len(row) > self.width:
            return not _is_remark(row) and not self.is_number[index].any() and self.width > 1
        shortest = self.width if self.is_filled[:, -1].any() else self.width - 1
        is_comment = _is_remark(row) and not self.is_filled[index, 1:].any()
        return len(row) >= shortest and not is_comment

    def is_header(self, index: int) -> bool | None:
        """None if it could be either."""
        if not self.numeric.any():
            return not self.is_number[index].any()
        numbers, has_number = self._plain_numbers(index), self.has_number[index]
        if self.has_text[index]:
            return True if not has_number or (numbers and min(numbers) in YEARS) else None
        if not has_number:  # Na could be sodium, or no value.
            return None if self.is_filled[index].any() else False
        # Numbers may name columns if they follow a pattern that the rows below them do not.
        has_label = bool(self.is_text[index].any())
        below = [self._plain_numbers(row) for row in range(len(self.rows))[index + 1 : index + 3]]
        if not below or not _may_be_names(numbers, has_label):
            return False
        if _are_years(numbers) and not any(map(_are_years, below)):
            return True
        are_small = numbers == [0, 1] and all(row and set(row) <= set(range(100)) for row in below)
        return False if are_small or all(_may_be_names(row, has_label) for row in below) else None

    def _plain_numbers(self, index: int) -> list[float]:
        """The row's first numbers, if all of them are short and have no sign."""
        written = self.cells[index, self.is_number[index] & self.numeric][:20]
        cells = [cell.strip().replace(",", ".") for cell in written]
        is_plain = all(re.fullmatch(r"[0-9]{1,7}(\.[0-9]{1,3})?", cell) for cell in cells)
        return list(map(float, cells)) if is_plain else []


def _steps(numbers: list[float]) -> set[float]:
    return {round(b - a, 3) for a, b in pairwise(numbers)}


def _are_years(numbers: list[float]) -> bool:
    """Years in order, of which two are consecutive or the steps are equal."""
    steps = _steps(numbers)
    is_ordered = len(set(np.sign(list(steps)))) == 1 and 0 not in steps
    is_regular = bool(steps & {1, -1}) or (len(steps) == 1 and len(numbers) > 2)
    return is_ordered and is_regular and all(number in YEARS for number in numbers)


def _may_be_names(numbers: list[float], has_label: bool) -> bool:
    """Positions, years, or equal steps such as wavelengths. Beside a label, fewer suffice."""
    steps = _steps(numbers)
    if steps == {1} and (numbers[0] == 0 or numbers[0] in YEARS):
        return True
    if all(number in YEARS for number in numbers):
        return len(numbers) >= (1 if has_label else 3)
    return len(steps) == 1 and steps != {0} and len(numbers) >= (3 if has_label else 5)


def _is_remark(row: Sequence[str]) -> bool:
    return bool(row) and re.match(r"[#%]([#%\s]|$)", row[0]) is not None


def _shown(row: Sequence[str]) -> str:
    return quoted(" ".join(cell.strip() for cell in row if cell.strip()), 60)
