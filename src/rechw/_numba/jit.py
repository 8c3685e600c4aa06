"""The decorators that make kernels, and the choice of the way to compile them.

`hooks` is the fast path, and `safe` needs only Numba's public API. Both modules have the functions
`define`, `define_field` and `dispatcher`. The first failure of `hooks` hands everything that
has been declared to `safe`, for the rest of the process.
"""

import os
import threading
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from importlib import import_module
from operator import methodcaller
from types import ModuleType
from typing import Any, TypeVar, cast

import numba
import numpy as np

from rechw._numba import safe
from rechw._numba.by_address import type_as_address
from rechw._numba.preparation import preparing
from rechw.errors import InputError, SafePathWarning
from rechw.forks import delaying_forks

Function = TypeVar("Function", bound=Callable[..., Any])
Class = TypeVar("Class", bound=type)

SAFE_PATH_VARIABLE = "RECHW_SAFE_NUMBA"


class _Compiler:
    """The path in use, and the declarations that the other would need to take over."""

    def __init__(self) -> None:
        self.path: ModuleType = safe
        self._declarations: list[Callable[[ModuleType], None]] = []
        self._lock = threading.RLock()  # Only ever held while forks are delayed.
        if os.environ.get(SAFE_PATH_VARIABLE, "0") not in ("", "0"):
            return
        try:
            self.path = import_module("rechw._numba.hooks")
        except Exception as error:
            _warn_of_safe_path(error)

    def declare(self, declaration: Callable[[ModuleType], None]) -> None:
        with delaying_forks(), self._lock:
            self._declarations.append(declaration)
            try:
                declaration(self.path)
            except Exception as error:
                if self.path is safe:
                    raise
                self.fall_back(error)

    def fall_back(self, error: Exception) -> None:
        with preparing(), self._lock:
            if self.path is safe:
                return
            _warn_of_safe_path(error)
            self.path.withdraw()
            for declaration in self._declarations:
                declaration(safe)
            self.path = safe


def _warn_of_safe_path(error: Exception) -> None:
    cause = f"{type(error).__name__}: {error}".splitlines()[0]
    warnings.warn(
        f"Numba {numba.__version__} is not as rechw expects ({cause}). Fits are slower, and each "
        "process compiles anew. Upgrade rechw, or install an earlier Numba",
        SafePathWarning,
        stacklevel=2,
    )


_compiler = _Compiler()
with suppress(ImportError, AttributeError):  # Either path can do without.
    import_module("rechw._numba.locks")


def is_on_safe_path() -> bool:
    return _compiler.path is safe


def _let_kernels_call(name: Function, choose: Callable[..., Any], *, inline: bool) -> Function:
    """In kernels, `name` stands for the function that `choose` picks by the argument types."""
    _compiler.declare(methodcaller("define", name, choose, inline=inline))
    return name


def routine(function: Function) -> Function:
    """A function that only kernels call."""
    return _let_kernels_call(function, lambda *_: function, inline=False)


def inline(function: Function) -> Function:
    """A function that only kernels call, from their inner loops."""
    return _let_kernels_call(function, lambda *_: function, inline=True)


def specialized(choose: Callable[..., Any]) -> Callable[[Function], Function]:
    """Make a stub stand, in kernels, for the function that `choose` picks by argument types."""
    return lambda stub: _let_kernels_call(stub, choose, inline=True)


def passed_by_address(named_tuple: Class) -> Class:
    """Let kernels hand each other a named tuple of many arrays as one pointer.

    `specialized` sees such an argument as an `Address`, whose `fields` are the members' types.
    """
    type_as_address(named_tuple)
    for name in cast(Any, named_tuple)._fields:
        _compiler.declare(methodcaller("define_field", name))
    return named_tuple


def kernel(function: Function) -> Function:
    """Compile on first call, release the GIL and cache on disk. It may not allocate arrays."""
    dispatchers: dict[ModuleType, Any] = {}

    @wraps(function)
    def entry(*arguments: Any) -> Any:
        path = _compiler.path
        try:
            if path not in dispatchers:
                dispatchers.setdefault(path, _new_dispatcher(path, function))
            return dispatchers[path](*arguments)
        except (InputError, MemoryError):
            raise
        except Exception as error:
            # A kernel that has begun to run may have changed its arrays, so it cannot run again.
            if path is safe or _is_compiled(dispatchers.get(path), arguments):
                raise
            _compiler.fall_back(error)
        return entry(*arguments)

    return _let_kernels_call(cast(Function, entry), lambda *_: function, inline=False)


def _new_dispatcher(path: ModuleType, function: Callable[..., Any]) -> Any:
    if numba.config.DISABLE_JIT:
        raise InputError("rechw cannot run without Numba's compiler; unset NUMBA_DISABLE_JIT")
    with preparing():
        numba.typeof(np.empty(0))  # Numba imports modules to type its first array.
        return path.dispatcher(function)


def _is_compiled(dispatcher: Any, arguments: Any) -> bool:
    try:
        return tuple(map(numba.typeof, arguments)) in dispatcher.signatures
    except Exception:
        return False
