"""Where the kernels lie that were compiled ahead of time, and what all cached kernels depend on."""

import hashlib
import sys
from collections.abc import Iterator
from contextlib import suppress
from importlib.resources import files
from importlib.resources.abc import Traversable
from pathlib import Path

import llvmlite
import numba

from rechw._numba.processors import FeatureLevel


def _sources(folder: Traversable) -> Iterator[bytes]:
    """The modules in and below a folder, which may lie in a zip file."""
    for entry in sorted(folder.iterdir(), key=lambda entry: entry.name):
        if entry.is_dir() and entry.name != "__pycache__":
            yield from _sources(entry)
        elif entry.name.endswith((".py", ".pyc")):
            yield entry.name.encode() + entry.read_bytes()


def _build_digest() -> str | None:
    """Of the kernels' source and all that compiles it. None if the source cannot be read."""
    with suppress(OSError, ValueError):
        folders = [list(_sources(files("rechw") / name)) for name in ("kernels", "_numba")]
        if all(folders):
            python = sys.implementation.cache_tag, getattr(sys, "abiflags", "")
            tools = repr((python, numba.__version__, llvmlite.__version__)).encode()
            return hashlib.sha256(tools + b"".join(map(b"".join, folders))).hexdigest()[:20]
    return None


# Taken on import: by the time that a kernel compiles, an upgrade may have replaced the files.
BUILD_DIGEST = _build_digest()


def precompiled_folders(level: FeatureLevel) -> list[Path]:
    """The folders that may hold a level's kernels. New ones are written to the first."""
    roots = [Path(__file__).parent / "__pycache__"]
    if numba.config.CACHE_DIR:
        roots.insert(0, Path(numba.config.CACHE_DIR, "rechw"))
    return [root / level.name / str(BUILD_DIGEST) for root in roots]
