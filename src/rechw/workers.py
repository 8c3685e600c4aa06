"""The thread pool that one fit or one prediction owns."""

import math
import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, nullcontext
from numbers import Integral
from typing import Any, Self, TypeVar

from rechw.blas import holds_blas, single_threaded_blas
from rechw.errors import InputError
from rechw.limits import usable_cores

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

# More would gain nothing, and the system may refuse to start them.
_MAX_THREADS = 4 * (os.cpu_count() or 1)
# Starting and ending a thread would take longer than it saves on less.
_WORK_FOR_A_THREAD = 1.2e6


class Abandoned(Exception):
    """Ends a task because another has failed, or the caller has been interrupted."""


def thread_count(n_jobs: int | None, most: float = math.inf) -> int:
    """All usable cores for None and -1, all but one for -2, and so on; no more than `most`."""
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise InputError(f"n_jobs must be a whole number other than 0, or None; got {n_jobs!r}")
    if n_jobs is not None and n_jobs > 0:
        return int(min(n_jobs, most))
    if most < 2:
        return 1  # Counting the cores imports joblib, which a small predict need not wait for.
    cores = usable_cores()
    # joblib and Dask set this in their workers, to keep nested pools from crowding the cores.
    allowed = os.environ.get("OMP_NUM_THREADS", "")
    if n_jobs is None and allowed.isdigit():
        cores = min(cores, int(allowed))
    return int(min(max(1, cores + 1 + (n_jobs or -1)), most))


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
        self.n_threads = thread_count(n_jobs, min(_MAX_THREADS, 1 + work / _WORK_FOR_A_THREAD))
        self._pool: ThreadPoolExecutor | None = None
        self._resources = ExitStack()
        self._pool_in_use = threading.Lock()
        self._failures: list[BaseException] = []
        self._started = time.thread_time()
        # Processor seconds: of all shared tasks, of the longest in each `map`, and of the caller
        # while in a `map`.
        self._in_tasks = self._in_longest_tasks = self._in_maps = 0.0

    @property
    def longest_chain(self) -> float:
        """The share of the processor time so far that no number of threads could have divided.

        It must be read in the thread that made the pool.
        """
        alone = time.thread_time() - self._started - self._in_maps
        return (alone + self._in_longest_tasks) / (alone + self._in_tasks or 1)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._resources.close()

    def _threads(self) -> ThreadPoolExecutor:
        if self._pool is None:
            self._pool = self._resources.enter_context(ThreadPoolExecutor(self.n_threads - 1))
        return self._pool

    def checkpoint(self) -> None:
        """Long tasks call this between kernels, so that Ctrl-C ends them too."""
        if self._failures:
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
        seconds = [0.0] * len(numbered)
        waiting = deque(numbered)  # Unlike an iterator, it is safe to share without the GIL.
        blas_limit = single_threaded_blas if holds_blas() else nullcontext

        def drain() -> None:
            while True:
                try:
                    index, item = waiting.popleft()
                except IndexError:
                    return
                self.checkpoint()
                started = time.thread_time()
                outcomes[index] = task(item)
                seconds[index] = time.thread_time() - started

        def help_out() -> None:
            try:
                with blas_limit():
                    drain()
            except BaseException as error:
                self._failures.append(error)

        n_helpers = min(self.n_threads, len(numbered)) - 1
        if len(numbered) < 2 or not self._pool_in_use.acquire(blocking=False):
            drain()
            return outcomes
        entered = time.thread_time()
        try:
            helpers = [self._threads().submit(help_out) for _ in range(n_helpers)]
            drain()
            for helper in helpers:
                if not helper.cancel():
                    helper.result()
        except BaseException as error:
            self._failures.append(error)
            if not isinstance(error, Abandoned):
                raise
        finally:
            self._in_tasks += sum(seconds)
            self._in_longest_tasks += max(seconds)
            self._in_maps += time.thread_time() - entered
            self._pool_in_use.release()
        if self._failures:
            raise self._failures[0]
        return outcomes
