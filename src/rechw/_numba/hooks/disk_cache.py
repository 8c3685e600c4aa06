"""Compiled kernels on disk: one file a signature, named by all that its code depends on.

Numba's own cache watches only a kernel's own source file, has no checksum, and shares an index
that races between processes.
"""

import hashlib
import pickle
import uuid
from collections.abc import Callable, Iterator
from contextlib import suppress
from importlib.resources import files
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import Any

import llvmlite
import numba
from numba.core.caching import CompileResultCacheImpl, NullCache
from numba.core.serialize import dumps

_CHECKSUM_BYTES = 32


def _sources(folder: Traversable) -> Iterator[bytes]:
    """The modules in and below a folder, which may lie in a zip file."""
    for entry in sorted(folder.iterdir(), key=lambda entry: entry.name):
        if entry.is_dir() and entry.name != "__pycache__":
            yield from _sources(entry)
        elif entry.name.endswith((".py", ".pyc")):
            yield entry.name.encode() + entry.read_bytes()


def _source_digest() -> str | None:
    """None where the sources cannot be read, as in a frozen program."""
    with suppress(OSError, ValueError):
        folders = [list(_sources(files("rechw") / name)) for name in ("kernels", "_numba")]
        if all(folders):
            return hashlib.sha256(b"".join(map(b"".join, folders))).hexdigest()
    return None


# Taken on import: by the time that a kernel compiles, an upgrade may have replaced the files.
_SOURCE_DIGEST = _source_digest()


def _checksum(path: Path, payload: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + payload).digest()


class _DiskCache(NullCache):
    def __init__(self, format: Any) -> None:
        self._format = format

    def _path(self, signature: Any, codegen: Any) -> Path:
        versions = numba.__version__, llvmlite.__version__, _SOURCE_DIGEST
        identity = (signature, codegen.magic_tuple(), versions, numba.config.BOUNDSCHECK)
        key = hashlib.sha256(repr(identity).encode()).hexdigest()[:20]
        folder = self._format.locator.get_cache_path()
        return Path(folder, f"{self._format.filename_base}.{key}.nbc")

    def load_overload(self, signature: Any, target: Any) -> Any:
        """The compiled kernel; None if its file is missing or damaged."""
        path = self._path(signature, target.codegen())
        try:
            content = path.read_bytes()
        except OSError:
            return None
        checksum, payload = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
        if checksum != _checksum(path, payload):
            return None
        return self._format.rebuild(target, pickle.loads(payload))

    def save_overload(self, signature: Any, compiled: Any) -> None:
        # The kernel is ready to run, so no failure to save it may reach the caller.
        with suppress(Exception):
            if self._format.check_cachable(compiled):
                path = self._path(signature, compiled.codegen)
                payload = dumps(self._format.reduce(compiled))
                _write_whole(path, _checksum(path, payload) + payload)


def _write_whole(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{uuid.uuid4().hex}.tmp")
    try:
        partial.write_bytes(content)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def disk_cache(function: Callable[..., Any]) -> Any:
    """The cache for a kernel's dispatcher; None if no folder is writable or no source readable."""
    with suppress(RuntimeError, ValueError):
        return _DiskCache(CompileResultCacheImpl(function)) if _SOURCE_DIGEST else None
    return None
