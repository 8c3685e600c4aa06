"""Finds the columns that a user means."""

import re
import unicodedata
from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import cached_property

from rechw.errors import InputError
from rechw.io.table import Table, listed

Names = str | int | Iterable[str | int]


class Lookup:
    """A table's columns by name, position from 1, range or pattern."""

    def __init__(self, table: Table) -> None:
        self.table = table

    def named(self, name: str) -> str | None:
        """The one column with this name; letter case, spacing and accent coding aside."""
        if name in self.table.positions or name in self.table.vectors:
            return name
        return self._by_fold.get(folded(name))

    def all(self, wanted: Names | None) -> list[str]:
        """The columns meant by each item, which may itself be a comma-separated list."""
        if wanted is None:
            return []
        items = [wanted] if isinstance(wanted, str | int) else wanted
        return list(dict.fromkeys(name for item in items for name in self._meant_by(str(item))))

    def one(self, wanted: str | int) -> str:
        if len(names := self.all(wanted)) != 1:
            raise InputError(f"{wanted!r} must be a single column")
        return names[0]

    @cached_property
    def _by_fold(self) -> dict[str, str | None]:
        names: dict[str, str | None] = {}
        for name in self.table.names:
            names[folded(name)] = None if folded(name) in names else name
        return names

    def _meant_by(self, text: str) -> list[str]:
        table = self.table
        if name := self.named(text):
            return [name]
        if "," in text:
            return self.all(text.split(","))
        # Names may hold dashes too, so any dash could be the one between the two ends.
        splits = [(text[: m.start()], text[m.end() :]) for m in re.finditer("[-:]", text)]
        ends = [[table.positions.get(self.named(end) or "") for end in pair] for pair in splits]
        spans = [(a, b) for a, b in ends if a is not None and b is not None]
        if not spans and (span := re.fullmatch(r"\s*(\d{1,9})(?:[-:](\d{1,9}))?\s*", text)):
            spans = [(int(span[1]) - 1, int(span[2] or span[1]) - 1)]
        if len(spans) == 1 and 0 <= min(spans[0]) <= max(spans[0]) < len(table.names):
            return table.names[min(spans[0]) : max(spans[0]) + 1]
        pattern = folded(text).replace("[", "[[]")
        if matches := [name for name in table.names if fnmatchcase(folded(name), pattern)]:
            return matches
        known = listed([*table.names, *table.vectors])
        raise InputError(f"{table.source} has no column {text!r}; it has {known}")


def folded(name: str) -> str:
    """A name in one letter case and coding, and without the ' that our CSV puts before a =."""
    plain = " ".join(unicodedata.normalize("NFKC", name).casefold().split())
    return re.sub(r"^' ?(?=[-+=@])", "", plain)
