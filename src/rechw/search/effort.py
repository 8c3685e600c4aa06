"""The default search: a few over-clustered starts, recombined and then finished exactly."""

import numpy as np
from rechw.kernels.bookkeeping import measure
from rechw.kernels.merging import merge_down
from rechw.kernels.sweeps import HARTIGAN, descend
from rechw.kernels.trials import grow, improve
from rechw.local.descent import converge
from rechw.points.nearest import nearest
from rechw.search.task import Outcome


def best_effort(task, *, effort, time_limit, init, n_init, stopping):
    points, k, rng, workers = task.points, task.k, task.rng, task.workers
    members = []
    for i in range(4):
        if init is not None:
            part = points.partition(
                nearest(points.rows, init(points, k, rng, workers), workers)[0], k, 2 * k
            )
        else:
            part = points.partition(0, 1, 2 * k)
            measure(part)
            grow(part, min(2 * k, points.n_rows), rng.random(3))
            merge_down(part, k)
            part = points.partition(part.labels, k, 2 * k)
        measure(part)
        descend(part, 100, 1e-4, np.inf)
        measure(part)
        members.append(part)
    child = points.blank(2 * k)
    for g in range(0 if init is not None or k == 1 else 3):
        for i, part in enumerate(members):
            mate = members[i - 1]
            improve(
                part,
                mate.labels.copy(),
                mate.distances.copy(),
                child,
                np.array([0, 1, 2]),
                np.array([k, 1, 1]),
                rng.random(3),
                1e-4,
                np.inf,
                np.zeros((3, 2)),
            )
    best = min(members, key=lambda part: part.tally["sse"][0])
    return Outcome(converge(points, points.partition(best.labels, k), HARTIGAN, stopping, workers))
