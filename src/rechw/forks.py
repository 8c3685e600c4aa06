"""Keeps a forked child from inheriting a lock whose owner, another thread, it does not have."""

# Python runs the latest fork handler first. These two modules' handlers take locks that the
# threads we wait for may need, so they must be registered before ours.
import concurrent.futures.thread  # noqa: F401
import logging  # noqa: F401
import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

# Guards the package's process-wide state. Hold it briefly, and import nothing meanwhile.
state_lock = threading.RLock()

_block_ended = threading.Condition(state_lock)
_delaying_threads: list[int] = []
_foreign_locks: list[Any] = []
_repairs: list[Callable[[], None]] = []


@contextmanager
def delaying_forks() -> Iterator[None]:
    """Make a fork in another thread wait for the block, which imports or compiles something."""
    with state_lock:
        _delaying_threads.append(threading.get_ident())
    try:
        yield
    finally:
        with state_lock:
            _delaying_threads.remove(threading.get_ident())
            _block_ended.notify_all()


def hold_during_forks(*locks: Any) -> None:
    """Make every fork take another library's reentrant locks, in this order."""
    with state_lock:
        _foreign_locks.extend(locks)


def in_forked_child(repair: Callable[[], None]) -> Callable[[], None]:
    """Register a function that every child calls first."""
    _repairs.append(repair)
    return repair


@in_forked_child
def _unlock_cached_properties() -> None:
    """In Python 3.11, all instances of a class share one lock for each cached property."""
    modules = [module for name, module in sys.modules.items() if name.startswith("rechw.")]
    values = [value for module in modules if module for value in vars(module).values()]
    for owner in {value for value in values if isinstance(value, type)}:
        for member in vars(owner).values():
            if type(member) is cached_property and "lock" in vars(member):
                vars(member)["lock"] = threading.RLock()


def _before_fork() -> None:
    state_lock.acquire()
    _block_ended.wait_for(lambda: set(_delaying_threads) <= {threading.get_ident()})
    for lock in _foreign_locks:
        lock.acquire()


def _after_fork() -> None:
    state_lock.release()
    for lock in _foreign_locks:
        lock.release()


def _after_fork_in_child() -> None:
    _after_fork()
    for repair in _repairs:
        repair()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork_in_child
    )
