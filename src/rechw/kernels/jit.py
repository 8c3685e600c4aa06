"""The one place that calls Numba: compile options, the disk cache and the compile notice."""

import hashlib
import pickle
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numba
from numba.core import caching, event
from numba.extending import overload

Function = TypeVar("Function", bound=Callable[..., Any])

OPTIONS = {
    # Named flags: the full set would also assume that there are no infinities.
    "fastmath": {"contract", "reassoc", "nsz", "arcp"},
    "error_model": "numpy",
    # Kernels allocate nothing, so they need not count references to their arrays.
    "_nrt": False,
    "no_cfunc_wrapper": True,
}


@cache
def _source_digest() -> str:
    """Numba watches only a kernel's own file, but callees and options live in the others."""
    sources = sorted(Path(__file__).parent.glob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()


class _CacheFiles(caching.IndexDataCacheFile):
    """One file a signature, named by its hash. Numba's shared index races between processes."""

    def _name(self, key: Any) -> str:
        signature, processor = key[:2]
        identity = (signature, processor, _source_digest(), self._version, numba.config.BOUNDSCHECK)
        return self._data_name_pattern.replace("{number:d}", _short_hash(repr(identity)))

    def save(self, key: Any, data: Any) -> None:
        with suppress(OSError):
            self._save_data(self._name(key), data)

    def load(self, key: Any) -> Any:
        with suppress(OSError, EOFError, pickle.UnpicklingError):
            return self._load_data(self._name(key))
        return None


def _short_hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:20]


def kernel(function: Function) -> Function:
    """Compile on first call, release the GIL and cache on disk. It may not allocate arrays."""
    dispatcher = numba.njit(nogil=True, **OPTIONS)(function)
    with suppress(RuntimeError):  # No directory is writable: compile in every process.
        dispatcher.enable_caching()
        dispatcher._cache._cache_file.__class__ = _CacheFiles
    return dispatcher


def routine(function: Function) -> Function:
    """A function that only kernels call."""
    return numba.njit(no_cpython_wrapper=True, **OPTIONS)(function)


def inline(function: Function) -> Function:
    """A function that only kernels call, from their inner loops."""
    return numba.njit(no_cpython_wrapper=True, forceinline=True, **OPTIONS)(function)


def specialized(choose: Callable[..., Any]) -> Callable[[Function], Function]:
    """Make a stub stand, in kernels, for the function that `choose` picks by argument types."""

    def register(stub: Function) -> Function:
        options = {**OPTIONS, "forceinline": True}
        overload(stub, jit_options=options, strict=False)(lambda *types: choose(*types))
        return stub

    return register


@contextmanager
def on_first_compile(notify: Callable[[], None]) -> Iterator[None]:
    """Call `notify` once if anything has to be compiled inside the block."""
    notify_once = cache(notify)

    class Listener(event.Listener):
        def on_start(self, _: object) -> None:
            notify_once()

        def on_end(self, _: object) -> None:
            pass

    with event.install_listener("numba:compile", Listener()):
        yield
