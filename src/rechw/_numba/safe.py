"""Compiles kernels through Numba's documented API alone.

Nothing is cached on disk. Numba's own cache has no checksum, misses a change to a function that a
kernel calls, and can mix up signatures when two processes write to it.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numba
from numba import types
from numba.extending import intrinsic, overload, overload_attribute

from rechw._numba.by_address import Address, load_field
from rechw._numba.options import OPTIONS, widened
from rechw._numba.preparation import preparing


@intrinsic
def _widen(_: Any, arguments: Any) -> Any:
    """A tuple with its members cast to their `widened` types."""
    wide = types.Tuple(widened(arguments))

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        context.nrt.incref(builder, wide, values[0])
        return values[0]

    return wide(wide), generate


def define(name: Callable[..., Any], choose: Callable[..., Any], *, inline: bool) -> None:
    """In kernels, `name` stands for the function that `choose` picks by the argument types."""

    @overload(name, jit_options={**OPTIONS, "forceinline": inline}, strict=False)
    def _(*kinds: Any) -> Callable[..., Any]:
        if kinds == widened(kinds):
            return choose(*kinds)
        return lambda *arguments: name(*_widen(arguments))


def define_field(name: str) -> None:
    """Let kernels read the field of this name from a tuple that is passed by address."""

    @intrinsic
    def read(_: Any, address: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            value = load_field(builder, address, values[0], name)
            context.nrt.incref(builder, signature.return_type, value)
            return value

        return address.fields[address.position_of(name)](address), generate

    overload_attribute(Address, name, jit_options={"forceinline": True})(
        lambda address: lambda address: read(address)
    )


@cache
def _start_numba() -> None:
    """Numba imports its extensions on the first call of any function, before `compile`."""
    numba.njit(lambda: None)()


def dispatcher(function: Callable[..., Any]) -> Any:
    """`function` as Python calls it: compiled for each new set of argument types."""
    _start_numba()
    compiled = numba.jit(nogil=True, **OPTIONS)(function)
    compiled.compile = preparing()(compiled.compile)
    return compiled
