"""Turns whatever a library raises on a damaged file into one line."""

from collections.abc import Iterator
from contextlib import contextmanager

from polars.exceptions import PanicException

from rechw.errors import InputError


@contextmanager
def read_errors(source: object) -> Iterator[None]:
    try:
        yield
    except (InputError, MemoryError, PermissionError):
        raise
    except (Exception, PanicException) as error:
        cause = str(error).strip().split("\n")[0][:200] or type(error).__name__
        raise InputError(f"cannot read {source}: {cause}") from error
