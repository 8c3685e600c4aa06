"""Local searches, which improve one solution until no small change helps."""

from dataclasses import dataclass

from rechw.assign import Assigner
from rechw.kernels.partition import Partition
from rechw.kernels.sweeps import ASK, HARTIGAN, LLOYD, VORONOI, sweep
from rechw.local.descent import converge
from rechw.local.nie import nie
from rechw.local.quick_transfer import with_quick_transfer
from rechw.local.solution import Solution
from rechw.local.stopping import UNLIMITED, Stopping
from rechw.local.sweeper import Sweeper
from rechw.points.base import Points
from rechw.result import Array
from rechw.workers import Workers


@dataclass(frozen=True)
class LocalSearch:
    """One of `methods.LOCAL_SEARCHES`, and when it stops."""

    name: str = "hartigan-wong"
    stopping: Stopping = UNLIMITED
    quick_transfer: bool = False  # For Hartigan's rule only.
    origin: Array | float = 0.0  # What was subtracted from the rows; Nie's path depends on it.

    def __call__(self, points: Points, centers: Array, workers: Workers) -> Solution:
        """The solution that these centres lead to."""
        labels, distances = Assigner(centers).nearest(points.rows, workers)
        part = points.partition(labels, len(centers), workers=workers)
        start_cost = float((points.weights * distances).sum())
        return self.improve(points, part, workers)._replace(start=centers, start_cost=start_cost)

    def improve(self, points: Points, part: Partition, workers: Workers) -> Solution:
        """The solution that a freshly summed partition leads to. The partition is changed."""
        stopping = self.stopping
        if self.name == "nie":
            return nie(points, part, self.origin, stopping, workers)
        if self.name == "lloyd":
            # The labelling and the means that made the partition were the first iteration.
            n_sweeps, converged = converge(points, part, LLOYD, stopping.after(1), workers)
            return Solution.of(points, part, n_sweeps + 1, converged, workers)
        if self.quick_transfer:
            n_sweeps, converged = with_quick_transfer(points, part, stopping, workers)
        else:
            rule = HARTIGAN if self.name == "hartigan-wong" else VORONOI
            n_sweeps, converged = converge(points, part, rule, stopping, workers)
        return Solution.of(points, part, max(1, n_sweeps), converged, workers)

    def has_move(self, points: Points, part: Partition, gain: float, workers: Workers) -> bool:
        """Whether one row of a freshly summed partition could move and gain more than this."""
        rule = HARTIGAN if self.name == "hartigan-wong" else LLOYD
        _, rows = Sweeper(points, part, rule, UNLIMITED, workers).ask()
        return any(sweep(part, row, row + 1, rule, ASK) > gain for row in rows.tolist())
