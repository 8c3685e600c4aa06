"""Finished runs on disk, each committed as it ends, so that a comparison can resume."""

import hashlib
import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from rechw.errors import InputError
from rechw.experiments.user_code import name_of
from rechw.validation import is_sparse


def digest(value: Any) -> str:
    """A hash of plain values and arrays, the same in every process. A function counts by name."""

    def describe(item: Any) -> Any:
        if is_sparse(item):
            return [item.shape, item.data, item.indices, item.indptr]
        if callable(item):
            return name_of(item)
        array = np.ascontiguousarray(item)
        return [array.dtype.str, array.shape, hashlib.sha256(array.data).hexdigest()]

    return hashlib.sha256(json.dumps(value, default=describe, sort_keys=True).encode()).hexdigest()


class Journal:
    """The measurements of finished runs, each under a hash of all that went into the run."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        database.execute("CREATE TABLE IF NOT EXISTS runs (key TEXT PRIMARY KEY, measures TEXT)")

    def get(self, key: str) -> dict[str, Any] | None:
        row = self._database.execute("SELECT measures FROM runs WHERE key = ?", [key]).fetchone()
        return row and json.loads(row[0])

    def add(self, key: str, measures: dict[str, Any]) -> None:
        with self._database:
            self._database.execute("REPLACE INTO runs VALUES (?, ?)", [key, json.dumps(measures)])


@contextmanager
def open_journal(folder: Path | None) -> Iterator[Journal]:
    """The journal of `folder`, which is made if need be. Without a folder nothing is kept."""
    if folder is not None:
        folder.mkdir(parents=True, exist_ok=True)
    path = ":memory:" if folder is None else folder.resolve() / "runs.sqlite"
    try:
        with closing(sqlite3.connect(path)) as database:
            yield Journal(database)
    except sqlite3.Error as error:
        raise InputError(f"cannot keep the runs in {path}: {error}") from None
