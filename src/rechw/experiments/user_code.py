"""Imports and calls code from outside rechw, and turns its failures into clear errors."""

import inspect
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from rechw.errors import InputError

SEED_PARAMETERS = ("rng", "random_state", "seed")


def is_import_path(value: Any) -> bool:
    """Whether `value` is text of the form `module.name`."""
    return isinstance(value, str) and "." in value and all(map(str.isidentifier, value.split(".")))


def imported(path: str) -> Any:
    """The object at `module.name`. Modules in the current folder are found too."""
    # Last on the path, so that a file there cannot replace an installed library.
    if (folder := str(Path.cwd())) not in sys.path:
        sys.path.append(folder)
    module_name, _, name = path.rpartition(".")
    with failures_explained(f"cannot import {path}"):
        module = import_module(module_name)
    if not hasattr(module, name):
        place = getattr(module, "__file__", None) or module_name
        raise InputError(f"cannot import {path}: {place} has nothing called {name!r}")
    return getattr(module, name)


def name_of(code: Any) -> str:
    """The name of a function or class, or else the object's description on one line."""
    if isinstance(code, partial):
        return f"{name_of(code.func)}({options_text(code.keywords)})"
    if hasattr(code, "__name__"):
        return code.__name__
    # The default description holds a memory address, which differs on every run.
    return type(code).__name__ if " at 0x" in repr(code) else " ".join(repr(code).split())


def options_text(options: Mapping[str, Any]) -> str:
    """`option=value,option=value`, with functions by name and arrays as the word "array"."""

    def shown(value: Any) -> str:
        if callable(value):
            return name_of(value)
        return str(value) if np.isscalar(value) or value is None else "array"

    return ",".join(f"{option}={shown(value)}" for option, value in options.items())


@contextmanager
def failures_explained(action: str) -> Iterator[None]:
    """Turn an exception into an `InputError` that gives `action`, the exception and its line."""
    try:
        yield
    except (Exception, SystemExit) as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        is_ours = Path(frame.filename).parent == Path(__file__).parent
        has_place = not is_ours and not frame.filename.startswith("<")
        place = f" ({frame.filename}, line {frame.lineno})" if has_place else ""
        raise InputError(f"{action}: {type(error).__name__}: {error}{place}") from error


def takes(function: Callable[..., Any], parameter: str) -> bool:
    """Whether `function` has a parameter of that name."""
    try:
        return parameter in inspect.signature(function).parameters
    except ValueError:  # A compiled function may have no signature.
        return False


def call(
    function: Callable[..., Any], X: Any, k: int, seed: int, weights: Any, **options: Any
) -> Any:
    """`function(X, k, **options)`, with the seed and the weights if it has parameters for them."""
    for name in SEED_PARAMETERS:
        if takes(function, name):
            options[name] = np.random.default_rng(seed) if name == "rng" else seed
            break
    if weights is not None and takes(function, "sample_weight"):
        options["sample_weight"] = weights.copy()
    with failures_explained(f"{name_of(function)}(X, k) failed with seed {seed}"):
        return function(X, k, **options)
