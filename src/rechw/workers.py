"""The thread pool that one fit or one prediction owns."""

import math
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from numbers import Integral
from typing import Any, Self, TypeVar

from threadpoolctl import ThreadpoolController

from rechw.errors import InputError

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

# More would gain nothing, and the system may refuse to start them.
_MAX_THREADS = 4 * (os.cpu_count() or 1)
# Starting and ending a thread would take longer than it saves on less.
_WORK_FOR_A_THREAD = 1.2e6


class Abandoned(Exception):
    """Ends a task because another has failed, or the caller has been interrupted."""


def thread_count(n_jobs: int | None) -> int:
    """All usable cores for None and -1, all but one for -2, and so on."""
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise InputError(f"n_jobs must be a whole number other than 0, or None; got {n_jobs!r}")
    if n_jobs is not None and n_jobs > 0:
        return int(n_jobs)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    # joblib and Dask set this in their workers, to keep nested pools from crowding the cores.
    allowed = os.environ.get("OMP_NUM_THREADS", "")
    if n_jobs is None and allowed.isdigit():
        cores = min(cores or 1, int(allowed))
    return max(1, (cores or 1) + 1 + (n_jobs or -1))


def row_blocks(n_rows: int, block_rows: int) -> list[slice]:
    """Fixed blocks, so that no result depends on the number of threads."""
    step = max(1, block_rows)
    return [slice(start, min(start + step, n_rows)) for start in range(0, n_rows, step)]


class Workers:
    """Runs independent tasks on up to `n_jobs` threads, the caller's among them.

    Threads start on first need and end with the `with` block. A task may call `map` itself:
    while the pool is busy, its items run in that task's thread. An error in any thread ends
    all tasks and is raised in the caller's. `work` is all that the pool will be given, in about
    nanoseconds, if that is known.
    """

    def __init__(self, n_jobs: int | None = None, work: float = math.inf) -> None:
        self.n_threads = int(min(thread_count(n_jobs), _MAX_THREADS, 1 + work / _WORK_FOR_A_THREAD))
        self._pool: ThreadPoolExecutor | None = None
        self._resources = ExitStack()
        self._busy = False
        self._failure: BaseException | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._resources.close()

    def checkpoint(self) -> None:
        """Long tasks call this between kernels, so that Ctrl-C ends them too."""
        if self._failure is not None:
            raise Abandoned

    def map(
        self,
        task: Callable[[Item], Outcome],
        items: Iterable[Item],
        size: Callable[[Item], float] | None = None,
    ) -> list[Outcome]:
        """`[task(item) for item in items]`, computed side by side.

        Items of the largest `size` start first, so that none is left to run alone at the end.
        """
        numbered = list(enumerate(items))
        if size:
            numbered.sort(key=lambda entry: -size(entry[1]))
        outcomes: list[Any] = [None] * len(numbered)
        waiting = iter(numbered)

        def drain() -> None:
            for index, item in waiting:
                self.checkpoint()
                outcomes[index] = task(item)

        def help_out() -> None:
            try:
                drain()
            except BaseException as error:
                self._fail(error)

        n_helpers = min(self.n_threads, len(numbered)) - 1
        if n_helpers < 1 or self._busy:
            drain()
            return outcomes
        if self._pool is None:
            self._pool = self._resources.enter_context(ThreadPoolExecutor(self.n_threads - 1))
        self._busy = True
        try:
            helpers = [self._pool.submit(help_out) for _ in range(n_helpers)]
            drain()
            for helper in helpers:
                if not helper.cancel():
                    helper.result()
        except BaseException as error:
            self._fail(error)
            if not isinstance(error, Abandoned):
                raise
        finally:
            self._busy = False
        if self._failure is not None:
            raise self._failure
        return outcomes

    def _fail(self, error: BaseException) -> None:
        self._failure = self._failure or error


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


class _BlasLimit:
    """The limit is process-wide, so the first user sets it and the last one lifts it."""

    lock = threading.Lock()
    users = 0
    original: Any = None


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """Hold BLAS to one thread while our own threads call it."""
    with _BlasLimit.lock:
        if _BlasLimit.users == 0:
            _BlasLimit.original = _blas().limit(limits=1)
        _BlasLimit.users += 1
    try:
        yield
    finally:
        with _BlasLimit.lock:
            _BlasLimit.users -= 1
            if _BlasLimit.users == 0:
                _BlasLimit.original.restore_original_limits()
