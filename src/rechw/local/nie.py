"""Nie-K-Means (Nie, Li, Wang and Li 2023), the rival in the Rec-HW paper."""

import numpy as np

from rechw.assign import Assigner
from rechw.kernels.partition import Partition
from rechw.kernels.sweeps import LLOYD
from rechw.local.descent import converge
from rechw.local.solution import Solution
from rechw.local.stopping import Stopping
from rechw.points.base import Points
from rechw.result import Array
from rechw.workers import Workers

# Rounding can make the inner loop cycle on a tie. The outer step is valid at any point.
_MAX_INNER_STEPS = 100


def nie(
    points: Points, part: Partition, origin: Array | float, stopping: Stopping, workers: Workers
) -> Solution:
    """Alternate between the lengths s_j of the centres and, with those frozen, the labels.

    The inner step minimises s_j^2 - 2 s_j x.u_j, with u_j the direction of cluster j's sum. That
    is the nearest of the points s_j u_j, so no N x N matrix is needed. Lengths are those of the
    rows plus `origin`.
    """
    k, n_iter, cost = int(part.tally["k"][0]), 0, np.inf
    while not stopping.is_due(n_iter):
        n_iter += 1
        lengths = np.linalg.norm(points.means(part) + origin, axis=1, keepdims=True)
        before = part.labels
        for _ in range(_MAX_INNER_STEPS):
            workers.checkpoint()
            means = points.means(part)
            norms = np.linalg.norm(means + origin, axis=1, keepdims=True)
            stretch = np.divide(lengths, norms, out=np.ones_like(norms), where=norms > 0)
            targets = means + (means + origin) * (stretch - 1)
            labels = Assigner(targets).labels(points.rows, workers)
            previous, part = part.labels, points.partition(labels, k, workers=workers)
            if np.array_equal(part.labels, previous):
                break
        solution = Solution.of(points, part, n_iter, np.array_equal(part.labels, before), workers)
        if solution.converged or (stopping.tol and solution.cost >= cost * (1 - stopping.tol)):
            return solution
        if solution.cost >= cost:
            # Rounding hides what is left. Lloyd's rule has the same fixed points, and always ends.
            more, converged = converge(points, part, LLOYD, stopping.after(n_iter), workers)
            return Solution.of(points, part, n_iter + more, converged, workers)
        cost = solution.cost
    return Solution.of(points, part, max(1, n_iter), False, workers)
