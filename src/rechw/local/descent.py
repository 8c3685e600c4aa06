"""Sweeping until nothing moves: Hartigan-Wong, its Voronoi form and Lloyd."""

import math

import numpy as np

from rechw.kernels.partition import Partition
from rechw.kernels.sweeps import LLOYD, VORONOI
from rechw.local.shortlists import suits_shortlists, with_shortlists
from rechw.local.stopping import Stopping
from rechw.local.sweeper import Sweeper
from rechw.points.base import Points
from rechw.workers import Workers

# The pruned sweeps between two checks may take this many times the work of one check.
_WORK_BETWEEN_CHECKS = 8
# Rounding can hide a real gain from one check or two, but seldom from this many.
_TOLERATED_STALLS = 3


def converge(
    points: Points, part: Partition, rule: int, stopping: Stopping, workers: Workers
) -> tuple[int, bool]:
    """Improve a freshly summed partition in place, within its shortlists if it has any.

    Returns the number of sweeps, and whether it converged. Pruning and shortlists may overlook a
    move, so only a check can show that: a sweep of all rows, on fresh sums and new shortlists.

    It always ends. Each check either finds a lower cost than all before, and there are finitely
    many labellings, or it counts as a stall. Stalls raise the margin that a move must clear,
    until none can.
    """
    tally, k = part.tally[0], int(part.tally["k"][0])
    needs_lists = suits_shortlists(points, k) and not part.shortlists.size
    tally["sweeps"], tally["cost"] = 0, points.measure(part, workers) if stopping.tol else 0.0
    lowest, n_stalls = [np.inf], 0
    while not stopping.is_due(n_sweeps := int(tally["sweeps"])):
        if needs_lists:
            if (listed := with_shortlists(points, part, stopping, workers)) is None:
                break
            part = listed
        sweeper = Sweeper(points, part, rule, stopping, workers)
        check_work = sweeper.full_work + needs_lists * points.pass_work(k) / 8
        next_check = tally["work"] + _WORK_BETWEEN_CHECKS * check_work

        gain = sweeper.sweep()
        if tally["sweeps"] == n_sweeps:
            return n_sweeps + 1, not sweeper.was_cut_short
        # Lloyd's path is fixed by its start, and a move that a list overlooks would leave it.
        may_prune = not (rule == LLOYD and needs_lists)
        while may_prune and gain > stopping.tol * max(0.0, tally["cost"]):
            if tally["work"] > next_check or stopping.is_due(tally["sweeps"]):
                break
            gain = sweeper.sweep()
        if 0 < gain <= stopping.tol * tally["cost"] or stopping.is_due(tally["sweeps"]):
            break

        points.add_up(part, workers)
        points.measure(part, workers)
        # Summed exactly, so that a gain among light rows is not lost beside heavy ones.
        costs = part.clusters["cost"].tolist()
        if math.fsum([*costs, *(-cost for cost in lowest)]) < 0:
            lowest = costs
        elif rule == VORONOI:
            rule = LLOYD  # The Voronoi rule can raise the cost, and so cycle. Lloyd's cannot.
        elif (n_stalls := n_stalls + 1) > _TOLERATED_STALLS:
            tally["epsilon"] *= 4
    return int(tally["sweeps"]), False
