"""The fast way to compile kernels, through parts of Numba that are not public.

Any of this may fail with another Numba: on import, on a declaration, or when a kernel compiles.
"""

from rechw._numba.hooks.compiling import define, define_field, dispatcher, withdraw

__all__ = ["define", "define_field", "dispatcher", "withdraw"]
