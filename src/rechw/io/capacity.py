"""How large a file may be, and whether this process can read one, checked beforehand."""

import os
import sys
import zipfile
from functools import cache
from pathlib import Path
from typing import IO

from rechw.errors import InputError
from rechw.forks import delaying_forks
from rechw.limits import memory_limit, require_memory
from rechw.workers import thread_count

MAX_TABLE_COLUMNS = 100_000
MAX_MATRIX_COLUMNS = 2**24
# The bytes, the cells and the numbers are all held at once.
MEMORY_PER_TEXT_BYTE = 8
# However sparse a column is, it has a name, a scale, a mean and a place in every centre.
MEMORY_PER_COLUMN = 400
# What the libraries' allocators and threads reserve, however little of it they use.
ADDRESS_SPACE, ADDRESS_SPACE_PER_CORE = 7 * 2**28, 2**25


def require_polars(n_bytes: int = 0) -> None:
    """Refuse to work on a table where polars would hang or abort the process."""
    if _first_reader() != os.getpid():
        raise InputError(
            "this process was forked after a table was read, and polars' threads do not survive "
            'that; start it with multiprocessing.get_context("spawn")'
        )
    if sys.platform != "win32":
        with delaying_forks():
            import resource

        limit = resource.getrlimit(resource.RLIMIT_AS)[0]
        needed = ADDRESS_SPACE + ADDRESS_SPACE_PER_CORE * thread_count(None)
        if 0 < limit < (needed := needed + MEMORY_PER_TEXT_BYTE * n_bytes):
            raise InputError(
                f"reading a table reserves {needed / 2**30:,.1f} GiB of address space, but "
                f"ulimit -v allows {limit / 2**30:,.1f} GiB; raise it, or pass an array"
            )


@cache
def _first_reader() -> int:
    """The id of the process that first read a table. A forked child inherits the answer."""
    return os.getpid()


def check_width(n_columns: int, source: str, is_matrix: bool = False) -> None:
    limit = MAX_MATRIX_COLUMNS if is_matrix else MAX_TABLE_COLUMNS
    if n_columns > limit:
        raise InputError(f"{source} has {n_columns:,} columns; the limit is {limit:,}")
    require_memory(MEMORY_PER_COLUMN * n_columns, f"{source}, with {n_columns:,} columns,")


def check_archive(path: Path, memory_per_byte: int = 1) -> None:
    """Refuse a zip archive whose members would not fit in memory."""
    with zipfile.ZipFile(path) as archive:
        unpacked = sum(member.file_size for member in archive.infolist())
    require_memory(unpacked * memory_per_byte, f"Unpacking {path}")


def read_bounded(stream: IO[bytes], source: str) -> bytes:
    """All of a stream of text, or a refusal as soon as it is too much to work on."""
    limit = int(memory_limit()) // MEMORY_PER_TEXT_BYTE
    if len(content := stream.read(limit + 1)) > limit:
        raise InputError(
            f"{source} holds more than {limit / 2**30:,.1f} GiB of text, which is too much "
            "for this machine's memory; a folder of Parquet files can be of any size"
        )
    return content
