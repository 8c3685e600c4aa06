"""Results go to standard output and notices to standard error. Users' text stays text."""

import json
import math
import sys
from collections.abc import Iterable, Sequence
from typing import Any, TextIO


def plain(text: object) -> str:
    """Control characters spelled out, so that a cell cannot steer the terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text))


def _write(text: str, stream: TextIO) -> None:
    print(*map(plain, text.split("\n")), sep="\n", file=stream, flush=True)


def say(text: str = "") -> None:
    """Print part of the result."""
    _write(text, sys.stdout)


def notice(text: str) -> None:
    """Tell the user something that is not part of the result."""
    _write(text, sys.stderr)


def number(value: float, digits: int = 4) -> str:
    """At least `digits` significant digits, with an exponent only for the very large or small."""
    if 10 ** (digits - 1) <= abs(value) < 1e9:
        return f"{value:,.0f}"
    return f"{value:,.{digits}g}"


def print_table(
    headers: Sequence[str], rows: Iterable[Sequence[Any]], left: Sequence[int] = ()
) -> None:
    """Aligned columns, flush right unless their position is in `left`. No cell is cut short."""
    from rich.cells import cell_len

    lines = [[_cell(value) for value in row] for row in (headers, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        gaps = [" " * (width - cell_len(cell)) for cell, width in zip(line, widths, strict=True)]
        cells = [cell + gaps[i] if i in left else gaps[i] + cell for i, cell in enumerate(line)]
        say("  ".join(cells).rstrip())


def _cell(value: Any) -> str:
    return number(value) if isinstance(value, float) else plain("" if value is None else value)


def print_json(value: Any) -> None:
    """One line of strict JSON. Arrays become lists, and NaN and infinity become null."""
    print(json.dumps(_jsonable(value), allow_nan=False), flush=True)


def _jsonable(value: Any) -> Any:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: _jsonable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_jsonable(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
