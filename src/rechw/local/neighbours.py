"""Sweeps whose cost does not grow with K: a row sees only the centres nearest to its own."""

import numpy as np

from rechw.assign import Assigner
from rechw.kernels.partition import Partition
from rechw.kernels.sweeps import HARTIGAN
from rechw.local.stopping import Stopping
from rechw.local.sweeper import Sweeper
from rechw.points.base import Points
from rechw.points.dense import DensePoints
from rechw.workers import Workers

# The centres have moved enough for a new graph after this many sweeps.
_SWEEPS_FOR_A_GRAPH = 12
# Sweeps that gain a smaller share leave more to the moves that the graph overlooks.
_LEAST_GAIN = 2e-5


def neighbour_count(n_columns: int) -> int:
    """Enough to hold most rows' best rivals. A multiple of the six centres that a scan shares."""
    return 6 * min(11, 2 + n_columns // 2)


def suits_neighbours(points: Points, k: int) -> bool:
    """Whether the neighbours are far fewer than the centres."""
    return isinstance(points, DensePoints) and k >= max(128, 3 * neighbour_count(points.n_columns))


def descend_by_neighbours(
    points: Points, part: Partition, stopping: Stopping, workers: Workers
) -> int:
    """Improve a partition in place by Hartigan's rule, and return the number of sweeps.

    It stops short of convergence, as a row's best cluster need not be a neighbour.
    """
    least_gain, n_sweeps = max(stopping.tol, _LEAST_GAIN) * points.measure(part, workers), 0
    while not stopping.is_due(n_sweeps):
        if n_sweeps % _SWEEPS_FOR_A_GRAPH == 0:
            centers = points.objective.centers(part.engine.centers[: part.tally["k"][0]])
            graph = Assigner(centers).top(centers, neighbour_count(points.n_columns), workers)
            del centers
            # Among equal centres, or by rounding, a cluster may not be its own nearest.
            is_missing = (graph != np.arange(len(graph))[:, None]).all(axis=1)
            graph[is_missing, -1] = np.flatnonzero(is_missing)
            sweeper = Sweeper(points, part, HARTIGAN, stopping, workers, graph.view(np.uint32))
        n_sweeps += 1
        # Rounding can make up gains, but not for ever: they cannot exceed the cost.
        if not (sweeper.sweep() > least_gain > 0 and part.tally["cost"][0] > 0):
            break
    return n_sweeps
