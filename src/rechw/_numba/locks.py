"""Makes forks wait for Numba's and LLVM's locks, which are not public.

Other code than ours takes them too: the caller's own Numba functions, and the garbage collector.
"""

from llvmlite.binding import ffi
from numba.core.compiler_lock import global_compiler_lock

from rechw.forks import hold_during_forks

hold_during_forks(global_compiler_lock._lock, ffi.lib._lock._lock)
