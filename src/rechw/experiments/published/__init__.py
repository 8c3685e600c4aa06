"""The figures that the two papers report, with their misprints corrected."""

from collections.abc import Iterable, Sequence
from importlib.resources import files
from typing import Any

import polars as pl

from rechw.validation import as_choice


def rows(name: str) -> list[dict[str, Any]]:
    """The rows of one file in this folder, without their empty cells."""
    table = pl.read_csv(files(__name__).joinpath(f"{name}.csv").read_bytes())
    return [
        {column: value for column, value in row.items() if value is not None}
        for row in table.iter_rows(named=True)
    ]


def chosen_tables(asked: Iterable[str | int] | str | int | None, known: Sequence[str]) -> list[str]:
    """The tables asked for, in the paper's order. None means all."""
    asked = [asked] if isinstance(asked, str | int) else asked or known
    names = {as_choice(str(name).upper(), "table", known) for name in asked}
    return [name for name in known if name in names]
