"""How large a file may be, checked before it is unpacked."""

import zipfile
from pathlib import Path
from typing import IO

from rechw.errors import InputError
from rechw.limits import memory_limit, require_memory

MAX_TABLE_COLUMNS = 100_000
MAX_MATRIX_COLUMNS = 2**24
# The bytes, the decoded text, the cells and the numbers are all held at once.
MEMORY_PER_TEXT_BYTE = 8
# However sparse a column is, it has a name, a scale, a mean and a place in every centre.
MEMORY_PER_COLUMN = 400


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
    limit = memory_limit() / MEMORY_PER_TEXT_BYTE
    chunks, size = [], 0
    while chunk := stream.read(2**26):
        chunks.append(chunk)
        size += len(chunk)
        if size > limit:
            raise InputError(
                f"{source} holds more than {limit / 2**30:,.1f} GiB of text, which is too much "
                "for this machine's memory; a folder of Parquet files can be of any size"
            )
    return b"".join(chunks)
