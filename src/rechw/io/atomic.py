"""Writes that either finish or leave the disk as it was."""

import os
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from rechw.errors import InputError

Location = str | os.PathLike[str]

_OTHER_FORMATS = {
    *(".csv", ".tsv", ".txt", ".xlsx", ".xls", ".parquet", ".pq", ".arff", ".pa", ".zarr"),
    *(".npy", ".npz", ".mat", ".h5", ".pkl", ".pickle", ".joblib", ".pt", ".onnx", ".gz", ".zip"),
    *(".png", ".svg", ".jpg", ".pdf", ".docx", ".md"),
}


def check_destination(path: Location, inputs: Iterable[Location | None] = ()) -> None:
    """Refuse a path that cannot be written, or that is one of `inputs`, before any work."""
    path = Path(path)
    folder = path.resolve().parent
    if path.exists() and not path.is_file():
        raise InputError(f"cannot write {path}: it exists and is not a regular file")
    if not folder.is_dir():
        raise InputError(f"cannot write {path}: there is no folder {path.parent}")
    if not os.access(folder, os.W_OK) or (path.exists() and not os.access(path, os.W_OK)):
        raise InputError(f"cannot write {path}: permission denied")
    for source in filter(None, inputs):
        if not (path.exists() and Path(source).exists()):
            continue
        is_part = path.resolve().is_relative_to(Path(source).resolve()) and path.suffix != ".rechw"
        if is_part or path.samefile(source):
            raise InputError(f"{path} is an input and will not be replaced; choose another name")


def check_suffix(path: Location, suffix: str) -> None:
    """Refuse a name that promises another format than the one that `suffix` stands for."""
    if (given := Path(path).suffix.lower()) in _OTHER_FORMATS:
        raise InputError(f"cannot write {path}: it would not be a {given} file; end it in {suffix}")


def check_new_folder(path: Location, source: Location) -> None:
    path = Path(path)
    if os.path.lexists(path):
        raise InputError(f"{path} exists, and a folder replaces nothing; choose a new name")
    if path.suffix.lower() in _OTHER_FORMATS - {".parquet", ".zarr"}:
        raise InputError(f"the rows of a folder are written as a folder, not as {path.suffix}")
    if path.resolve().is_relative_to(Path(source).resolve()):
        raise InputError(f"{path} is inside the input {source}; choose another place")
    check_destination(path)


@contextmanager
def atomic_folder(path: Location) -> Iterator[Path]:
    """Yield a scratch folder that becomes `path` if the block succeeds."""
    scratch = Path(path).resolve().with_name(f".rechw-{uuid.uuid4().hex[:12]}")
    try:
        scratch.mkdir()
        yield scratch
        scratch.rename(path)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


@contextmanager
def atomic_write(path: Location) -> Iterator[Path]:
    """Yield a scratch path, with the same suffix, that becomes `path` if the block succeeds."""
    check_destination(path)
    target = Path(path).resolve()
    scratch = target.with_name(f".rechw-{uuid.uuid4().hex[:12]}{Path(path).suffix}")
    try:
        scratch.touch(exist_ok=False)
        if target.exists():  # A private file stays private, also while it is being written.
            shutil.copymode(target, scratch)
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.replace(target)
    except OSError as error:
        raise OSError(error.errno, f"cannot write {path}: {error.strerror or error}") from error
    finally:
        scratch.unlink(missing_ok=True)
