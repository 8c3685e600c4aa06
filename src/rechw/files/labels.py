"""One label for each row, from a column or from a file of their own."""

import polars as pl

from rechw.errors import InputError
from rechw.files.atomic import Location
from rechw.files.numbers import is_blank
from rechw.files.reading import format_of, read_table
from rechw.result import Array


def read_labels(source: Location, n_rows: int) -> Array:
    """One label for each row: a file's only column, its `cluster` column, or its y array."""
    table = read_table(source, header=None if format_of(source) != ".txt" else False)
    if len(table.names) == 1 and table.header is not None and len(table) == n_rows - 1:
        table = read_table(source, header=False)  # Its first label looked like a name.
    names = list(filter(None, map(table.named, ("cluster", "label", "class", "y"))))
    if len(table.names) > 1 and not names:
        raise InputError(
            f"{table.source} has {len(table.names)} columns; labels need one, or one called cluster"
        )
    cells = table.column((names or table.names)[0])
    if len(cells) == n_rows + 1 and cells.dtype == pl.String and (cells == cells[0]).sum() == 1:
        cells = cells[1:] if table.header is None and cells[0].isidentifier() else cells
    if len(cells) != n_rows:
        raise InputError(f"{table.source} has {len(cells):,} labels, but there are {n_rows:,} rows")
    return as_labels(cells)


def as_labels(cells: pl.Series) -> Array:
    """Integers where all the cells are such, and otherwise text, in which a blank is ""."""
    if cells.dtype.is_nested() or cells.dtype == pl.Object:
        raise InputError(f"column {cells.name!r} holds {cells.dtype} values, not labels")
    text = cells.cast(pl.String).str.strip_chars()
    whole = text.str.strip_suffix(".0").cast(pl.Int64, strict=False)
    if not whole.has_nulls():
        return whole.to_numpy()
    is_empty = is_blank(cells) & ~text.str.contains(r"\pL")  # "none" may well name a class.
    return text.scatter(is_empty.arg_true(), "").fill_null("").to_numpy()
