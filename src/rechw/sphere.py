"""Places on the Earth: (N, 2) latitudes and longitudes in degrees, and points on a sphere."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from rechw.preprocessing import Scaling, checked_width
from rechw.result import Array

EARTH_RADIUS_KM = 6371.0088  # The mean radius.
# 1 - cos, times this, is the square of the straight distance in km.
KM2_PER_COST = 2 * EARTH_RADIUS_KM**2


@dataclass(frozen=True, eq=False)
class SphereScaling(Scaling):
    """From degrees to (N, 3) points in km from the Earth's centre, which cosine then clusters."""

    def transform(self, X: Any) -> Array:
        return unit_vectors(np.asarray(checked_width(X, 2)))

    def inverse_transform(self, centers: Any) -> Array:
        return as_degrees(np.asarray(checked_width(centers, 3)))


ON_SPHERE = SphereScaling("sphere", np.zeros(2), np.ones(2))


def unit_vectors(degrees: Array) -> Array:
    latitudes, longitudes = np.radians(degrees, dtype=np.float64).T
    rings = np.cos(latitudes)
    points = rings * np.cos(longitudes), rings * np.sin(longitudes), np.sin(latitudes)
    return EARTH_RADIUS_KM * np.column_stack(points)


def as_degrees(points: Array) -> Array:
    """The places above (N, 3) points, with longitudes from -180 to 180."""
    x, y, z = points.T
    return np.degrees(np.column_stack([np.arctan2(z, np.hypot(x, y)), np.arctan2(y, x)]))


def kilometres(cosine_distances: Any) -> Any:
    """Along the great circle, for values of 1 - cos."""
    return 2 * EARTH_RADIUS_KM * np.arcsin(np.sqrt(cosine_distances / 2).clip(max=1))


def courses(start: Array, ends: Array) -> tuple[Array, Array]:
    """From one place to each of (N, 2): the km, and the degrees clockwise from north."""
    latitude, longitude = start
    # The directions at the start: up, and along the ground to the north and to the east.
    axes = unit_vectors(np.array([start, [latitude + 90, longitude], [0, longitude + 90]]))
    up, north, east = axes @ unit_vectors(ends).T
    km = EARTH_RADIUS_KM * np.arctan2(np.hypot(north, east), up)
    return km, np.degrees(np.arctan2(east, north)) % 360


def western_edge(longitudes: Array) -> float:
    """The longitude in the middle of the widest gap between these, where a map is best cut."""
    ordered = np.sort(longitudes % 360)
    gaps = np.diff(ordered, append=ordered[0] + 360)
    return float(ordered[gaps.argmax()] + gaps.max() / 2) % 360 - 360


def east_of(edge: float, longitudes: Array) -> Array:
    """The same longitudes, within the 360 degrees that start at an edge."""
    return longitudes - 360 * np.floor((longitudes - edge) / 360)
