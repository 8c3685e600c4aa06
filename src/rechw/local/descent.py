"""Sweeping until nothing moves: Hartigan-Wong, its Voronoi form and Lloyd."""

from rechw.kernels.bookkeeping import DUE, measure
from rechw.kernels.partition import Partition
from rechw.kernels.sweeps import LLOYD
from rechw.local.solution import Solution
from rechw.local.stopping import Stopping
from rechw.local.sweeper import Sweeper
from rechw.points.base import Points
from rechw.points.dense import DensePoints
from rechw.points.products import shortlists_of
from rechw.workers import Workers


def suits_shortlists(points: Points, k: int) -> bool:
    """Whether comparing a row with all centres takes far longer than with a few."""
    return isinstance(points, DensePoints) and k > 48 and k * points.distance_work > 300


def converge(
    points: Points, part: Partition, rule: int, stopping: Stopping, workers: Workers
) -> Solution:
    """Improve a freshly summed partition in place, within its shortlists if it has any.

    Pruning and shortlists may overlook a move, so the search has converged only when a sweep
    that skips nothing, on sums without piled-up rounding, moves no row.
    """
    k, tally = int(part.tally["k"][0]), part.tally[0]
    sweeper = Sweeper(points, rule, stopping, workers)
    shortlisted = suits_shortlists(points, k) and not part.shortlists.size
    tally["sweeps"], tally["sse"] = 0, measure(part) if stopping.tol else 0.0
    visits_all = renews_lists = True
    listed_at = visited_at = 0.0
    while not stopping.is_due(n_iter := int(tally["sweeps"])):
        if shortlisted and renews_lists:
            shortlists = shortlists_of(points, part, stopping.deadline, workers)
            if shortlists is None:
                break
            part, listed_at = part._replace(shortlists=shortlists), tally["work"]
        gain = sweeper(part, visits_all)
        is_stable = visits_all and tally["sweeps"] == n_iter
        if is_stable and (renews_lists or not shortlisted):
            return Solution.of(points, part, n_iter + 1, True)
        if 0 < gain <= stopping.tol * tally["sse"]:
            break
        if sweeper.rule == LLOYD and shortlisted:
            # Lloyd's path is fixed by its start, and an overlooked move would leave it.
            part.expiry.fill(DUE)
            visits_all = renews_lists = True
            continue
        # A check is made when nothing else moves, or when it has become cheap beside the work
        # since the last one: converging on a stale view would be wasted.
        visited_at = tally["work"] if visits_all else visited_at
        renews_lists = shortlisted and (
            is_stable or tally["work"] - listed_at > points.pass_work(k)
        )
        overdue = tally["work"] - visited_at > 6 * sweeper.full_work(part)
        visits_all = gain == 0 or renews_lists or overdue
        if gain == 0:
            points.add_up(part, workers)
        elif visits_all:
            part.expiry.fill(DUE)
    return Solution.of(points, part, max(1, int(tally["sweeps"])), False)
