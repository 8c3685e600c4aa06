"""Turns what a caller lists as methods into named methods that a comparison can run."""

from collections.abc import Iterable, Mapping
from typing import Any

from rechw.errors import InputError
from rechw.experiments.builtin import Method, split_method_text
from rechw.experiments.external import ExternalMethod
from rechw.experiments.user_code import imported, is_import_path, name_of
from rechw.methods import METHODS

AnyMethod = Method | ExternalMethod


def as_method(method: Any) -> AnyMethod:
    """From a method's text, a function, an estimator, an estimator class or a `Method`."""
    if isinstance(method, AnyMethod):
        return method
    if not isinstance(method, str):
        return ExternalMethod(name_of(method), method)
    name = method.partition(":")[0].strip()
    if is_import_path(name):
        return ExternalMethod(name, imported(name), split_method_text(method)[1])
    if name not in METHODS:
        raise InputError(
            f"unknown method {name!r}; choose from {', '.join(METHODS)}, or give an import path "
            "such as sklearn.cluster.KMeans or my_module.my_function"
        )
    return Method.parse(method)


def named_methods(methods: Any) -> dict[str, AnyMethod]:
    """From one method, a list of them, or a mapping from names to them."""
    if isinstance(methods, Mapping):
        named = {str(name): as_method(method) for name, method in methods.items()}
    else:
        is_one = isinstance(methods, str) or hasattr(methods, "fit")
        methods = [methods] if is_one or not isinstance(methods, Iterable) else list(methods)
        named = {str(method): method for method in map(as_method, methods)}
    if len(named) < len(methods):
        raise InputError("two methods have the same name")
    if not named:
        raise InputError("there are no methods to compare")
    return named
