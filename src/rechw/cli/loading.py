"""From a command's options to a matrix, telling the user what was read and what was left out."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from rechw.cli.options import Columns, Reading
from rechw.cli.output import notice, plain
from rechw.errors import InputError

if TYPE_CHECKING:
    from rechw.files.features import Features
    from rechw.files.table import Table


def load_table(data: str, reading: Reading) -> "Table":
    from rechw.files.reading import PARQUET, format_of, read_table

    with _without_panics() if format_of(data) in PARQUET else nullcontext():
        return read_table(data, **asdict(reading))


@contextmanager
def _without_panics() -> Iterator[None]:
    """Before it raises an error, polars may print a Rust backtrace straight to descriptor 2."""
    saved = os.dup(2)
    try:
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        os.dup2(saved, 2)
        os.close(saved)


def load_features(data: str, reading: Reading, columns: Columns) -> "Features":
    from rechw.files.features import select_features

    features = select_features(load_table(data, reading), **asdict(columns))
    tell(features.notices)
    return features


def tell(notices: Iterable[str]) -> None:
    for line in notices:
        notice(plain(line))


def check_outputs(outputs: Iterable[Path | None], inputs: Sequence[Path | str | None]) -> None:
    """Before any work: each output can be written, and is neither an input nor another output."""
    from rechw.files.atomic import check_destination

    paths = list(filter(None, outputs))
    for path in paths:
        # With `- < FILE`, the input has no name of its own.
        check_destination(path, ["/dev/stdin" if source == "-" else source for source in inputs])
    if len({path.resolve() for path in paths}) < len(paths):
        raise InputError("two outputs have the same name")
