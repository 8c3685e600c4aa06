"""Numbers as people write them: 1,234.5, 1.234,5, 1 234,5, $12 and n/a."""

import math
from collections.abc import Callable
from typing import TypeVar

import polars as pl

from rechw.errors import InputError

Cells = TypeVar("Cells", pl.Series, pl.Expr)

SAMPLE_ROWS = 1000
SAMPLE_CELLS = 10_000
UNITS = "[$€£¥₹%]"
_NO_VALUE = (
    r"(?i)^\s*(|[-–—?.]|--|n[/.]?a\.?|[+-]?nan|<na>|null|none|missing|unknown|\\N"
    r"|#(n/a|div/0!|value!|ref!|name\?|num!|null!))\s*$"
)
OTHER_MARK = {".": ",", ",": "."}


def sampled(cells: pl.Series) -> pl.Series:
    return cells.gather_every(1 + len(cells) // SAMPLE_ROWS)


def is_blank(cells: pl.Series) -> pl.Series:
    """Whether each cell is empty, or says that there is no value."""
    if cells.dtype == pl.String:
        return cells.str.contains(_NO_VALUE).fill_null(True)
    return cells.is_nan().fill_null(True) if cells.dtype.is_float() else cells.is_null()


def plain_columns(frame: pl.DataFrame, mark: str) -> dict[str, pl.Series]:
    """`to_numbers` for the columns that need no closer look, all in one parallel pass."""
    texts = frame.select(pl.col(pl.String))
    parsed = texts.select(_plain(pl.all(), mark).fill_nan(None))
    return {
        cells.name: values
        for cells, values in zip(texts, parsed, strict=True)
        if values.null_count() == cells.null_count() < len(cells)
    }


def columns_matching(frame: pl.DataFrame, pattern: str) -> list[str]:
    """The text columns in which any cell matches."""
    found = frame.select(pl.col(pl.String).str.contains(pattern).any())
    return [column.name for column in found if column[0]]


def to_numbers(cells: pl.Series, mark: str) -> pl.Series:
    """Floats, with null for every cell that is blank or not a number."""
    if cells.dtype.is_numeric() or cells.dtype in (pl.Boolean, pl.Null):
        values = cells if cells.dtype in (pl.Float32, pl.Float64) else cells.cast(pl.Float64)
        # With thousands of columns, filling each would take far longer than this check.
        return values.fill_nan(None) if math.isnan(values.sum()) else values
    if cells.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return pl.Series(cells.name, [None], pl.Float64).new_from_index(0, len(cells))
    cells = cells.cast(pl.String)
    values = _plain(cells, mark)
    if values.null_count() > cells.null_count():
        rest = (values.is_null() & ~is_blank(cells)).arg_true()
        dressed = cells.gather(rest)
        if _has_one_unit(dressed, is_whole_column=values.count() == 0):
            dressed = dressed.str.replace(UNITS, "")
        values = values.scatter(rest, _dressed(dressed, mark))
    return values.fill_nan(None)


def looks_numeric(cells: pl.Series) -> pl.Series:
    """Whether each text cell is a number under either decimal mark."""
    bare = cells.str.replace(UNITS, "")
    point, comma = (_dressed(bare, mark).is_not_null() for mark in ".,")
    return (point | comma) & ~is_blank(cells)


def _plain(cells: Cells, mark: str) -> Cells:
    if mark == ",":
        cells = cells.str.replace_many([".", ","], [",", "."])
    return cells.cast(pl.Float64, strict=False)


def _dressed(cells: pl.Series, mark: str) -> pl.Series:
    """Also reads stray spaces, grouped digits, and other ways to write digits and signs."""
    # Compatibility forms would turn 10² into 102, so text with such digits is left alone.
    text = pl.lit(cells)
    text = pl.when(text.str.contains(r"\p{No}")).then(text).otherwise(text.str.normalize("NFKC"))
    text = text.str.strip_chars().str.replace("−", "-", literal=True)
    # Accountants write -12 as (12) or 12-.
    text = text.str.replace(r"^(?:\((\d.*)\)|(\d.*)-)$", "-${1}${2}")
    group = f"[{OTHER_MARK[mark]} '’]"
    grouped = rf"^[+-]?[1-9]\d{{0,2}}({group}\d\d)*({group}\d{{3}})+([{mark}]\d*)?$"
    text = pl.when(text.str.contains(grouped)).then(text.str.replace_all(group, "")).otherwise(text)
    return _plain(pl.select(text).to_series(), mark)


def _has_one_unit(cells: pl.Series, is_whole_column: bool) -> bool:
    """Dollars beside euros, or 12% beside 0.5, are not on one scale."""
    units = cells.str.extract(UNITS, 0)
    if units.drop_nulls().n_unique() != 1:
        return False
    return not (units == "%").any() or (is_whole_column and units.null_count() == 0)


def find_decimal_mark(
    frame: pl.DataFrame, separator: str | None, place: Callable[[int, str], str]
) -> str:
    """The mark that the table's own numbers prove. With no proof, 1,234 is refused."""
    texts = frame.select(pl.col(pl.String))
    if not texts.width:
        return "."
    step = 1 + texts.height * texts.width // SAMPLE_CELLS
    if mark := _proven_mark(pl.concat([cells.gather_every(step) for cells in texts])):
        return mark
    # Files that use semicolons do so because their commas are decimal, so there 1.234 is in doubt.
    doubtful = rf"^[^A-Za-z]*\d[{'.,' if separator == ';' else ','}]\d[^A-Za-z]*$"
    columns = [texts[name] for name in columns_matching(texts, doubtful)]
    if columns and (mark := _proven_mark(pl.concat(columns))):
        return mark
    for cells in columns:
        differs = (to_numbers(cells, ".") != to_numbers(cells, ",")).fill_null(False)
        filled = sampled(cells.filter(~is_blank(cells)))
        if differs.any() and 2 * looks_numeric(filled).sum() >= len(filled):
            row = differs.arg_true()[0]
            raise InputError(
                f"{place(row, cells.name)}: {cells[row]!r} could have a decimal mark or a "
                "thousands separator; say which the file uses with --decimal point or "
                "--decimal comma"
            )
    return "."


def _proven_mark(cells: pl.Series) -> str | None:
    marked = cells.filter(cells.str.contains(r"[.,]\d")).str.replace(UNITS, "")
    point, comma = (_dressed(marked, mark).is_not_null() for mark in ".,")
    only_point, only_comma = (point & ~comma).sum(), (comma & ~point).sum()
    if only_point or only_comma:
        return "." if only_point >= only_comma else ","
    return None
