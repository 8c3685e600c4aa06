"""From a command's options to a matrix, telling the user what was read and what was left out."""

from collections.abc import Iterable, Sequence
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
    from rechw.files.reading import read_table

    return read_table(data, **asdict(reading))


def load_features(data: str, reading: Reading, columns: Columns) -> "Features":
    """The rows to cluster. `.scaled` is what to fit; `.X` is the same in original units.

    Also `.names`, `.weights`, `.truth`, `.scaling`, `.kept` (mask over the rows) and `.table`.
    """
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
