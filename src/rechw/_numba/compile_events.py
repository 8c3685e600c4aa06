"""Tells when kernels are compiled or loaded, and how long that takes."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache

from numba.core import event


class _Stopwatch(event.Listener):
    """Adds up the time for which Numba's compiler lock is held or awaited."""

    def __init__(self) -> None:
        self.holders: list[None] = []
        self.state: tuple[float, float | None] = (0.0, None)

    def on_start(self, _: object) -> None:
        if not self.holders:
            self.state = (self.state[0], time.perf_counter())
        self.holders.append(None)

    def on_end(self, _: object) -> None:
        self.holders.pop()
        if not self.holders:
            self.state = (time.perf_counter() - search_clock(), None)


_stopwatch = _Stopwatch()
event.register("numba:compiler_lock", _stopwatch)


def search_clock() -> float:
    """Seconds, like `time.perf_counter`, but it stands still while a kernel compiles or loads."""
    paused_for, paused_at = _stopwatch.state
    return (paused_at or time.perf_counter()) - paused_for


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


@contextmanager
def timing_preparation(record: Callable[[float], None]) -> Iterator[None]:
    """Pass `record` the seconds spent in the block on compiling or loading kernels, if any."""
    with event.install_timer("numba:compiler_lock", record):
        yield
