"""Making the stand-ins for the rows, on which most of a search is done."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from rechw.lengths import row_squares
from rechw.points.base import Points
from rechw.points.dense import DensePoints
from rechw.points.frame import LEAST_SINGLE_WEIGHT
from rechw.points.gram import GramPoints
from rechw.points.magnitudes import magnitude, recentered, sample_mean_and_spread, unit_scale
from rechw.points.sparse import SparsePoints
from rechw.points.sums import cluster_means
from rechw.result import Array
from rechw.search.route import Level
from rechw.search.task import Task
from rechw.summaries.cells import Cells
from rechw.summaries.columns import principal_components, shared_columns
from rechw.summaries.sample import even_sample, importance_sample

# The least cost that float32 resolves, as a share of the rows' squared lengths: from differences,
# and from products.
_DIRECT_RESOLUTION, _PRODUCT_RESOLUTION = 1e-8, 3e-4
# Sums of larger squares could overflow float32.
_MAX_SINGLE_SQUARE = 1e24


@dataclass(frozen=True)
class StandIn:
    """A level as it was made.

    Attributes:
        source: The level's rows, in the task's own columns, units and precision.
        points: The same rows as they are searched.
        hidden_cost: About what the level leaves out of the cost of all rows.
        scale: Of `points`, against `source`.
        resolution: The least cost that `points` can be trusted with.
    """

    source: Points
    points: Points
    hidden_cost: float = 0.0
    scale: float = 1.0
    resolution: float = 0.0

    def exact(self) -> "StandIn":
        """The same rows, searched as they are."""
        return StandIn(self.source, self.source, self.hidden_cost)

    def estimate(self, cost: float) -> float:
        """The cost of all rows, for one of `points`."""
        return cost / self.scale**2 + self.hidden_cost

    def centers(self, labels: Array, k: int) -> Array:
        """(k, D) in the task's units."""
        source = self.source
        near = np.zeros((k, source.n_columns))
        return source.objective.centers(cluster_means(source.rows, source.weights, labels, near)[0])


def stand_ins(task: Task, levels: tuple[Level, ...]) -> Iterator[StandIn]:
    """Each level in turn. Finer micro-clusters are cut from the coarser ones."""
    points, cells = task.points, None
    made: dict[int, StandIn] = {}  # By size: a level of fewer columns shares its rows.
    for level in levels:
        if level.n_rows not in made:
            made.clear()
            source, hidden_cost = points, 0.0
            if level.rows == "cells":
                cells = cells or Cells(points.rows, points.weights, points.objective, task.workers)
                cells.refine(level.n_rows)
                # With fewer, rounding has hidden the differences between the rows.
                if len(cells.means) > task.k:
                    source = DensePoints(cells.means.copy(), cells.masses.copy(), points.objective)
                    hidden_cost = cells.sse
            elif level.rows == "sample" and task.limits:
                source = points.take(*even_sample(points, level.n_rows, task.rng))
            elif level.rows == "sample":
                source = points.take(
                    *importance_sample(points, level.n_rows, task.rng, task.workers)
                )
                source = source if source.n_rows > task.k else points
            made[level.n_rows] = StandIn(source, source, hidden_cost)
        exact = made[level.n_rows]
        in_single = _sparse_single if isinstance(exact.source, SparsePoints) else _dense_single
        yield in_single(exact, level, task)


def _single_weights(source: Points) -> Array:
    return np.maximum(source.weights, LEAST_SINGLE_WEIGHT)


def _dense_single(exact: StandIn, level: Level, task: Task) -> StandIn:
    """In float32, unless that would overflow; along the main axes or as products if asked."""
    source, objective, made = exact.source, exact.source.objective, exact
    if source.precision != np.float32 or level.uses_gram:
        origin, scale = np.zeros(source.n_columns), 1.0
        if objective.ignores_origin:
            origin, spread = sample_mean_and_spread(source.rows)
            scale = unit_scale(spread**0.5 or magnitude(source.rows))
        rows, squares = recentered(source.rows, origin, scale, np.float32)
        if not squares.max() < _MAX_SINGLE_SQUARE:
            return exact
        points: Points = DensePoints(rows, _single_weights(source), objective)
        share = _PRODUCT_RESOLUTION if level.uses_gram else _DIRECT_RESOLUTION
        points = GramPoints(points, task.workers) if level.uses_gram else points
        resolution = share * (squares * source.weights).sum()
        made = replace(exact, points=points, scale=scale, resolution=resolution)
    if level.n_columns == source.n_columns:
        return made
    rows, lost = principal_components(made.points, level.n_columns, task.rng, task.workers)
    points = DensePoints(rows, made.points.weights, objective)
    return replace(made, points=points, hidden_cost=made.estimate(lost))


def _sparse_single(exact: StandIn, level: Level, task: Task) -> StandIn:
    """In float32, with only the columns that rows share most."""
    source = exact.source
    rows, lost = shared_columns(source, level.n_columns)
    scale = unit_scale(magnitude(rows.data)) if source.objective.ignores_origin else 1.0
    rows = rows if scale == 1 else rows * scale
    points = SparsePoints(rows, _single_weights(source), source.objective, np.float32)
    resolution = _PRODUCT_RESOLUTION * (row_squares(rows) * source.weights).sum()
    return StandIn(source, points, exact.hidden_cost + lost, scale, resolution)
