"""What joining and leaving a cluster cost. `partition` describes the methods.

Each `joining_cost` is plain arithmetic, so it also runs uncompiled on NumPy arrays.
"""

from typing import Any, NamedTuple

from rechw.kernels.partition import Partition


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
