"""Holds BLAS to one thread, since the bits of a product depend on the number of threads."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

from threadpoolctl import ThreadpoolController

from rechw.forks import delaying_forks, in_forked_child, state_lock

# By a library's path: its controller, and the number of threads to give back.
Saved = dict[str, tuple[Any, int]]

_holding_threads: set[int] = set()
_saved_for_process: Saved = {}


@lru_cache(maxsize=1)
def _libraries(n_modules: int) -> list[Any]:
    """Cached until something is imported, which may load another BLAS, as SciPy does."""
    with delaying_forks():
        return ThreadpoolController().select(user_api="blas").lib_controllers


def _is_limited_by_thread(library: Any) -> bool:
    """Whether a limit applies only to the thread that sets it, and not to the whole process."""
    if library.internal_api == "openblas":
        return library.threading_layer == "openmp" and sys.platform != "win32"
    return library.internal_api == "mkl"


def _set_threads(library: Any, n_threads: int) -> Any:
    # For OpenBLAS, the public method obeys only the first thread that used it, and would make
    # this thread that one. Ours must always work, and leave that role to the caller's limits.
    return getattr(library, "_real_set_num_threads", library.set_num_threads)(n_threads)


def _limit(libraries: list[Any], saved_for_thread: Saved) -> None:
    for library in libraries:
        if (n_threads := library.get_num_threads()) in (1, None):
            continue
        previous = _set_threads(library, 1)
        if library.internal_api == "mkl":
            n_threads = previous  # 0 if the thread followed the setting of the process.
        saved = saved_for_thread if _is_limited_by_thread(library) else _saved_for_process
        saved[library.filepath] = library, n_threads


def _restore(saved: Saved) -> None:
    while saved:
        _, (library, n_threads) = saved.popitem()
        if library.get_num_threads() == 1:  # Otherwise the caller has set it since.
            _set_threads(library, n_threads)


def holds_blas() -> bool:
    """Whether this thread is inside `single_threaded_blas`."""
    return threading.get_ident() in _holding_threads


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """Hold BLAS to one thread in this thread, and in the tasks that it gives to `Workers`.

    Where the limit is process-wide, the last thread to leave lifts it. Also a decorator.
    """
    libraries, is_outermost = _libraries(len(sys.modules)), not holds_blas()
    saved_for_thread: Saved = {}
    try:
        with state_lock:
            _holding_threads.add(threading.get_ident())
            _limit(libraries, saved_for_thread)
        yield
    finally:
        with state_lock:
            if is_outermost:
                _holding_threads.discard(threading.get_ident())
            _restore(saved_for_thread)
            if not _holding_threads:
                _restore(_saved_for_process)


@in_forked_child
def _forget_other_threads() -> None:
    _holding_threads.intersection_update({threading.get_ident()})
    if not _holding_threads:
        _restore(_saved_for_process)
