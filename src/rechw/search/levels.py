"""Cheaper stand-ins for the rows, on which most of a search is done."""

from copy import copy

import numpy as np

from rechw._tune import T
from rechw.points.base import Points
from rechw.points.dense import DensePoints
from rechw.points.magnitudes import magnitude, sample_mean_and_spread
from rechw.points.gram import GramPoints
from rechw.assign import Assigner
from rechw.points.magnitudes import recentered, unit_scale
from rechw.summaries.columns import principal_components
from rechw.summaries.cells import Cells, suits_cells
from rechw.summaries.sample import importance_sample
from rechw.points.sums import cluster_sums
from rechw.result import Array
from rechw.search.regions import MAX_PASS_WORK
from rechw.search.task import Task
from rechw.workers import Workers

_MAX_GRAM_ROWS = 5000
_PROJECTED_COLUMNS = 48
# Cells that hide more than this share of the SSE can lead the search astray.
_MOST_HIDDEN = 0.28


class Level:
    """The rows or a summary of them (`source`), and the quickest engine for those (`points`)."""

    def __init__(self, source: Points, hidden_sse: float = 0.0) -> None:
        self.source, self._hidden_sse = source, hidden_sse
        self.restore()

    def restore(self) -> None:
        """Work on the source itself."""
        self.points = self.source
        self.mirrors_source = False  # Whether `points` is a quicker copy that differs by rounding.
        self._scale = 1.0
        self._resolution = 0.0  # The least SSE that `points` can be trusted with.

    def quicken(self, k: int, work: float, workers: Workers) -> None:
        """Move to float32, and to the Gram matrix if `work` is enough for building it to pay."""
        source = self.source
        if not isinstance(source, DensePoints):
            return
        gram = (
            T("gram", 1) and not source.is_narrow
            and source.n_rows <= min(_MAX_GRAM_ROWS, k * source.n_columns)
            and GramPoints.building_work(source.n_rows, source.n_columns) < 0.5 * work
        )
        if source.precision == np.float32 and not gram:
            return
        origin, spread = sample_mean_and_spread(source.rows)
        self._scale = unit_scale(spread**0.5 or magnitude(source.rows))
        rows, squares = recentered(source.rows, origin, self._scale, np.float32)
        if not squares.max() < 1e24:
            self._scale = 1.0
            return
        self.points, self.mirrors_source = DensePoints(rows, source.weights), True
        self._resolution = (squares * source.weights).sum() * (3e-4 if gram else 1e-8)
        if gram:
            self.points = GramPoints(self.points, workers)

    def projected(self, rng: np.random.Generator, workers: Workers) -> "Level":
        """The same rows along their main axes only, where most of what parts few clusters lies."""
        level = copy(self)
        rows, lost = principal_components(
            self.points.rows, self.points.weights, _PROJECTED_COLUMNS, rng, workers
        )
        level.points, level.mirrors_source = DensePoints(rows, self.points.weights), False
        level._hidden_sse += lost / self._scale**2
        return level

    def resolves(self, sse: float) -> bool:
        """Whether clusters as tight as this are more than rounding to `points`."""
        return sse >= self._resolution

    def estimate(self, sse: float) -> float:
        """The SSE over all rows, for one over `points`."""
        return sse / self._scale**2 + self._hidden_sse

    def centers(self, labels: Array, k: int) -> Array:
        sums, masses = cluster_sums(self.source.rows, self.source.weights, labels, k)
        return sums / masses[:, None]

    def labels(self, centers: Array, workers: Workers) -> Array:
        return Assigner(centers).labels(self.source.rows, workers)


def summaries(task: Task, sizes: list[int], work: float) -> list[Level]:
    """Levels of about these rising sizes, without those that hide too much of the SSE.

    The rows themselves come last if a size is near their number, or no summary is good enough.
    """
    points = task.points
    small_sizes = [size for size in sizes if 2 * size < points.n_rows]
    levels, needs_rows = [], small_sizes != sizes
    if small_sizes and suits_cells(points.rows):
        cells = Cells(points.rows, points.weights, points.objective, task.workers)
        cells.refine(task.k)
        most_hidden = T("hid", _MOST_HIDDEN) * cells.sse
        for size in small_sizes:
            cells.refine(size)
            if cells.sse <= most_hidden or (size == sizes[-1] and not (T("lossy", 0) and points.pass_work(task.k) < work / T("lossy", 0))):
                means = DensePoints(cells.means.copy(), cells.masses.copy())
                levels.append(Level(means, cells.sse))
        # The less that the cells hide, the cheaper the rows must be to follow them.
        if T("follow", 1) and (pass_work := points.pass_work(task.k)) < MAX_PASS_WORK / 4:
            needs_rows |= cells.sse > most_hidden and pass_work < work / 15
            needs_rows |= cells.sse > most_hidden / 4 and pass_work < work / 400
    else:
        for size in small_sizes:
            sample = importance_sample(points.rows, points.weights, size, points.objective, task.rng, task.workers)
            levels.append(Level(points.take(*sample)))
    levels = [level for level in levels if level.source.n_rows > task.k]
    return [*levels, Level(points)] if needs_rows or not levels else levels


def quickened(task: Task, levels: list[Level], work: float) -> list[Level]:
    """The levels on their quickest engines, after a projected one if that would pay."""
    for level in levels:
        level.quicken(task.k, work, task.workers)
    first = levels[0].points
    is_wide = isinstance(first, DensePoints) and first.n_columns >= 3 * _PROJECTED_COLUMNS
    if T("proj", 1) and is_wide and task.k <= 32 and first.n_rows >= 1000 and first.precision == np.float32:
        return [levels[0].projected(task.rng, task.workers), *levels]
    return levels
