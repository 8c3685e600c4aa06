"""The list of public data sets in sources.toml, and the checksum that identifies their values."""

import hashlib
import tomllib
from collections.abc import Mapping
from importlib.resources import files
from typing import NamedTuple
from urllib.parse import quote

import numpy as np

from rechw.result import Array

GITHUB_FILES = "https://raw.githubusercontent.com"


class Source(NamedTuple):
    """Where one data set is published. sources.toml describes the fields."""

    name: str
    credit: str
    repository: str
    revision: str
    files: list[str]
    layout: str
    sha256: str

    def urls(self, host: str = GITHUB_FILES) -> list[str]:
        """The address of each file on `host`."""
        paths = (f"{self.repository}/{self.revision}/{file}" for file in self.files)
        return [f"{host.rstrip('/')}/{quote(path)}" for path in paths]


def listed_sources() -> dict[str, Source]:
    """Every public data set, by name."""
    entries = tomllib.loads(files(__package__).joinpath("sources.toml").read_text("utf-8"))
    return {name: Source(name, **entry) for name, entry in entries.items()}


def values_checksum(arrays: Mapping[str, Array]) -> str:
    """The SHA-256 of the arrays' names, shapes and float64 values.

    It does not depend on the type that the values are stored in, nor on how the classes in `y`
    are numbered.
    """
    checksum = hashlib.sha256()
    for name in sorted(arrays):
        values = arrays[name]
        if name == "y":  # Each class goes by the first row that has it.
            _, first_rows, classes = np.unique(values, return_index=True, return_inverse=True)
            values = first_rows[classes]
        checksum.update(f"{name}{values.shape}".encode())
        checksum.update((values.astype("<f8") + 0.0).tobytes())  # Adding 0 turns -0 into 0.
    return checksum.hexdigest()
