"""The safe path takes over from hooks that fail, and the clock that leaves out compiling."""

import threading
import time

import numpy as np
import pytest
from programs import PREDICT, run

from rechw._numba import kernel, on_first_compile, search_clock

# A kernel with all that the two paths do differently. The sum is of 2 to 17, and 3 more.
KERNEL = """
import typing, warnings, numpy as np
warnings.showwarning = lambda message, category, *_: print(category.__name__)
from rechw._numba import kernel, passed_by_address, routine, specialized, trailing_zeros
from rechw._numba.simd import load, store, total

@passed_by_address
class Arrays(typing.NamedTuple):
    line: object
    table: object

@specialized(lambda arrays, *_: {1: lambda arrays, a, b: a - b}[arrays.fields[0].ndim])
def difference(arrays, a, b): ...

@routine
def copy(arrays, first):
    store(arrays.table, (1, 0), load(arrays.line, first))

@kernel
def answer(arrays, first):
    copy(arrays, first)
    is_signed = difference(arrays, np.uint32(1), np.uint32(2)) < 0
    return total(load(arrays.table, (1, 0))) * is_signed + trailing_zeros(8)

arrays = Arrays(np.arange(18.0), np.zeros((2, 16)))
"""
PRELUDE = """
import sys, numba
from numba.core import caching, cgutils, codegen, compiler
def fail(*_, **__): raise TypeError("changed")
def fail_for_rechw(owner, name):
    original = getattr(owner, name)
    def changed(*arguments, **keywords):
        is_rechw = sys._getframe(1).f_globals["__name__"].startswith("rechw")
        return (fail if is_rechw else original)(*arguments, **keywords)
    setattr(owner, name, changed)
"""
CHANGES = {
    "a class is missing": "del caching.CompileResultCacheImpl",
    "a module is missing": "sys.modules['rechw._numba.hooks.compiling'] = None",
    "a declaration fails": "fail_for_rechw(numba.core.typing.templates, 'infer_global')",
    "the cache fails": "caching.CompileResultCacheImpl.__init__ = fail",
    "a routine fails to compile": "fail_for_rechw(compiler, 'compile_extra')",
    "a kernel fails to compile": "fail_for_rechw(compiler.Compiler, 'compile_extra')",
    "code generation fails": "fail_for_rechw(cgutils, 'get_item_pointer')",
}


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_the_safe_path_takes_over_with_one_warning(change):
    program = f"{PRELUDE}{change}{KERNEL}{PREDICT}print(answer(arrays, 2), predict())"
    assert run(program, RECHW_SAFE_NUMBA=0) == "SafePathWarning\n155.0 [1 1 0 0]\n"


def test_it_takes_over_after_some_kernels_have_run():
    program = f"""{PRELUDE}{KERNEL}
print(answer(arrays, 2))
fail_for_rechw(compiler.Compiler, "compile_extra")
print(answer(arrays, np.int32(2)), answer(arrays, 2))
"""
    assert run(program, RECHW_SAFE_NUMBA=0) == "155.0\nSafePathWarning\n155.0 155.0\n"


@pytest.mark.parametrize("safe", [0, 1])
def test_the_variable_chooses_the_path_and_both_check_the_bounds_of_vectors(safe):
    program = f"""{KERNEL}
import sys
print(answer(arrays, 2), "rechw._numba.hooks" in sys.modules)
try:
    answer(arrays, 3)
except IndexError:
    print("refused")
"""
    text = run(program, RECHW_SAFE_NUMBA=safe, NUMBA_BOUNDSCHECK=1)
    assert text == f"155.0 {not safe}\nrefused\n"


def test_without_the_compiler_there_is_one_clear_error():
    program = """
import rechw
try:
    rechw.KMeans(2).fit([[0], [1], [5]])
except rechw.InputError as error:
    print(error)
"""
    assert run(program, NUMBA_DISABLE_JIT=1).endswith("unset NUMBA_DISABLE_JIT\n")


def test_the_clock_stands_still_in_every_thread_while_a_kernel_compiles():
    namespace, readings = {}, []
    exec("def first(values): return values[0]", namespace)  # Without a file, it is never cached.

    def read_twice():
        readings.append(search_clock())
        time.sleep(0.01)
        other = threading.Thread(target=lambda: readings.append(search_clock()))
        other.start()
        other.join()

    before = search_clock()
    with on_first_compile(read_twice):
        assert kernel(namespace["first"])(np.ones(1)) == 1
    read_twice()
    assert before <= readings[0] == readings[1] <= readings[2] < readings[3]


def test_the_clock_runs_on_after_an_interrupted_compile():
    namespace = {}
    exec("def nothing(): pass", namespace)

    def interrupt():
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), on_first_compile(interrupt):
        kernel(namespace["nothing"])()
    before = search_clock()
    time.sleep(0.01)
    assert search_clock() > before
