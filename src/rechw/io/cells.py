"""Cells as people write them: 1,234.5, 1.234,5, 1 234,5, (12) and n/a."""

import polars as pl

UNITS = "[$€£¥₹%]"
OTHER_MARK = {".": ",", ",": "."}
_NO_VALUE = (
    r"(?i)^\s*(|[-–—?.]|--|\.\.\.?|…|:( [a-z]{1,3})?|n[/.]?a\.?|[+-]?nan|<na>|null|none|missing"
    r"|unknown|\\N|#(n/a|div/0!|value!|ref!|name\?|num!|null!))\s*$"
)


def is_blank(cells: pl.Series) -> pl.Series:
    """Whether each cell is empty, or says that there is no value."""
    if cells.dtype == pl.String:
        return cells.str.contains(_NO_VALUE).fill_null(True)
    return cells.is_nan().fill_null(True) if cells.dtype.is_float() else cells.is_null()


def parse_numbers(cells: pl.Series, mark: str) -> pl.Series:
    """Text as floats under a decimal mark, with null for what is not a number."""
    values = _plain(cells, mark)
    if values.null_count() > cells.null_count():
        rest = values.is_null().arg_true()
        if len(rest := rest.filter(cells.gather(rest).str.contains(r"\d"))):
            values = values.scatter(rest, _formatted(cells.gather(rest), mark))
    return values


def looks_numeric(cells: pl.Series) -> pl.Series:
    """Whether each text cell is a number under either decimal mark, with or without a unit."""
    found = _plain(cells, ".").is_not_nan().fill_null(False)
    if len(rest := (~found & cells.str.contains(r"\d")).arg_true()):
        bare = cells.gather(rest).str.replace(UNITS, "")
        point, comma = (parse_numbers(bare, mark).is_not_null() for mark in ".,")
        found = found.scatter(rest, point | comma)
    return found


def _plain(cells: pl.Series, mark: str) -> pl.Series:
    if mark == ",":
        cells = cells.str.replace_many([".", ","], [",", "."])
    return cells.cast(pl.Float64, strict=False)


def _formatted(cells: pl.Series, mark: str) -> pl.Series:
    """Also reads stray spaces, grouped digits, and other ways to write digits and signs."""
    # Compatibility forms would turn 10² into 102, so text with such digits is left alone.
    text = cells.zip_with(cells.str.contains(r"\p{No}"), cells.str.normalize("NFKC"))
    text = text.str.strip_chars().str.replace("−", "-", literal=True)
    # Accountants write -12 as (12) or 12-.
    text = text.str.replace(r"^(?:\((\d.*)\)|(\d.*)-)$", "-${1}${2}")
    group = f"[{OTHER_MARK[mark]} '’]"
    grouped = rf"^[+-]?[1-9]\d{{0,2}}({group}\d\d)*({group}\d{{3}})+([{mark}]\d*)?$"
    return _plain(text.str.replace_all(group, "").zip_with(text.str.contains(grouped), text), mark)
