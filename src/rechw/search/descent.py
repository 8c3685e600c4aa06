"""The descent over all rows of a large level, or of the data."""

from rechw.kernels.partition import Partition
from rechw.kernels.sweeps import HARTIGAN
from rechw.local.descent import converge
from rechw.local.neighbours import descend_by_neighbours, suits_neighbours
from rechw.local.stopping import Stopping
from rechw.search.task import Task


def descend_all(task: Task, part: Partition, stopping: Stopping) -> tuple[int, bool]:
    """Hartigan's rule on a freshly summed partition, as `converge`. Neighbours come first."""
    points, workers, n_sweeps = task.points, task.workers, 0
    if "neighbours" in task.rules and suits_neighbours(points, task.k):
        n_sweeps = descend_by_neighbours(points, part, stopping, workers)
        if stopping.tol or stopping.is_due(n_sweeps):
            return n_sweeps, False
        points.add_up(part, workers)
    more, converged = converge(points, part, HARTIGAN, stopping.after(n_sweeps), workers)
    return n_sweeps + more, converged
