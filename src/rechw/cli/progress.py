"""What the user sees while waiting: a bar on long work, and a notice while compiling."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

from rechw.cli.output import notice, number

QUIET_SECONDS = 0.5


@cache
def announce_compiling() -> None:
    """Once in a process, however many of a command's steps compile."""
    notice("First run: compiling for this machine. This is cached.")


@contextmanager
def compile_notice() -> Iterator[None]:
    """Explain the wait if anything inside the block has to be compiled."""
    from rechw._numba import on_first_compile

    with on_first_compile(announce_compiling):
        yield


@contextmanager
def progress_bar(description: str) -> Iterator[Callable[..., None]]:
    """Yield `update(fraction, inertia=None)`. Includes `compile_notice`.

    The bar appears only on a terminal, and only once the work has proved to be long.
    """
    start = time.monotonic()
    bar: Any = None

    def update(fraction: float, inertia: float | None = None) -> None:
        nonlocal bar
        if bar is None and sys.stderr.isatty() and time.monotonic() - start > QUIET_SECONDS:
            bar = stack.enter_context(_new_bar())
            bar.add_task(description, total=1.0)
        if bar is not None:
            text = description if inertia is None else f"{description}, SSE {number(inertia, 6)}"
            bar.update(bar.task_ids[0], completed=fraction, description=text)

    with compile_notice(), ExitStack() as stack:
        yield update


def _new_bar() -> Any:
    from rich import console, progress

    return progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        console=console.Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )
