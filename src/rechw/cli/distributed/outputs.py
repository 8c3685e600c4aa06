"""The folder that `-o` names, which appears only when it is complete."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rechw.cli.distributed.pieces import Piece, prepare_output
from rechw.cli.loading import check_outputs
from rechw.errors import InputError
from rechw.files.atomic import check_destination
from rechw.files.writing import LABEL_FORMATS, TABLE_FORMATS


def check_folder_outputs(
    data: Path, output: Path | None, save: Path | None = None, init: str | None = None
) -> None:
    if output and os.path.lexists(output):
        raise InputError(f"{output} exists, and a folder replaces nothing; choose a new name")
    if output and output.suffix.lower() in {*TABLE_FORMATS, *LABEL_FORMATS} - {".parquet"}:
        raise InputError(f"the rows of a folder are written as a folder, not as {output.suffix}")
    if output and output.resolve().is_relative_to(data.resolve()):
        raise InputError(f"{output} is inside the input {data}; choose another place")
    if save and save.exists() and save.resolve().is_relative_to(data.resolve()):
        check_destination(save, [] if save.suffix == ".rechw" else [save])
    check_outputs([output, save], [init])


@contextmanager
def atomic_folder(path: Path | None, pieces: list[Piece]) -> Iterator[Path | None]:
    """Yield a scratch folder that becomes `path` if the block succeeds."""
    if path is None:
        yield None
        return
    scratch = path.resolve().with_name(f".rechw-{uuid.uuid4().hex[:12]}")
    try:
        scratch.mkdir()
        prepare_output(scratch, pieces)
        yield scratch
        scratch.rename(path)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
