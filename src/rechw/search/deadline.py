"""Dividing the time until a deadline between the search, the last descent and the labelling."""

import numpy as np

from rechw._numba import search_clock
from rechw.assign import Assigner
from rechw.search.budget import Budget
from rechw.search.task import Task

# The time to keep back for the last descent, in labellings of all rows,
_LABELLINGS_TO_FINISH = 11
# unless the search would be left with less than this share.
_LEAST_SEARCH_SHARE = 0.3
# A labelling is timed on this share of the rows.
_TIMED_SHARE = 0.02


def timetable(task: Task, deadline: float, n_labellings: int) -> tuple[Budget, float]:
    """The search's budget and the last descent's deadline, if so many labellings must follow."""
    labelling = _labelling_seconds(task)
    now, deadline = search_clock(), deadline - 1.1 * n_labellings * labelling
    left = max(deadline - now, 0)
    seconds = max(left - _LABELLINGS_TO_FINISH * labelling, _LEAST_SEARCH_SHARE * left)
    return Budget(1e9 * seconds * task.workers.n_threads, now + seconds), deadline


def _labelling_seconds(task: Task) -> float:
    """About how long it takes to label all rows, with the work on the centres before and after."""
    points, k = task.points, task.k
    rows = points.rows[: max(1024, int(_TIMED_SHARE * points.n_rows))]
    started = search_clock()
    assigner = Assigner(points.dense_rows(np.arange(k) * (points.n_rows // k)))
    assigner.nearest(rows[:16], task.workers)
    prepared = search_clock()
    assigner.nearest(rows, task.workers)
    return 3 * (prepared - started) + (search_clock() - prepared) * points.n_rows / rows.shape[0]
