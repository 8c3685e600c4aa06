"""Var-Part (Su and Dy 2007): cut the costliest cells across their widest columns."""

import numpy as np

from rechw.points.base import Points
from rechw.points.summary import Cells
from rechw.result import Array
from rechw.validation import is_sparse
from rechw.workers import Workers


def suits_axis_cuts(points: Points) -> bool:
    """Whether columns of two values, such as yes and no, hold much of the variance.

    The best borders then often run along the axes, where other starts seldom put them.
    """
    if is_sparse(points.rows):
        return False
    some = points.rows[:: -(-points.n_rows // 48)].astype(np.float64)
    has_two_values = ((some == some.min(axis=0)) | (some == some.max(axis=0))).all(axis=0)
    if not has_two_values.any():
        return False
    variances = some.var(axis=0)
    return bool(variances[has_two_values].sum() > 0.25 * variances.sum())


def axis_cuts(points: Points, k: int, rng: np.random.Generator, workers: Workers) -> Array:
    cells = Cells(points.rows, points.weights, workers)
    cells.refine(k)
    # With too few distinct rows for k cells, some centres repeat.
    return cells.means[np.arange(k) % len(cells.means)]
