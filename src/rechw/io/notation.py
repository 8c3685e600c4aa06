"""Cells as people write them: 1,234.5, 1.234,5, 1 234,5, (12) and n/a."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from rechw.result import Array

UNITS = "[$€£¥₹%]"
OTHER_MARK = {".": ",", ",": "."}
# However it is written, and with a short note at most, as in 10.2 p, 7* or 12 kg.
NUMBER_LIKE = r"^[-+−－(<>~.,\s$€£¥₹%]*\d[\d.,．\s'’]*([eE][+-]?\d+)?\s*[^\d\s]{0,3}\s*$"
_NO_VALUE = (
    r"(?i)^\s*(|[-–—?.]|--|\.\.\.?|…|:( [a-z]{1,3})?|n[/.]?a\.?|[+-]?nan|<na>|null|none|missing"
    r"|unknown|\\N|#(n/a|div/0!|value!|ref!|name\?|num!|null!))\s*$"
)


def is_blank(cells: pl.Series) -> pl.Series:
    """Whether each cell is empty, or says that there is no value."""
    if cells.dtype == pl.String:
        return cells.str.contains(_NO_VALUE).fill_null(True)
    return cells.is_nan().fill_null(True) if cells.dtype.is_float() else cells.is_null()


def plain_numbers(cells: pl.Series, mark: str) -> pl.Series:
    """Text as floats under a decimal mark, with null for anything but digits, sign and exponent."""
    if mark == ",":
        cells = cells.str.replace_many([".", ","], [",", "."])
    return cells.cast(pl.Float64, strict=False)


def parse_numbers(cells: pl.Series, mark: str) -> pl.Series:
    """Also reads stray spaces, grouped digits, and other ways to write digits and signs."""
    values = plain_numbers(cells, mark)
    if not len(rest := (values.is_null() & cells.is_not_null()).arg_true()):
        return values
    text = cells.gather(rest)
    # Compatibility forms would turn 10² into 102, so text with such digits is left alone.
    text = text.zip_with(text.str.contains(r"\p{No}"), text.str.normalize("NFKC"))
    text = text.str.strip_chars().str.replace("−", "-", literal=True)
    # Accountants write -12 as (12) or 12-.
    text = text.str.replace(r"^(?:\((\d.*)\)|(\d.*)-)$", "-${1}${2}")
    group = f"[{OTHER_MARK[mark]} '’]"
    grouped = rf"^[+-]?[1-9]\d{{0,2}}({group}\d\d)*({group}\d{{3}})+([{mark}]\d*)?$"
    text = text.str.replace_all(group, "").zip_with(text.str.contains(grouped), text)
    return values.scatter(rest, plain_numbers(text, mark))


def looks_numeric(cells: Iterable[str]) -> Array:
    """Whether each cell is a number under either decimal mark, with or without a unit."""
    bare = pl.Series(list(cells), dtype=pl.String).str.replace(UNITS, "")
    return np.any([~np.isnan(parse_numbers(bare, mark).to_numpy()) for mark in ".,"], axis=0)
