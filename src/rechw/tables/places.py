"""Columns of latitude and longitude."""

import re

import numpy as np

from rechw.errors import InputError
from rechw.result import Array
from rechw.tables.encoder import Readout
from rechw.tables.names import Lookup, Names

# What comes before or after the word must be the same in both names, as in pickup_lat, pickup_lon.
_LATITUDE = re.compile(r"(?i)(|.*[\W_])lat(?:itude)?(|[\W_].*)")
_LONGITUDE = re.compile(r"(?i)(|.*[\W_])(?:lon|long|lng|longitude)(|[\W_].*)")
_RANGES = ("latitude", -90, 90), ("longitude", -180, 360)
# With up to this share of the rows out of range, or one row, those rows are mistakes.
_MOST_MISTAKES = 0.1


def given_pair(lookup: Lookup, coordinates: Names) -> list[str]:
    if len(pair := lookup.all(coordinates)) != 2:
        raise InputError("coordinates=... takes two columns: the latitude, and then the longitude")
    return pair


def named_pair(readout: Readout) -> list[str] | None:
    """The features that are a latitude and a longitude by name and range, if just one pair is."""
    latitudes, longitudes = (
        [(match.groups(), name) for name in readout.numbers if (match := word.fullmatch(name))]
        for word in (_LATITUDE, _LONGITUDE)
    )
    pairs = [[lat, lon] for own, lat in latitudes for other, lon in longitudes if own == other]
    pairs = [pair for pair in pairs if set(pair) <= set(readout.sources)]
    if len(pairs) != 1:
        return None
    n_outside = _are_out_of_range(readout, pairs[0]).any(axis=1).sum()
    return pairs[0] if n_outside <= max(1, _MOST_MISTAKES * readout.X.shape[0]) else None


def require_degrees(readout: Readout, kept: Array | bool) -> None:
    """For a readout of a latitude and a longitude, in the rows that `kept` marks."""
    if readout.X.shape[1] != 2 or readout.indicators:
        raise InputError("coordinates=... takes two columns of numbers, in degrees")
    is_wrong = _are_out_of_range(readout, readout.sources) & np.reshape(kept, (-1, 1))
    for row, side in np.argwhere(is_wrong)[:1].tolist():
        noun, low, high = _RANGES[side]
        raise InputError(
            f"{readout.table.place(row, readout.sources[side])}: {readout.X[row, side]:g} is not a "
            f"{noun}, which is from {low} to {high} degrees. Mend it or, to cluster the columns "
            'as plain numbers, name them with columns=... and give scale="none"'
        )


def _are_out_of_range(readout: Readout, pair: list[str]) -> Array:
    """(N, 2) for each row's latitude and longitude."""
    _, lows, highs = zip(*_RANGES, strict=True)
    values = readout.X[:, [readout.owners.index(name) for name in pair]]
    return (values < lows) | (values > highs)
