"""Each cluster as a reader meets it: a name, traits, words and typical rows."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from rechw.analysis.differences import Contrast, Difference
from rechw.analysis.territories import territory_names, territory_positions
from rechw.profiles import shortened
from rechw.result import Array

_MOST_TRAITS, _MOST_OTHER_TRAITS, _MOST_TERMS = 4, 3, 8
_LONGEST_PHRASE = 40


class TypicalRow(NamedTuple):
    """A row near a centre: its `number` in the file, what it is called, and its free text."""

    number: int | None
    label: str
    text: str

    def __str__(self) -> str:
        place = "" if self.number is None else f"row {self.number}"
        name = f"{self.label} ({place})" if self.label and place else self.label or place
        return f"{name}: {self.text}" if self.text else name


class Segment(NamedTuple):
    """One cluster, described.

    Attributes:
        number: The cluster's label.
        name: Short, from its traits, unless the user or an earlier fit has named it.
        size: Its rows.
        share: Its share of the weight.
        traits: How it differs from the other rows in the columns that were clustered.
        other_traits: The same, in the table's other columns.
        terms: The words that mark its texts.
        typical_rows: Those nearest to its centre.
        position: For a cluster of places, where it lies and how far it reaches.
    """

    number: int
    name: str
    size: int
    share: float
    traits: list[Difference]
    other_traits: list[Difference]
    terms: list[str]
    typical_rows: Sequence[TypicalRow] = ()
    position: str = ""


def describe(
    sizes: Array, shares: Array, fitted: Contrast, others: Contrast | None = None
) -> list[Segment]:
    """The clusters with their traits and terms, under distinct names."""
    segments = [
        Segment(
            j,
            "",
            int(sizes[j]),
            float(shares[j]),
            fitted.traits(j, _MOST_TRAITS),
            others.traits(j, _MOST_OTHER_TRAITS) if others else [],
            fitted.terms(j, _MOST_TERMS) or (others.terms(j, _MOST_TERMS) if others else []),
        )
        for j in range(len(sizes))
    ]
    is_legible = any(feature.kind != "vector" for feature in fitted.features)
    short, long = ([_name(each, n, is_legible) for each in segments] for n in (2, 3))
    counts = Counter(short)
    names = [long[j] if counts[name] > 1 else name for j, name in enumerate(short)]
    return _named(segments, names)


def as_territories(
    segments: list[Segment], centers: Array, middle: Array, radii: Array
) -> list[Segment]:
    """Clusters of places, with their positions instead of traits such as "high lat".

    Args:
        centers: (K, 2) in degrees.
        middle: Of all the places.
        radii: (K,) the km from each centre to its furthest row.
    """
    held = [each.number for each in segments if each.share]
    names = dict(zip(held, territory_names(centers[held], middle), strict=True))
    where = dict(zip(held, territory_positions(centers[held], middle, radii[held]), strict=True))
    placed = [each._replace(traits=[], position=where.get(each.number, "")) for each in segments]
    return _named(placed, [names.get(each.number, each.name) for each in segments])


def _named(segments: list[Segment], names: list[str]) -> list[Segment]:
    """Under these names, with the cluster's number added to any that repeats."""
    counts = Counter(names)
    return [
        segment._replace(name=f"{name} ({segment.number})" if counts[name] > 1 else name)
        for segment, name in zip(segments, names, strict=True)
    ]


def _name(segment: Segment, n_traits: int, is_legible: bool) -> str:
    if not segment.share:
        return "Empty"
    if segment.terms and not segment.traits:
        return ", ".join(segment.terms[: n_traits + 1])
    traits = segment.traits if is_legible else segment.other_traits
    phrases = dict.fromkeys(
        shortened(trait.phrase.replace("_", " "), _LONGEST_PHRASE) for trait in traits
    )
    if not (name := ", ".join([*phrases][:n_traits])):
        return "Near the average" if is_legible else f"Cluster {segment.number}"
    return (
        name
        if traits[0].phrase.startswith(traits[0].feature.column)
        else name[0].upper() + name[1:]
    )
