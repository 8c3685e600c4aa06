"""Columns of categories, which give one indicator for each level."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl

from rechw.io.notation import is_blank
from rechw.profiles import Feature
from rechw.result import Array


@dataclass(frozen=True, slots=True)
class CategoryColumn:
    """`levels` fall in frequency, and "" is the blank. `has_others` if rare ones were left out."""

    kind: ClassVar[str] = "category"
    name: str
    levels: tuple[str, ...]
    has_others: bool = False

    def __post_init__(self) -> None:
        distinct = {level for level in self.levels if isinstance(level, str)}
        if not 0 < len(distinct) == len(self.levels):
            raise ValueError(f"the levels of column {self.name!r} are not distinct texts")

    @classmethod
    def fit(cls, cells: pl.Series, most_levels: int | None) -> Self:
        levels = level_counts(cells).sort(["count", "level"], descending=[True, False])["level"]
        kept = tuple(levels[:most_levels])
        return cls(cells.name, kept, len(kept) < len(levels))

    @property
    def features(self) -> list[Feature]:
        return [Feature(self.name, "level", level or "blank") for level in self.levels]

    def indicators(self, cells: pl.Series) -> tuple[Any, Array]:
        """(rows, levels) sparse, with zeros for an unknown level; and which cells are blank."""
        from scipy.sparse import csr_array

        written = cells.cast(pl.String).fill_null("")
        levels = levels_of(distinct := written.unique())
        which = written.cast(pl.Enum(distinct)).to_physical().to_numpy()
        codes = levels.replace_strict(self.levels, range(len(self.levels)), default=-1)
        places = codes.to_numpy()[which]
        starts = np.r_[0, np.cumsum(places >= 0)]
        shape = len(cells), len(self.levels)
        matrix = csr_array((np.ones(starts[-1]), places[places >= 0], starts), shape)
        is_box = len(self.levels) == 2 and "" in self.levels  # Left empty, it says no.
        return matrix, ((levels == "") & (not is_box)).to_numpy()[which]

    def unseen(self, cells: pl.Series) -> pl.Series:
        """The cells with a level that the fit did not have."""
        distinct = cells.cast(pl.String).unique()
        is_new = ~levels_of(distinct).is_in([*self.levels, ""]) & (not self.has_others)
        return (text := cells.cast(pl.String)).filter(text.is_in(distinct.filter(is_new).implode()))


def level_counts(cells: pl.Series) -> pl.DataFrame:
    """Each `level` in a column, and the `count` of its cells."""
    written = cells.cast(pl.String).alias("cell").value_counts()
    return written.group_by(level=levels_of(written["cell"])).agg(pl.sum("count"))


def levels_of(cells: pl.Series) -> pl.Series:
    """Text in the one form that all formats share, with "" for a blank."""
    text = cells.str.strip_chars().str.replace(r"^(-?\d+)\.0$", "$1")
    text = text.str.to_lowercase().zip_with(text.str.contains("(?i)^(true|false)$"), text)
    is_answer = text.str.contains("(?i)^(none|unknown)$").fill_null(False)
    return text.scatter((is_blank(text) & ~is_answer).arg_true(), "")
