"""A few weighted rows, or a few columns, that stand for many."""

import numpy as np

from rechw.points.base import Points
from rechw.points.dense import DensePoints
from rechw.summaries.cells import CELL_COLUMNS, Cells
from rechw.summaries.sample import importance_sample
from rechw.workers import Workers


def summarize(
    points: Points,
    size: int,
    rng: np.random.Generator,
    workers: Workers,
    cell_columns: int = CELL_COLUMNS,
) -> Points:
    """At most `size` weighted rows: micro-clusters up to so many columns, and else a sample."""
    if points.n_rows <= size:
        return points
    if points.n_columns > cell_columns:
        return points.take(*importance_sample(points, size, rng, workers))
    cells = Cells(points.rows, points.weights, points.objective, workers)
    cells.refine(size)
    return DensePoints(cells.means.astype(points.precision), cells.masses, points.objective)
