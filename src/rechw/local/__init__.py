"""Local searches, which improve one solution until no small change helps."""

from dataclasses import dataclass

from rechw.kernels.sweeps import HARTIGAN, LLOYD, VORONOI
from rechw.local.descent import converge
from rechw.local.nie import nie
from rechw.local.quick_transfer import with_quick_transfer
from rechw.local.solution import Solution
from rechw.local.stopping import Stopping
from rechw.points.base import Points
from rechw.points.nearest import nearest
from rechw.result import Array
from rechw.workers import Workers

_RULES = {"hartigan-wong": HARTIGAN, "voronoi-hartigan-wong": VORONOI, "lloyd": LLOYD}


@dataclass(frozen=True)
class LocalSearch:
    """One of `methods.LOCAL_SEARCHES`, and when it stops."""

    name: str
    stopping: Stopping
    quick_transfer: bool = False  # For Hartigan's rule only.

    def __call__(self, points: Points, centers: Array, workers: Workers) -> Solution:
        labels, distances = nearest(points.rows, centers, workers)
        part = points.partition(labels, len(centers), workers=workers)
        if self.name == "nie":
            solution = nie(points, part, self.stopping, workers)
        elif self.quick_transfer:
            solution = with_quick_transfer(points, part, self.stopping, workers)
        else:
            solution = converge(points, part, _RULES[self.name], self.stopping, workers)
        return solution._replace(start=centers, start_sse=float((points.weights * distances).sum()))
