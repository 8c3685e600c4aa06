"""What both ways of compiling have in common, so that a kernel means the same in each."""

from collections.abc import Iterable
from typing import Any

from numba import types

OPTIONS = {
    "nopython": True,
    # Named flags: the full set would also assume that there are no infinities.
    "fastmath": {"contract", "reassoc", "nsz", "arcp"},
    "error_model": "numpy",
}


def widened(arguments: Iterable[Any]) -> tuple[Any, ...]:
    """The types that a routine is compiled for: one version serves all integers and constants."""
    plain = (types.int64 if isinstance(kind, types.Integer) else kind for kind in arguments)
    return tuple(map(types.unliteral, plain))
