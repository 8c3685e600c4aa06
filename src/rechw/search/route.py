"""What each effort spends, and on summaries of which size."""

import math
from dataclasses import dataclass

from rechw._tune import T
from rechw.points.base import Points
from rechw.summaries.cells import suits_cells
from rechw.search.regions import MAX_PASS_WORK
from rechw.search.separation import separation
from rechw.search.task import Task
from rechw.validation import is_sparse

# A search is lengthened only up to this much work for each run of its plan.
_SHORT_RUN = 1.3e8


@dataclass(frozen=True)
class Plan:
    runs: float  # The work to spend, in runs of plain k-means.
    least_work: float  # Small problems get this much, as nobody waits for it.
    patience: float  # Fruitless work that ends a search early, in passes over the rows.
    cells_per_cluster: int  # In the coarsest summary of micro-clusters.
    rows_per_cluster: int  # In a sample, where the rows are too many for a population.
    region_rounds: int  # Where the clusters are too many for a population.
    final_tol: float  # Ends the finish on large data early.
    seeks_strays: bool  # Whether the finish first offers centres to far rows.

    def work(self, task: Task) -> float:
        plain_run = _plain_run(task.points, task.k)
        plain_run *= T("runs", 1)
        work = max(self.runs * plain_run, self.least_work * T("least", 1))
        # Many rows in overlapping clusters take longer to settle, and reward a longer search.
        most = 3.5 if suits_cells(task.points.rows) else 2.3
        slowness = min(math.sqrt(task.points.n_rows / task.k) / 10, most, _SHORT_RUN / plain_run)
        may_linger = self.least_work > 0 and T("linger", 1)
        if may_linger and self.runs * plain_run * slowness > 1.2 * work:
            slowness = min(slowness, 2 / max(separation(task), 0.1))
            return max(work, self.runs * plain_run * slowness)
        return work

    def level_sizes(self, points: Points, k: int, work: float) -> list[int]:
        """The numbers of rows in the summaries to search, rising."""

        def rows_for(n_passes: int) -> int:
            return int(min(work / n_passes, MAX_PASS_WORK / 2) / (22 + k * points.distance_work))

        if suits_cells(points.rows):
            coarse = max(T("cpc", self.cells_per_cluster) * k, 256)
            fine = min(rows_for(100), T("fx", 8) * coarse)
            if fine > 2 * coarse and points.n_rows > 2 * coarse:
                return [coarse, fine]
            return [max(coarse, min(fine, 3 * coarse))]
        # A divided start compares a row with about 4 sqrt(K) centres, ten times over.
        affordable = work / (40 * k**1.5 * points.distance_work)
        least = int(k * min(max(affordable, 16), self.rows_per_cluster))
        # More rows would tell little more, and leave work for too few members and trials.
        enough = max(4 * k * self.rows_per_cluster, 8192)
        return [max(least, min(rows_for(30), enough))]


def _plain_run(points: Points, k: int) -> float:
    """About what k-means++ and Lloyd's algorithm take on one core."""
    n_rows, width = points.n_rows, points.n_columns
    if is_sparse(points.rows):
        width = min(width, 20 * points.rows.nnz / n_rows)
    work = 1.5 * (n_rows * (k * (33 + 0.8 * width) + 28 * width) + 1e5 * k)
    # Where each micro-cluster stands for many rows, less search finds as much.
    return work / 2 if T("half", 1) and suits_cells(points.rows) and n_rows > 500 * k else work


PLANS = {
    "fast": Plan(0.06, 0, 100, 12, 128, 0, 1e-3, False),
    "normal": Plan(1.0, 3e7, 500, 40, 256, 4, 0, True),
    "high": Plan(30, 6e8, 10_000, 60, 1024, 40, 0, True),
}
