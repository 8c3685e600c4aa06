"""The exact solution for one column, whose optimal clusters are runs of the sorted values.

The least SSE is convex in the number of runs. So some penalty for each run makes k runs the best of
any number, and finding the best runs for a penalty needs only tables of N entries.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from rechw._numba import search_clock
from rechw.kernels.runs import Line, extend_runs, label_by_run, measure_runs, trace_borders
from rechw.local.solution import Solution
from rechw.objective import SSE
from rechw.result import Array
from rechw.search.task import Outcome, Task
from rechw.validation import is_sparse, read_only
from rechw.workers import row_blocks

ROUTE = "the exact optimum of one column, by dynamic programming"

# A kernel call solves about this many values, so that Ctrl-C and time limits are noticed.
_CALL_VALUES = 2**19
# The penalty is first sought on a line this many times shorter,
_COARSENING = 32
# if that still has this many values for each run, and this many in all.
_LEAST_PER_RUN, _LEAST_COARSE = 8, 512
# A penalty of more than this many times the SSE would round its last digits away.
_MOST_PENALTY = 16
# Optimal runs are at rest after one or two of Lloyd's iterations, unless rounding makes them cycle.
_MOST_ITERATIONS = 8


class _Runs(NamedTuple):
    """The best runs at a penalty."""

    borders: Array  # From 0 to N.
    cost: float  # Without the penalties.
    penalty: float

    @property
    def size(self) -> int:
        return len(self.borders) - 1


def is_a_line(task: Task) -> bool:
    is_plain = task.points.objective == SSE and task.limits is None
    return task.points.n_columns == 1 and is_plain and task.k > 1


def solve_line(task: Task, deadline: float) -> Outcome | None:
    """The optimum; or None, which leaves the task to the search.

    That is so if half of the time until the deadline has gone, or if rounding in the task's frame
    has left no more than k distinct values.
    """
    deadline = (search_clock() + deadline) / 2

    def checkpoint() -> None:
        task.workers.checkpoint()
        if deadline < np.inf and search_clock() >= deadline:
            raise TimeoutError

    rows, k = task.points.rows, task.k
    column = (rows.toarray() if is_sparse(rows) else rows)[:, 0]
    try:
        checkpoint()
        line = _line(*_distinct(column, task.points.weights))
        if len(line.values) <= k:
            return None
        best = _best_runs(line, k, checkpoint)
    except TimeoutError:
        return None
    borders, means, cost = _at_nearest_means(line, best.borders)
    firsts, labels = line.values[borders[:-1]], np.empty(len(column), np.int32)
    for block in row_blocks(len(column), _CALL_VALUES):
        label_by_run(read_only(column[block]), firsts, labels[block])
    task.report(0.9, cost)
    return Outcome(Solution(cost, means[:, None], labels, 1, True), route=ROUTE)


def _distinct(column: Array, weights: Array) -> tuple[Array, Array]:
    """The distinct values, rising and in float64, and the total weight of each."""
    if (weights == weights[0]).all():
        values, weights = np.sort(column), weights.copy()
    else:
        order = np.argsort(column)
        values, weights = column[order], weights[order]
    if (is_repeat := values[1:] == values[:-1]).any():
        firsts = np.flatnonzero(np.concatenate([[True], ~is_repeat]))
        values, weights = values[firsts], np.add.reduceat(weights, firsts)
    return values.astype(np.float64, copy=False), weights


def _line(values: Array, weights: Array) -> Line:
    totals, *summaries = np.empty((4, len(values) + 1))
    return Line(values, weights, totals, np.empty(len(totals), np.int32), *summaries)


def _measured(line: Line, borders: Array) -> tuple[Array, float]:
    """The means of the runs, and their SSE."""
    means = np.empty(len(borders) - 1)
    return means, measure_runs(line, borders, means)


def _at_nearest_means(line: Line, borders: Array) -> tuple[Array, Array, float]:
    """Borders, means and SSE after Lloyd's iterations, which place values too light to count."""
    means, cost = _measured(line, borders)
    for _ in range(_MOST_ITERATIONS):
        moved = borders.copy()
        moved[1:-1] = line.values.searchsorted((means[:-1] + means[1:]) / 2, side="right")
        if (moved == borders).all() or (moved[:-1] >= moved[1:]).any():
            break
        moved_means, moved_cost = _measured(line, moved)
        if moved_cost > cost * (1 + 1e-12):  # Between adjacent floats, no midpoint exists.
            break
        borders, means, cost = moved, moved_means, moved_cost
    return borders, means, cost


def _at_penalty(line: Line, penalty: float, checkpoint: Callable[[], None]) -> _Runs:
    solved, n = 0, len(line.values)
    while solved < n:
        checkpoint()
        solved = extend_runs(line, solved, min(n, solved + _CALL_VALUES), penalty)
    borders = line.starts[n - trace_borders(line.starts) :].copy()
    return _Runs(borders, _measured(line, borders)[1], penalty)


def _best_runs(line: Line, k: int, checkpoint: Callable[[], None]) -> _Runs:
    """Narrow the penalty between optimal solutions of fewer runs than k and of more."""
    n = len(line.values)
    whole = np.array([0, n], np.int32)
    fewer = _Runs(whole, _measured(line, whole)[1], np.inf)
    more = _Runs(np.arange(n + 1, dtype=np.int32), 0.0, 0.0)
    if n >= _COARSENING * max(_LEAST_PER_RUN * k, _LEAST_COARSE):
        guess = _best_runs(_coarsened(line), k, checkpoint).penalty
    else:
        guess = 5 * fewer.cost * n * _usual_penalty(k, n)  # As for normally distributed values.
    boldness, was_short = 1.0, None
    while True:
        # At this penalty the two tie, so it finds a solution between them if any is better.
        chord = max(0.0, fewer.cost - more.cost) / (more.size - fewer.size)
        penalty = guess if more.penalty < guess < fewer.penalty else chord
        found = _at_penalty(line, penalty, checkpoint)
        while found.size == k and found.penalty > _MOST_PENALTY * found.cost > 0:
            found = _at_penalty(line, 2 * found.cost, checkpoint)
        if found.size == k:
            return found
        is_new, is_short = fewer.size < found.size < more.size, found.size < k
        # At a far higher penalty, rounding may have hidden this gain.
        is_new |= found.size == fewer.size and found.cost < fewer.cost * (1 - 1e-12)
        if not is_new and penalty == chord:
            borders = _spliced(fewer.borders, more.borders, k)
            return _Runs(borders, _measured(line, borders)[1], chord)
        if fewer.size <= found.size <= more.size:
            fewer, more = (found, more) if is_short else (fewer, found)
        boldness = 1.0 if is_new and is_short != was_short else min(2 * boldness, 1e6)
        step = boldness * math.log(_usual_penalty(k, n) / _usual_penalty(found.size, n))
        guess, was_short = found.penalty * math.exp(min(step, 100)), is_short


def _usual_penalty(k: int, n: int) -> float:
    """About how the penalty that gives k runs of n scattered values varies with k."""
    return (n + 1 - k) ** 2 / (k * n) ** 3


def _coarsened(line: Line) -> Line:
    """The means of short runs. They are narrow too, so that far values stay apart."""
    values, n = line.values, len(line.values)
    is_border = np.zeros(n + 1, bool)
    is_border[::_COARSENING] = is_border[n] = True
    is_border[values.searchsorted(np.linspace(values[0], values[-1], n // _COARSENING))] = True
    borders = np.flatnonzero(is_border).astype(np.int32)
    return _line(_measured(line, borders)[0], np.add.reduceat(line.weights, borders[:-1]))


def _spliced(fewer: Array, more: Array, k: int) -> Array:
    """The borders of k runs, from those of fewer and of more that are optimal at one penalty.

    Where a run of `more` lies within one of `fewer`, exchanging their tails leaves both optimal.
    """
    extra = k + 1 - len(fewer)
    place = int(np.argmax(more[extra + 1 : k + 1] <= fewer[1:]))
    return np.concatenate([more[: extra + place + 1], fewer[place + 1 :]])
