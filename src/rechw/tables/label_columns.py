"""One label for each row, from a column or from a file of their own."""

from pathlib import Path

import polars as pl

from rechw.errors import InputError
from rechw.io.atomic import Location
from rechw.io.notation import is_blank
from rechw.io.reading import read_table
from rechw.io.table import Table
from rechw.result import Array
from rechw.tables.names import Lookup


def find_labels(table: Table, wanted: str, option: str) -> tuple[str | None, Array]:
    """The column that `wanted` names, or None for a file, and the label of each row."""
    lookup = Lookup(table)
    if not lookup.named(wanted) and Path(wanted).is_file():
        return None, read_labels(wanted, len(table))
    try:
        name = lookup.one(wanted)
    except InputError as error:
        raise InputError(
            f"{wanted!r} is neither a file nor a column, which {option}=... takes; {error}"
        ) from None
    return name, labels_in_column(table.column(name))


def read_labels(source: Location, n_rows: int) -> Array:
    """One label for each row: a file's only column, its `cluster` column, or its y array."""
    table = read_table(source, header=False if Path(source).suffix.lower() == ".txt" else None)
    if len(table.names) == 1 and table.header is not None and len(table) == n_rows - 1:
        table = read_table(source, header=False)  # Its first label looked like a name.
    names = list(filter(None, map(Lookup(table).named, ("cluster", "label", "class", "y"))))
    if len(table.names) > 1 and not names:
        raise InputError(
            f"{table.source} has {len(table.names)} columns; labels need one, or one called cluster"
        )
    cells = table.column((names or table.names)[0])
    if len(cells) == n_rows + 1 and cells.dtype == pl.String and (cells == cells[0]).sum() == 1:
        cells = cells[1:] if table.header is None and cells[0].isidentifier() else cells
    if len(cells) != n_rows:
        raise InputError(f"{table.source} has {len(cells):,} labels, but there are {n_rows:,} rows")
    return labels_in_column(cells)


def labels_in_column(cells: pl.Series) -> Array:
    """Integers where all the cells are such, and otherwise text, in which a blank is ""."""
    if cells.dtype.is_nested() or cells.dtype == pl.Object:
        raise InputError(f"column {cells.name!r} holds {cells.dtype} values, not labels")
    text = cells.cast(pl.String).str.strip_chars()
    whole = text.str.strip_suffix(".0").cast(pl.Int64, strict=False)
    if not whole.has_nulls():
        return whole.to_numpy()
    is_empty = is_blank(cells) & ~text.str.contains(r"\pL")  # "none" may well name a class.
    return text.scatter(is_empty.arg_true(), "").fill_null("").to_numpy()
