"""Random Swap (Fränti 2018)."""

from rechw.assign import Assigner
from rechw.kernels.bookkeeping import measure
from rechw.kernels.partition import Partition
from rechw.kernels.swaps import REPAIRS, first_good_swap, swap
from rechw.kernels.sweeps import LLOYD
from rechw.local import LocalSearch
from rechw.local.descent import converge
from rechw.local.stopping import Stopping
from rechw.local.sweeper import Sweeper
from rechw.points.base import CALL_WORK
from rechw.search.task import Outcome, Task
from rechw.seeding import Seeding


def random_swap(task: Task, *, init: Seeding, n_swaps: int) -> Outcome:
    """Two Lloyd iterations do not converge, so the winner is finished by Hartigan-Wong.

    Most swaps fail, so threads try consecutive stretches of them side by side. What follows a
    success is tried again on the new solution, which gives the result of a single thread.
    """
    points, k, rng, workers = task.points, task.k, task.rng, task.workers
    labels = Assigner(init(points, k, rng, workers)).labels(points.rows, workers)
    best = points.partition(labels, k, k + 1)
    points.relax_bounds(best)
    # Sweeping gives the rows slack, which the trials inherit, and so need not visit them all.
    converge(points, best, LLOYD, Stopping(REPAIRS), workers)
    measure(best)
    clusters = rng.integers(k, size=n_swaps)
    rows = rng.choice(points.n_rows, n_swaps, p=points.weights / points.weights.sum())
    trials = [points.blank(k + 1) for _ in range(min(workers.n_threads, n_swaps))]
    stretch = max(1, min(16, int(CALL_WORK / points.pass_work(k))))

    def try_stretch(job: tuple[Partition, int]) -> int:
        (trial, first), bar = job, best.tally["cost"][0] * (1 - 1e-12)
        if points.pass_work(k) < 2 * CALL_WORK:
            swaps = slice(first, first + stretch)
            return first_good_swap(best, trial, clusters[swaps], rows[swaps], bar)
        # Even one swap is too long for one kernel call.
        if not swap(best, trial, clusters[first], rows[first]):
            return -1
        for _ in range(REPAIRS):
            Sweeper(points, trial, LLOYD, Stopping(), workers).sweep()
        return 0 if measure(trial) < bar else -1

    done = 0
    while done < n_swaps:
        jobs = list(zip(trials, range(done, n_swaps, stretch), strict=False))
        for (trial, first), place in zip(jobs, workers.map(try_stretch, jobs), strict=True):
            done = first + (stretch if place < 0 else place + 1)
            if place >= 0:
                best.memory[:] = trial.memory
                break
        task.report(min(1.0, done / n_swaps), best.tally["cost"][0])
    return Outcome(LocalSearch().improve(points, points.partition(best.labels, k), workers))
