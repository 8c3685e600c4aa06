"""A quick look at how distinct the clusters of a table are."""

import numpy as np

from rechw.assign import Assigner
from rechw.search.operators import grown
from rechw.search.task import Task


def separation(task: Task) -> float:
    """How much farther a typical row is from its second centre than from its first.

    It is a ratio of squared distances, less one: near 0 in noise, and above 3 for clear clusters.
    """
    points, k, rng = task.points, task.k, task.rng
    sample = points.take(rng.integers(points.n_rows, size=200 + 16 * k))
    centers = sample.centers(grown(Task(sample, k, rng, task.workers), k, 1e-2))
    if len(centers) < 2:
        return np.inf
    # Fresh rows, as the centres lie nearer to those that they were fitted to.
    others = points.rows[rng.integers(points.n_rows, size=200)]
    distances = np.sort(Assigner(centers).distances(others, task.workers))
    first, second = np.square(distances[:, :2], dtype=np.float64).T
    margin, spread = float(np.median(second - first)), float(np.median(first))
    return margin / spread if spread else np.inf
