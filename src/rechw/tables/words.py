"""Columns of free text, as TF-IDF."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl

from rechw.errors import InputError
from rechw.forks import delaying_forks
from rechw.profiles import Feature
from rechw.result import Array

MOST_TERMS = 20_000
# Two or more letters and digits from a letter on. Chinese has no spaces, so each sign counts.
_TERM = r"\p{Han}|[\p{L}--\p{Han}][\w--\p{Han}]+"


@dataclass(frozen=True, slots=True)
class TextColumn:
    """Its `terms`, and the inverse document frequency of each."""

    kind: ClassVar[str] = "text"
    name: str
    terms: tuple[str, ...]
    idf: tuple[float, ...]

    def __post_init__(self) -> None:
        n_terms = len({term for term in self.terms if isinstance(term, str)})
        if not 0 < n_terms == len(self.terms) == np.isfinite(self.idf).sum() == len(self.idf):
            raise ValueError(f"column {self.name!r} does not have a weight for each distinct term")

    @classmethod
    def fit(cls, cells: pl.Series) -> Self:
        """The commonest terms that are in two or more texts, less English stop words."""
        with delaying_forks():
            from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

        counts = _term_counts(cells)["term"].value_counts()
        is_telling = (pl.col("count") > 1) & ~pl.col("term").is_in(list(ENGLISH_STOP_WORDS))
        counts = counts.filter(is_telling).sort(["count", "term"], descending=[True, False])
        if not len(counts := counts.head(MOST_TERMS)):
            raise InputError(f"no two texts in column {cells.name!r} share a word")
        idf = np.log((1 + len(cells)) / counts["count"].to_numpy())
        return cls(cells.name, tuple(counts["term"]), tuple(idf.tolist()))

    @property
    def features(self) -> list[Feature]:
        return [Feature(self.name, "term", term) for term in self.terms]

    def indicators(self, cells: pl.Series) -> tuple[Any, Array]:
        """(rows, terms) sparse (1 + log count) * idf of length 1; and which have no known term."""
        with delaying_forks():
            from scipy.sparse import csr_array

        place = pl.col("term").cast(pl.Enum(self.terms), strict=False).to_physical()
        found = _term_counts(cells).with_columns(place).drop_nulls().sort("row", "term")
        rows, places, counts = (found[name].to_numpy().astype(int) for name in found.columns)
        values = (1 + np.log(counts)) * np.array(self.idf)[places]
        lengths = np.sqrt(np.bincount(rows, values**2, len(cells)))
        shape = len(cells), len(self.terms)
        return csr_array((values / lengths[rows], (rows, places)), shape), lengths == 0


def _term_counts(cells: pl.Series) -> pl.DataFrame:
    """The `row`, the `term` and how often it stands there."""
    text = cells.cast(pl.String).str.normalize("NFKC").str.to_lowercase()
    terms = pl.DataFrame({"term": text.str.extract_all(_TERM)}).with_row_index("row")
    terms = terms.filter(pl.col("term").list.len() > 0).explode("term")
    return terms.group_by("row", "term").len()
