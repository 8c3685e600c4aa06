"""Random Swap (Fränti 2018)."""

from rechw.kernels.bookkeeping import measure
from rechw.kernels.swaps import try_swaps
from rechw.kernels.sweeps import HARTIGAN
from rechw.local.descent import Stopping, converge
from rechw.points.base import CALL_WORK
from rechw.points.nearest import nearest_labels
from rechw.search.task import Outcome, Task
from rechw.seeding import Seeding
from rechw.workers import row_blocks


def random_swap(task: Task, *, init: Seeding, n_swaps: int) -> Outcome:
    """Each trial builds on the last, so they run on one thread.

    Two Lloyd iterations do not converge, so the winner is finished by Hartigan-Wong.
    """
    points, k, rng, workers = task.points, task.k, task.rng, task.workers
    labels = nearest_labels(points.rows, init(points, k, rng, workers), workers)
    best, trial = points.partition(labels, k, k + 1), points.blank(k + 1)
    points.prune_boldly(best)
    measure(best)
    odds = points.weights / points.weights.sum()
    for swaps in row_blocks(n_swaps, min(500, int(CALL_WORK / points.pass_work(k)))):
        count = swaps.stop - swaps.start
        try_swaps(best, trial, rng.integers(k, size=count), rng.choice(len(odds), count, p=odds))
        task.report(swaps.stop / n_swaps, best.tally["sse"][0])
    return Outcome(
        converge(points, points.partition(best.labels, k), HARTIGAN, Stopping(), workers)
    )
