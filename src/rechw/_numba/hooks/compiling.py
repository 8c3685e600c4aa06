"""Compiles each kernel as one piece.

Numba would optimise each function and emit its machine code once on its own, and again inside
every caller. Here only a kernel that Python calls is optimised and emitted, with all that it
calls, which halves the wait on the first run.
"""

import threading
from collections.abc import Callable
from functools import cache
from typing import Any

import numba
from llvmlite import binding
from numba.core import codegen, compiler, types
from numba.core.registry import cpu_target
from numba.core.typing import templates
from numba.extending import lower_builtin, lower_getattr_generic

from rechw._numba.by_address import Address, load_field
from rechw._numba.hooks.disk_cache import disk_cache
from rechw._numba.hooks.vector_access import INSTRUCTIONS
from rechw._numba.options import OPTIONS, widened
from rechw._numba.preparation import preparing

# Kernels allocate nothing, so they need not count references to their arrays.
_OPTIONS = {**OPTIONS, "_nrt": False, "no_cfunc_wrapper": True}

_withdrawn = threading.Event()


def withdraw() -> None:
    """Stop answering for the names that were defined, so that other definitions apply."""
    _withdrawn.set()


def _override(base: type) -> Callable[[Any], Any]:
    """Fail on import if a method no longer replaces one of Numba's."""

    def checked(method: Any) -> Any:
        getattr(base, method.__name__)
        return method

    return checked


class _OptimizedWhole(codegen.JITCodeLibrary):
    """Code that is optimised when all its parts are linked, and not each part before that."""

    @_override(codegen.JITCodeLibrary)
    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    @_override(codegen.JITCodeLibrary)
    def _optimize_final_module(self) -> None:
        # Numba would first make a pass for the sake of reference counts, which kernels lack.
        passes = self._codegen._module_pass_manager()
        manager, *builder = passes if isinstance(passes, tuple) else (passes,)
        manager.run(self._final_module, *builder)


class _Unoptimized(_OptimizedWhole):
    """Code that is only ever linked into a kernel."""

    @_override(codegen.JITCodeLibrary)
    def _optimize_final_module(self) -> None:
        pass

    @_override(codegen.JITCodeLibrary)
    def _finalize_final_module(self) -> None:
        self._finalized = True

    @_override(codegen.JITCodeLibrary)
    def _get_module_for_linking(self) -> Any:
        # Numba would copy the module, to keep the original for running.
        self._ensure_finalized()
        for function in self._final_module.functions:
            if not function.is_declaration and function.linkage == binding.Linkage.external:
                function.linkage = "linkonce_odr"
        return self._final_module


class _KernelCompiler(compiler.Compiler):
    @_override(compiler.Compiler)
    def compile_extra(self, function: Any) -> Any:
        self.state.library = _OptimizedWhole(self.state.targetctx.codegen(), function.__name__)
        self.state.library.enable_object_caching()
        return super().compile_extra(function)


def _register(name: Any, signature_of: Callable[..., Any], generate: Callable[..., Any]) -> None:
    class Typing(templates.AbstractTemplate):
        key = name

        def generic(self, arguments: Any, _: Any) -> Any:
            return None if _withdrawn.is_set() else signature_of(*arguments)

    templates.infer_global(name, types.Function(Typing))
    lower_builtin(name, types.VarArg(types.Any))(generate)


def define(name: Callable[..., Any], choose: Callable[..., Any], *, inline: bool) -> None:
    """In kernels, `name` stands for the function that `choose` picks by the argument types."""
    if instruction := INSTRUCTIONS.get(f"{name.__module__}.{name.__name__}"):
        _register(name, *instruction)
        return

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

    def call(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        callee = compiled(signature.args)
        context.add_linking_libs([callee.library])
        return context.call_internal(builder, callee.fndesc, signature, values)

    _register(name, lambda *arguments: compiled(widened(arguments)).signature, call)


@templates.infer_getattr
class _FieldTyping(templates.AttributeTemplate):
    key = Address

    def generic_resolve(self, address: Address, name: str) -> Any:
        return None if _withdrawn.is_set() else address.fields[address.position_of(name)]


@lower_getattr_generic(Address)
def _read_field(context: Any, builder: Any, address: Address, pointer: Any, name: str) -> Any:
    return load_field(builder, address, pointer, name)


def define_field(name: str) -> None:
    """Nothing to do: the two functions above serve every field."""


def dispatcher(function: Callable[..., Any]) -> Any:
    """`function` as Python calls it: loaded or compiled for each new set of argument types."""
    compiled = numba.jit(nogil=True, pipeline_class=_KernelCompiler, **_OPTIONS)(function)
    compiled._cache = disk_cache(function) or compiled._cache
    compiled._compile_for_args = preparing()(compiled._compile_for_args)
    return compiled
