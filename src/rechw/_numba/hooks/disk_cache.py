"""Compiled kernels on disk: one file a signature, named by all that its code depends on.

Numba's own cache watches only a kernel's own source file, has no checksum, shares an index that
races between processes, and cannot be read from a folder that is not writable.
"""

import hashlib
import pickle
import uuid
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import CompileResultCacheImpl, NullCache
from numba.core.compiler import CompileResult
from numba.core.serialize import dumps

from rechw._numba.precompiled import BUILD_DIGEST, precompiled_folders
from rechw._numba.processors import runnable_levels

_CHECKSUM_BYTES = 32


def _checksum(path: Path, payload: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + payload).digest()


class _DiskCache(NullCache):
    def __init__(self, function: Callable[..., Any]) -> None:
        self._stem = f"{function.__module__}.{function.__name__}"
        self._folder: Path | None = None
        with suppress(RuntimeError, ValueError):  # No folder is writable.
            self._folder = Path(CompileResultCacheImpl(function).locator.get_cache_path())

    def _file_name(self, signature: Any, processor: tuple[str, ...]) -> str:
        identity = (signature, processor, BUILD_DIGEST, numba.config.BOUNDSCHECK)
        return f"{self._stem}.{hashlib.sha256(repr(identity).encode()).hexdigest()[:20]}.nbc"

    def _paths(self, signature: Any, processor: tuple[str, ...]) -> Iterator[Path]:
        """Precompiled kernels come first, so that results do not change as the cache fills."""
        for level in runnable_levels()[:1]:
            name = self._file_name(signature, (processor[0], level.cpu, level.llvm_features))
            yield from (folder / name for folder in precompiled_folders(level))
        if self._folder:
            yield self._folder / self._file_name(signature, processor)

    def load_overload(self, signature: Any, target: Any) -> Any:
        """The compiled kernel; None if its file is missing or damaged."""
        for path in self._paths(signature, target.codegen().magic_tuple()):
            try:
                content = path.read_bytes()
            except OSError:
                continue
            checksum, payload = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
            if checksum == _checksum(path, payload):
                return CompileResult._rebuild(target, *pickle.loads(payload))
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        # The kernel is ready to run, so no failure to save it may reach the caller.
        with suppress(Exception):
            if self._folder and not compiled.library.has_dynamic_globals:
                path = self._folder / self._file_name(signature, compiled.codegen.magic_tuple())
                payload = dumps(compiled._reduce())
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
    """The cache for a kernel's dispatcher; None if the source cannot be read."""
    return _DiskCache(function) if BUILD_DIGEST else None
