"""Solutions for a range of K, each started from the one beside it."""

from collections.abc import Callable

import numpy as np

from rechw.assign import Assigner
from rechw.kernels.sweeps import HARTIGAN
from rechw.local import LocalSearch
from rechw.local.descent import converge
from rechw.local.stopping import Stopping
from rechw.points.base import Points
from rechw.points.duplicates import distinct_rows, has_more_distinct_rows_than
from rechw.result import Array
from rechw.search.solve import solve
from rechw.search.task import Task
from rechw.seeding.pnn import merge_in_steps
from rechw.summaries import summarize
from rechw.workers import Workers

_ROWS_PER_CLUSTER = 100
_FEWEST_ROWS = 10_000
# On data without groups, converging takes dozens more sweeps that change no index.
_STOPPING = Stopping(tol=1e-4)


def centers_by_k(
    points: Points,
    ks: range,
    rng: np.random.Generator,
    workers: Workers,
    progress: Callable[[float], None],
) -> list[Array]:
    """The (K, D) centres for each K of `ks`, in rising order, up to the number of distinct rows.

    It searches once, at the largest K. Each smaller K merges the cheapest pair of clusters and
    applies Hartigan's rule. Adding centres one by one instead would get stuck and miss groups.
    """
    size, k = max(_FEWEST_ROWS, _ROWS_PER_CLUSTER * ks[-1]), ks[-1]
    if points.n_rows > 2 * size:
        points = summarize(points, size, rng, workers)
    labels = None
    if not has_more_distinct_rows_than(points.rows, k):
        firsts, places = distinct_rows(points.rows)
        if len(firsts) <= k:
            labels, k = places, len(firsts)
    if labels is None:
        labels = solve(Task(points, k, rng, workers), "fast").best.labels
    part = points.partition(labels, k, workers=workers)
    solutions = [points.centers(part)]
    for k in reversed(range(ks[0], len(solutions[0]))):
        progress(len(solutions) / len(ks))
        merge_in_steps(part, k, workers)
        points.add_up(part, workers)
        converge(points, part, HARTIGAN, _STOPPING, workers)
        solutions.append(points.centers(part))
    return solutions[::-1]


def with_one_more(points: Points, centers: Array, workers: Workers) -> Array:
    """`centers` and a new one on the costliest row, after a few sweeps. The cost is lower."""
    costs = points.weights * Assigner(centers).nearest(points.rows, workers)[1]
    start = np.vstack([centers, points.dense_rows(np.array([costs.argmax()]))])
    return LocalSearch(stopping=Stopping(max_iter=5))(points, start, workers).centers
