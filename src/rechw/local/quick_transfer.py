"""Hartigan's rule in the order of Hartigan and Wong's AS 136, which R's `kmeans` runs."""

from dataclasses import replace

import numpy as np

from rechw.kernels.partition import Partition
from rechw.kernels.sweeps import HARTIGAN
from rechw.local.descent import converge
from rechw.local.stopping import Stopping
from rechw.points.base import Points
from rechw.workers import Workers


def with_quick_transfer(
    points: Points, part: Partition, stopping: Stopping, workers: Workers
) -> tuple[int, bool]:
    """After each sweep, let rows move only between their two best clusters until none does.

    From random starts this ends a little lower than plain sweeps. Returns the number of full
    sweeps, and whether it converged.
    """
    n_sweeps, before = 0, np.inf
    while not stopping.is_due(n_sweeps):
        n_sweeps += 1
        if converge(points, part, HARTIGAN, replace(stopping, max_iter=1), workers)[1]:
            return n_sweeps, True
        pairs = part._replace(shortlists=np.column_stack([part.labels, part.rivals]))
        converge(points, pairs, HARTIGAN, replace(stopping, max_iter=None), workers)
        points.add_up(part, workers)
        cost = points.measure(part, workers)
        if not cost < before * (1 - stopping.tol):
            if stopping.tol:
                break
            # What is left is hidden by rounding, and plain sweeps are sure to end.
            more, converged = converge(points, part, HARTIGAN, stopping.after(n_sweeps), workers)
            return n_sweeps + more, converged
        before = cost
    return n_sweeps, False
