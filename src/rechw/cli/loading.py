"""From a command's options to a matrix, telling the user what was read and what was left out."""

from dataclasses import asdict
from typing import TYPE_CHECKING

from rechw.cli.options import Columns, Reading
from rechw.cli.output import notice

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
    for line in features.notices:
        notice(line)
    return features
