"""The least search that gives a good solution, for each of many problems.

A population costs more to set up than a small problem takes to solve, and its sweeps are wasted on
rows that far outnumber the clusters.
"""

from dataclasses import replace

import numpy as np

from rechw.kernels.mini_batches import sum_by_nearest
from rechw.local import LocalSearch
from rechw.local.solution import Solution
from rechw.points.base import CALL_WORK, TASK_WORK, pass_work
from rechw.search.line import is_a_line
from rechw.search.operators import TOLERANCE, make_trials
from rechw.search.solve import solve
from rechw.search.starts import grown, split_and_merged
from rechw.search.task import Task

# The work for trials: on a small problem, beyond that of its start, and on a large one's sample.
_SMALL_TRIAL_WORK, _SAMPLE_TRIAL_WORK = 5e4, 1.5e6
# A mini-batch has at least this many rows for each cluster, and this many in all.
_ROWS_PER_CLUSTER, _LEAST_BATCH = 24, 4096
# Each mini-batch's step, as a multiple of Lloyd's. Lloyd's steps fall short where clusters overlap,
# so the first overshoot. The last are small, which averages the noise away.
_STEPS = 1.5 * 0.13 ** (np.linspace(0, 1, 20) ** 2)
# A descent on the sample ends when a sweep gains less than this share.
_ROUGH_TOLERANCE = 1e-2
# Rows that cost this many times the mean may deserve a centre, if they hold this share of the cost.
_FAR, _FAR_SHARE = 20, 0.02


def solve_quickly(task: Task) -> Solution:
    """For dense rows and the plain SSE. A large problem's solution need not have converged."""
    found = None
    if task.k > 1 and not is_a_line(task):
        is_small = task.points.pass_work(task.k) < TASK_WORK
        found = _from_one_start(task) if is_small else _by_mini_batches(task)
    return found or solve(task, "fast").best


def _from_one_start(task: Task) -> Solution:
    points, k, member = task.points, task.k, split_and_merged(task)
    work = member.tally["work"][0] + _SMALL_TRIAL_WORK
    make_trials(task, member, points.blank(2 * k), None, work, TOLERANCE)
    return LocalSearch().improve(points, points.partition(points.labels(member), k), task.workers)


def _by_mini_batches(task: Task) -> Solution | None:
    """Centres from a sample, moved by Lloyd's steps on one batch of fresh rows after another.

    The solution has no labels or cost. There is none where even draws of rows would mislead.
    """
    points, k = task.points, task.k
    least_rows = max(_ROWS_PER_CLUSTER * k, _LEAST_BATCH)
    if points.n_rows < 4 * least_rows or (points.weights != points.weights[0]).any():
        return None
    batch_rows = max(least_rows, -(-points.n_rows // len(_STEPS)))
    if pass_work(batch_rows, k, points.distance_work) > CALL_WORK / 2:  # Ctrl-C waits for kernels.
        return None
    chosen = task.rng.choice(points.n_rows, least_rows // 2, replace=False)
    sampled = replace(task, points=points.take(chosen))
    start, bench = grown(sampled, 2 * k, _ROUGH_TOLERANCE), sampled.points.blank(2 * k)
    if start.tally["k"][0] < k:
        return None
    make_trials(sampled, start, bench, None, _SAMPLE_TRIAL_WORK, _ROUGH_TOLERANCE)
    centers, bench, distances = sampled.points.centers(start), points.blank(k), np.empty(batch_rows)
    # Each batch takes one row from each stretch of the table, and reads them in order.
    firsts = np.arange(batch_rows + 1) * points.n_rows // batch_rows
    firsts, lengths = firsts[:-1], np.diff(firsts)
    places = task.rng.integers(lengths)
    for step in _STEPS:
        task.workers.checkpoint()
        places = np.where(places + 1 < lengths, places + 1, 0)
        sum_by_nearest(bench, centers, firsts + places, distances)
        if distances[distances > _FAR * distances.mean()].sum() > _FAR_SHARE * distances.sum():
            return None
        masses = bench.clusters["mass"][:k, None]
        # The weight of one more row keeps a centre that gets few from following their noise.
        centers += step * (bench.sums[:k] - masses * centers) / (masses + points.weights[0])
    return Solution(np.inf, centers, np.empty(0, np.int32), len(_STEPS), False)
