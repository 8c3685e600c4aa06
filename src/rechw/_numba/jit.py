"""The one place that calls Numba: compile options, the disk cache and the compile notice.

Numba would optimise each function and emit its machine code once on its own, and again inside
every caller. Here only a kernel that Python calls is optimised and emitted, with all that it
calls, which halves the wait on the first run.
"""

import hashlib
import pickle
from collections.abc import Callable
from contextlib import suppress
from functools import cache, wraps
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import caching, codegen, compiler, types
from numba.core.registry import cpu_target
from numba.core.typing import templates
from numba.extending import lower_builtin

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {
    "nopython": True,
    # Named flags: the full set would also assume that there are no infinities.
    "fastmath": {"contract", "reassoc", "nsz", "arcp"},
    "error_model": "numpy",
    # Kernels allocate nothing, so they need not count references to their arrays.
    "_nrt": False,
    "no_cfunc_wrapper": True,
}


@cache
def _source_digest() -> str:
    """Numba watches only a kernel's own file, but callees and options live in the others."""
    package = Path(__file__).parents[1]
    sources = sorted([*package.glob("kernels/**/*.py"), *package.glob("_numba/**/*.py")])
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()


class _CacheFiles(caching.IndexDataCacheFile):
    """One file a signature, named by its hash. Numba's shared index races between processes."""

    def _name(self, key: Any) -> str:
        signature, processor = key[:2]
        identity = (signature, processor, _source_digest(), self._version, numba.config.BOUNDSCHECK)
        return self._data_name_pattern.replace("{number:d}", _short_hash(repr(identity)))

    def save(self, key: Any, data: Any) -> None:
        with suppress(OSError):
            self._save_data(self._name(key), data)

    def load(self, key: Any) -> Any:
        with suppress(OSError, EOFError, pickle.UnpicklingError):
            return self._load_data(self._name(key))
        return None


class _Cache(caching.FunctionCache):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file.__class__ = _CacheFiles

    def load_overload(self, signature: Any, target: Any) -> Any:
        # Numba would first import its whole compiler and SciPy, which cached code does not need.
        return self._load_overload(signature, target)


def _short_hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:20]


class _OptimizedWhole(codegen.JITCodeLibrary):
    """Code that is optimised when all its parts are linked, and not each part before that."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout


class _KernelCompiler(compiler.Compiler):
    def compile_extra(self, function: Any) -> Any:
        self.state.library = _OptimizedWhole(self.state.targetctx.codegen(), function.__name__)
        self.state.library.enable_object_caching()
        return super().compile_extra(function)


class _Unoptimized(_OptimizedWhole):
    """Code that is only ever linked into a kernel."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


def _let_kernels_call(name: Function, choose: Callable[..., Any], *, inline: bool) -> Function:
    """In kernels, `name` stands for the function that `choose` picks by the argument types."""

    @cache
    def compiled(arguments: tuple[Any, ...]) -> Any:
        flags, target = compiler.Flags(), cpu_target.target_context
        cpu_target.options.parse_as_flags(flags, {**_OPTIONS, "no_cpython_wrapper": True})
        flags.no_compile, flags.forceinline = True, inline
        library = _Unoptimized(target.codegen(), name.__name__)
        body = choose(*arguments)
        return compiler.compile_extra(
            cpu_target.typing_context, target, body, arguments, None, flags, {}, library
        )

    class Typing(templates.AbstractTemplate):
        key = name

        def generic(self, arguments: Any, _: Any) -> Any:
            # One version serves every width of integer and every constant.
            plain = (types.int64 if isinstance(a, types.Integer) else a for a in arguments)
            return compiled(tuple(map(types.unliteral, plain))).signature

    templates.infer_global(name, types.Function(Typing))

    @lower_builtin(name, types.VarArg(types.Any))
    def call(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        callee = compiled(signature.args)
        context.add_linking_libs([callee.library])
        return context.call_internal(builder, callee.fndesc, signature, values)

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


def kernel(function: Function) -> Function:
    """Compile on first call, release the GIL and cache on disk. It may not allocate arrays."""

    @cache
    def dispatcher() -> Any:
        compiled = numba.jit(nogil=True, pipeline_class=_KernelCompiler, **_OPTIONS)(function)
        with suppress(RuntimeError):  # No directory is writable: compile in every process.
            compiled._cache = _Cache(function)
        return compiled

    @wraps(function)
    def entry(*arguments: Any) -> Any:
        return dispatcher()(*arguments)

    entry.__dict__["dispatcher"] = dispatcher
    return _let_kernels_call(cast(Function, entry), lambda *_: function, inline=False)
