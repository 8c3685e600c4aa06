"""Columns of latitude and longitude."""

import re

import numpy as np

from rechw.errors import InputError
from rechw.tables.encoder import Readout
from rechw.tables.names import Lookup, Names

# What comes before or after the word must be the same in both names, as in pickup_lat, pickup_lon.
_LATITUDE = re.compile(r"(?i)(|.*[\W_])lat(?:itude)?(|[\W_].*)")
_LONGITUDE = re.compile(r"(?i)(|.*[\W_])(?:lon|long|lng|longitude)(|[\W_].*)")
_RANGES = ("latitude", -90, 90), ("longitude", -180, 360)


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
    return None if _first_fault(readout, pairs[0]) else pairs[0]


def require_degrees(readout: Readout) -> None:
    """For a readout of a latitude and a longitude."""
    if readout.X.shape[1] != 2 or readout.indicators:
        raise InputError("coordinates=... takes two columns of numbers, in degrees")
    if fault := _first_fault(readout, readout.sources):
        raise InputError(fault)


def _first_fault(readout: Readout, pair: list[str]) -> str | None:
    for name, (noun, low, high) in zip(pair, _RANGES, strict=True):
        values = readout.X[:, readout.owners.index(name)]
        for row in np.flatnonzero((values < low) | (values > high))[:1].tolist():
            place = readout.table.place(row, name)
            return (
                f"{place}: {values[row]:g} is not a {noun}, which is from {low} to {high} degrees"
            )
    return None
