"""Hartigan's rule in the order of Hartigan and Wong's AS 136, which R's `kmeans` runs."""

from dataclasses import replace

import numpy as np

from rechw.kernels.partition import Partition
from rechw.kernels.sweeps import HARTIGAN
from rechw.local.descent import converge
from rechw.local.solution import Solution
from rechw.local.stopping import Stopping
from rechw.points.base import Points
from rechw.workers import Workers


def with_quick_transfer(
    points: Points, part: Partition, stopping: Stopping, workers: Workers
) -> Solution:
    """After each sweep, let rows move only between their two best clusters until none does.

    From random starts this ends a little lower than plain sweeps. Only full sweeps are counted.
    """
    n_iter, sse = 0, np.inf
    while True:
        solution = converge(points, part, HARTIGAN, replace(stopping, max_iter=1), workers)
        n_iter += 1
        if solution.converged:
            return solution._replace(n_iter=n_iter)
        pairs = part._replace(shortlists=np.column_stack([part.labels, part.rivals]))
        solution = converge(points, pairs, HARTIGAN, replace(stopping, max_iter=None), workers)
        if stopping.is_due(n_iter) or (stopping.tol and solution.sse >= sse * (1 - stopping.tol)):
            return solution._replace(n_iter=n_iter, converged=False)
        sse = solution.sse
        points.add_up(part, workers)
