"""From a command's options to what the library takes, and from its notices to the user."""

import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, fields
from pathlib import Path
from typing import TYPE_CHECKING

from rechw.cli.options import Columns, Reading
from rechw.cli.output import notice, plain
from rechw.errors import InputError

if TYPE_CHECKING:
    from rechw.tables.features import Features

_KEYWORDS = [*(field.name for field in (*fields(Reading), *fields(Columns))), "labels", "noise"]
_KEYWORDS += ["plot", "report"]
# Messages quote the user's own text in single quotes, and that is left alone.
_KEYWORD = re.compile(
    rf"""(?<!\w)'[^']*'|\b({"|".join(_KEYWORDS)})=(?:"([^"]*)"|(\d+|True|False)|\.\.\.)"""
)


def with_flags(message: str) -> str:
    """The library's message with its keywords as options: missing="drop" as --missing drop."""

    def flag(match: re.Match[str]) -> str:
        if not match[1]:
            return match[0]
        name, value = match[1].replace("_", "-"), match[2] or match[3]
        if value in (None, "True", "False"):
            return f"--no-{name}" if value == "False" else f"--{name}"
        return f"--{name} {shlex.quote(value)}"

    return _KEYWORD.sub(flag, message)


def tell(notices: Iterable[str]) -> list[str]:
    """Print the library's notices, and return them as they were printed."""
    lines = list(map(with_flags, notices))
    for line in lines:
        notice(plain(line))
    return lines


def load_features(
    data: str, reading: Reading, columns: Columns, metric: str | None = None
) -> "Features":
    from rechw.tables.features import read_features

    features = read_features(data, **asdict(reading), **asdict(columns), metric=metric)
    tell(features.notices)
    return features


def check_outputs(outputs: Iterable[Path | None], inputs: Sequence[Path | str | None]) -> None:
    """Before any work: each output can be written, and is neither an input nor another output."""
    from rechw.io.atomic import check_destination

    paths = list(filter(None, outputs))
    for path in paths:
        # With `- < FILE`, the input has no name of its own.
        check_destination(path, ["/dev/stdin" if source == "-" else source for source in inputs])
    if len({path.resolve() for path in paths}) < len(paths):
        raise InputError("two outputs have the same name")


def check_row_output(output: Path | None, data: str) -> None:
    """Before any work: -o names a format for a file's rows, or a new folder for a folder's."""
    from rechw.io.atomic import check_new_folder
    from rechw.io.reading import is_folder
    from rechw.io.writing import check_format

    if output and is_folder(data):
        check_new_folder(output, data)
    elif output:
        check_format(output)


@contextmanager
def workers_for(data: str, scheduler: str | None, jobs: int | None) -> Iterator[None]:
    """A Dask cluster if DATA is a folder, and otherwise nothing."""
    from rechw import distributed
    from rechw.io.reading import is_folder

    if not is_folder(data):
        if scheduler:
            raise InputError(
                f"--scheduler needs Parquet files or a Zarr array; {data} is not a folder"
            )
        yield
        return
    distributed.require_dask()
    from distributed import KilledWorker

    try:
        with distributed.cluster(scheduler, n_workers=jobs):
            yield
    except KilledWorker:
        raise InputError(
            "several workers died on the same piece, most likely for lack of memory; "
            "fewer workers (--jobs) have more memory each"
        ) from None
