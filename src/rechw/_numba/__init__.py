"""All that touches Numba. Kernels take their decorators from here, and vectors from `simd`."""

from rechw._numba.bits import trailing_zeros
from rechw._numba.jit import Function, inline, kernel, passed_by_address, routine, specialized
from rechw._numba.preparation import on_first_compile, search_clock, timing_preparation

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
