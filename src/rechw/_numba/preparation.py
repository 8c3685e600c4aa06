"""What goes on around the compiling or loading of a kernel: a clock, a notice and a timer."""

import gc
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache

from numba.core import event

from rechw.forks import delaying_forks, state_lock


class _Pauses:
    under_way = 0
    stopped_at = 0.0  # What the clock shows while any is under way.
    total_seconds = 0.0
    was_collecting = False


def search_clock() -> float:
    """Seconds, like `time.perf_counter`, but it stands still while a kernel compiles or loads."""
    with state_lock:
        if _Pauses.under_way:
            return _Pauses.stopped_at
        return max(_Pauses.stopped_at, time.perf_counter() - _Pauses.total_seconds)


@contextmanager
def preparing() -> Iterator[None]:
    """Stop `search_clock`, and delay forks, while the block compiles or loads a kernel."""
    with delaying_forks():
        with state_lock:
            _Pauses.stopped_at = search_clock()
            _Pauses.under_way += 1
            # Numba makes so many objects that looking for garbage would take a tenth of its time.
            _Pauses.was_collecting |= gc.isenabled()
            gc.disable()
        try:
            yield
        finally:
            with state_lock:
                _Pauses.under_way -= 1
                if _Pauses.was_collecting and not _Pauses.under_way:
                    _Pauses.was_collecting = False
                    gc.enable()
                _Pauses.total_seconds = time.perf_counter() - _Pauses.stopped_at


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
