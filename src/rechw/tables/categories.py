"""Columns of categories, which give one indicator for each level."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl

from rechw.forks import delaying_forks
from rechw.io.notation import is_blank
from rechw.io.table import listed
from rechw.profiles import Feature
from rechw.result import Array
from rechw.tables.names import folded


@dataclass(frozen=True, slots=True)
class CategoryColumn:
    """A column whose values repeat.

    Attributes:
        levels: From the commonest on. "" is the blank.
        has_others: Whether rare levels were left out.
        is_composed: Whether é counts the same as e with a separate accent. Early models lack it.
    """

    kind: ClassVar[str] = "category"
    name: str
    levels: tuple[str, ...]
    has_others: bool = False
    is_composed: bool = False

    def __post_init__(self) -> None:
        distinct = {level for level in self.levels if isinstance(level, str)}
        if not 0 < len(distinct) == len(self.levels):
            raise ValueError(f"the levels of column {self.name!r} are not distinct texts")

    @classmethod
    def fit(cls, cells: pl.Series, most_levels: int | None) -> Self:
        levels = level_counts(cells).sort(["count", "level"], descending=[True, False])["level"]
        kept = tuple(levels[:most_levels])
        return cls(cells.name, kept, len(kept) < len(levels), is_composed=True)

    @property
    def features(self) -> list[Feature]:
        return [Feature(self.name, "level", level or "blank") for level in self.levels]

    def indicators(self, cells: pl.Series) -> tuple[Any, Array]:
        """(rows, levels) sparse, with zeros for an unknown level; and which cells are blank."""
        with delaying_forks():
            from scipy.sparse import csr_array

        written = cells.cast(pl.String).fill_null("")
        levels = levels_of(distinct := written.unique(), self.is_composed)
        which = written.cast(pl.Enum(distinct)).to_physical().to_numpy()
        codes = levels.replace_strict(self.levels, range(len(self.levels)), default=-1)
        places = codes.to_numpy()[which]
        starts = np.r_[0, np.cumsum(places >= 0)]
        shape = len(cells), len(self.levels)
        matrix = csr_array((np.ones(starts[-1]), places[places >= 0], starts), shape)
        is_box = len(self.levels) == 2 and "" in self.levels  # Left empty, it says no.
        return matrix, ((levels == "") & (not is_box)).to_numpy()[which]

    def spelling_notices(self) -> list[str]:
        """Of levels such as Basic and basic. They are not merged, since Aa and AA may differ."""
        spellings = defaultdict(list)
        for level in filter(None, self.levels):
            spellings[folded(level).rstrip(".")].append(repr(level))
        alike = [" and ".join(each) for each in spellings.values() if len(each) > 1]
        notice = f"Column {self.name!r} has categories that are spelt alike, and count as different"
        return [f"{notice}: {listed(alike, 5)}"] if alike else []

    def unseen(self, cells: pl.Series) -> pl.Series:
        """The cells with a level that the fit did not have."""
        distinct = cells.cast(pl.String).unique()
        is_new = ~levels_of(distinct, self.is_composed).is_in([*self.levels, ""])
        is_new &= not self.has_others
        return (text := cells.cast(pl.String)).filter(text.is_in(distinct.filter(is_new).implode()))


def level_counts(cells: pl.Series) -> pl.DataFrame:
    """Each `level` in a column, and the `count` of its cells."""
    written = cells.cast(pl.String).alias("cell").value_counts()
    return written.group_by(level=levels_of(written["cell"])).agg(pl.sum("count"))


def levels_of(cells: pl.Series, is_composed: bool = True) -> pl.Series:
    """Text in the one form that all formats share, with "" for a blank."""
    text = cells.str.normalize("NFC") if is_composed else cells
    text = text.str.strip_chars().str.replace(r"^(-?\d+)\.0$", "$1")
    text = text.str.to_lowercase().zip_with(text.str.contains("(?i)^(true|false)$"), text)
    is_answer = text.str.contains("(?i)^(none|unknown)$").fill_null(False)
    return text.scatter((is_blank(text) & ~is_answer).arg_true(), "")
