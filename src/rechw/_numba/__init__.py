"""All that touches Numba. Kernels take their decorators from here, and vectors from `simd`."""

from numba.cpython.unsafe.numbers import trailing_zeros

from rechw._numba.by_address import passed_by_address
from rechw._numba.compile_events import on_first_compile, search_clock, timing_preparation
from rechw._numba.jit import Function, inline, kernel, routine, specialized

__all__ = [
    "Function",
    "inline",
    "kernel",
    "on_first_compile",
    "passed_by_address",
    "routine",
    "search_clock",
    "specialized",
    "timing_preparation",
    "trailing_zeros",
]
