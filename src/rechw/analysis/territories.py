"""Names for clusters of places, from where each lies as seen from the middle of all of them."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from rechw.profiles import readable
from rechw.result import Array
from rechw.sphere import courses

_WINDS = (
    *("north", "north-north-east", "north-east", "east-north-east"),
    *("east", "east-south-east", "south-east", "south-south-east"),
    *("south", "south-south-west", "south-west", "west-south-west"),
    *("west", "west-north-west", "north-west", "north-north-west"),
)
_RINGS = {1: ("",), 2: ("inner ", "outer "), 3: ("inner ", "midway ", "outer ")}
# A territory is beyond another only if it is this many times as far out. Nearer ones are beside it.
_BEYOND = 1.3
# The central territory is this many times nearer to the middle than any other.
_CENTRAL = 2
# Further than this, a course curves too much to say where a place lies on a map.
_FURTHEST_KM = 4000


def territory_names(centers: Array, middle: Array) -> list[str]:
    """A name such as "Outer north-east" for each of (K, 2) centres in degrees."""
    km, bearings = courses(middle, centers)
    if km.max() > _FURTHEST_KM:
        return [f"Around {_coordinates(*center)}" for center in centers]
    outwards, names = np.argsort(km, kind="stable").tolist(), {}
    if (_CENTRAL * km[outwards[0]] <= km[outwards[1:]]).all():
        names[outwards[0]] = "centre"
    for n_winds in (8, 16):
        for wind, group in _by_wind([j for j in outwards if j not in names], bearings, n_winds):
            is_in_rings = (km[group[1:]] >= _BEYOND * km[group[:-1]]).all()
            if len(group) in _RINGS and is_in_rings:
                names |= {j: ring + wind for j, ring in zip(group, _RINGS[len(group)], strict=True)}
            elif n_winds == 16:
                names |= {j: f"{wind}, {readable(km[j], 2)} km" for j in group}
    return [names[j].capitalize() for j in range(len(centers))]


def territory_positions(centers: Array, middle: Array, radii: Array) -> list[str]:
    """For each centre, where it lies and how far its furthest row is from it, in km."""
    km, bearings = courses(middle, centers)
    places = [
        _coordinates(*center)
        if km.max() > _FURTHEST_KM
        else f"{readable(distance, 2)} km {_wind(bearing, 16)} of the middle"
        for center, distance, bearing in zip(centers, km, bearings, strict=True)
    ]
    pairs = zip(places, radii, strict=True)
    return [f"{place}; its furthest row is {readable(r, 2)} km from there" for place, r in pairs]


def _by_wind(members: list[int], bearings: Array, n_winds: int) -> Iterable[tuple[str, list[int]]]:
    groups = defaultdict(list)
    for j in members:
        groups[_wind(bearings[j], n_winds)].append(j)
    return groups.items()


def _wind(bearing: float, n_winds: int) -> str:
    return _WINDS[round(bearing / 360 * n_winds) % n_winds * (len(_WINDS) // n_winds)]


def _coordinates(latitude: float, longitude: float) -> str:
    north, east = "N" if latitude >= 0 else "S", "E" if longitude >= 0 else "W"
    return f"{abs(latitude):.1f}°{north} {abs(longitude):.1f}°{east}"
