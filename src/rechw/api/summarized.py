"""The search on a summary, for rows that are never all in memory."""

from collections.abc import Callable
from typing import Any

import numpy as np

from rechw.api.finishing import one_center_for_each
from rechw.api.options import objective_of, seeding_of
from rechw.local.solution import Solution
from rechw.local.stopping import Stopping
from rechw.points.reduction import Reduction
from rechw.result import Array
from rechw.search.solve import solve
from rechw.search.task import Outcome, Task
from rechw.validation import Matrix
from rechw.workers import Workers


def search_summary(
    rows: Matrix,
    weights: Array,
    k: int,
    options: dict[str, Any],
    stopping: Stopping,
    stretch: float,
    rng: np.random.Generator,
    workers: Workers,
    report: Callable[[float, float], None] = lambda done, cost: None,
) -> tuple[Array, Outcome]:
    """(k, D) centres in the units of a summary's rows, and the search that found them.

    Args:
        options: The checked options of `KMeans`.
        stretch: The search may take this many times the work that these rows alone would get.
        report: Takes the share of the search that is done, and the lowest inertia so far.
    """
    init, objective = options["init"], objective_of(options)
    start = init if isinstance(init, np.ndarray) else None
    reduction = Reduction(rows, weights, objective, k, start)
    frame = reduction.frame
    if frame.points.n_rows <= k:
        centers, labels, *_ = one_center_for_each(frame, k)
        outcome = Outcome(Solution(0.0, centers, labels, 1, True))
    else:
        task = Task(
            frame.points,
            k,
            rng,
            workers,
            lambda done, cost: report(done, reduction.outward_cost(cost)),
        )
        seeding = seeding_of(init if start is None else frame.inward(reduction.inward(start)))
        outcome = solve(task, options["effort"], seeding, options["n_init"], stopping, stretch)
        centers = frame.outward(outcome.best.centers)
    return objective.centers(reduction.outward(centers)), outcome
