"""What joining and leaving a cluster cost. `partition` describes the methods.

Each `joining_cost` is plain arithmetic, so it also runs uncompiled on NumPy arrays.
"""

import math
from typing import Any, NamedTuple

from rechw._numba.simd import positive_part, root
from rechw.kernels.partition import Partition, square_of_mean
from rechw.result import Array

# A mean of unit rows that is shorter than this has no direction to speak of.
_SHORTEST_MEAN = 1e-7


class SquaredDistance(NamedTuple):
    """A cluster costs the weighted sum of its rows' squared distances to their mean."""

    @staticmethod
    def joining_cost(_: Any, squared_distance: Any, ratio: Any, mean: Any, point: Any) -> Any:
        return squared_distance / (ratio + 1)

    @staticmethod
    def leaving_gain(_: Any, squared_distance: float, ratio: float, mean: Any, point: Any) -> float:
        return squared_distance / (1 - ratio)

    @staticmethod
    def row_length(part: Partition, row: int) -> float:
        return 1.0

    @staticmethod
    def mean_length(part: Partition, cluster: int) -> float:
        return 1.0


class Cosine(NamedTuple):
    """A cluster costs 2 (the weighted sum of its rows' lengths - the length of its sum).

    For unit rows, that is the weighted sum of their squared distances to the unit centre. In both
    methods, `turn` is 2 |mean| |point| (1 - cos), and no two nearly equal lengths are subtracted.
    """

    row_lengths: Array  # (N,)

    @staticmethod
    def joining_cost(_: Any, squared_distance: Any, ratio: Any, mean: Any, point: Any) -> Any:
        turn = positive_part(squared_distance - (mean - point) * (mean - point))
        aligned = mean + ratio * point  # The new sum's length over the old mass, were cos 1.
        return 2 * turn / (aligned + root(positive_part(aligned * aligned - ratio * turn)) + 1e-30)

    @staticmethod
    def leaving_gain(
        part: Partition, squared_distance: float, ratio: float, mean: Any, point: Any
    ) -> float:
        if ratio == 0 and mean < _SHORTEST_MEAN:
            return 2.0 * point
        turn = max(0.0, squared_distance - (mean - point) ** 2)
        # Rounding must not make a row that is nearly all of its cluster look more than all.
        aligned = mean - ratio * point * (1 - min(1.0, part.tally[0].epsilon) / 4)
        rest = math.sqrt(aligned * aligned + ratio * turn)
        return 2 * (rest - aligned) / ratio if aligned < 0 else 2 * turn / (aligned + rest + 1e-30)

    @staticmethod
    def row_length(part: Partition, row: int) -> float:
        return part.objective.row_lengths[row]

    @staticmethod
    def mean_length(part: Partition, cluster: int) -> float:
        return math.sqrt(square_of_mean(part, cluster))
