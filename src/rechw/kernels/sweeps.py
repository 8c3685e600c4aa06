"""The sweep that Hartigan's rule, its Voronoi form and Lloyd's rule share.

A visit leaves a row with slack: how much nearer its own centre is than its rival. Each cluster
has a clock that advances as its centre travels, and the row is not visited again until the
clocks of its two clusters have used that slack up.
"""

import math
from typing import Any

import numpy as np

from rechw._numba import inline, kernel, trailing_zeros
from rechw._numba.simd import LANES, filled, lane_numbers, load, where_equal
from rechw.kernels.argmin import first_least, keep_lesser
from rechw.kernels.bookkeeping import DUE, MASK_BITS, can_spare, fill_empty, move
from rechw.kernels.partition import Partition, distance, rounding, row_to_centers, travel

HARTIGAN, VORONOI, LLOYD = range(3)
MOVE, ASK, CONFIRM = range(3)

# The expiry of a row that would move to its rival, but was only asked.
WILLING = -2.0

# A descent is hopeless when this many sweeps like the last one would not reach the bar.
_PATIENCE = 4
# In work. Ctrl-C must wait for a kernel, and a later descent goes on where this one stops.
_LONGEST_DESCENT = 2e8


@inline
def joining_cost(squared_distance: Any, weight: float, lightness: Any) -> Any:
    """The rise in SSE, for each unit of weight, when a weighted point joins a cluster."""
    return squared_distance / (lightness * weight + 1)


@inline
def cheapest_to_join(part: Partition, own: int, weight: float) -> tuple[int, float]:
    """The cluster other than `own` with the least joining cost, given distances in `scratch`."""
    scratch = part.scratch
    numbers = best_numbers = lane_numbers(scratch)
    best = filled(scratch, np.inf)
    for first in range(0, part.tally[0].k, LANES):
        costs = joining_cost(load(scratch, first), weight, load(part.lightness, first))
        costs = where_equal(numbers, own, np.inf, costs)
        best, best_numbers = keep_lesser(costs, numbers, best, best_numbers)
        numbers += LANES
    return first_least(best, best_numbers)


@inline
def _scan(part: Partition, row: int, own: int, weight: float) -> tuple[float, int, float]:
    """A row's squared distance to its own centre, its best other cluster, and that one's cost."""
    if part.shortlists.shape[1] == 0:
        row_to_centers(part, row)
        rival, least = cheapest_to_join(part, own, weight)
        return float(part.scratch[own]), rival, float(least)
    at_home, rival, least = np.inf, own, np.inf
    for place in range(part.shortlists.shape[1]):
        cluster = part.shortlists[row, place]
        squared_distance = distance(part, row, cluster)
        cost = joining_cost(squared_distance, weight, part.lightness[cluster])
        if cluster == own:
            at_home = squared_distance
        elif cost < least:
            rival, least = cluster, cost
    return at_home, rival, least


@kernel
def advance_clocks(part: Partition) -> None:
    """Charge the travel of the centres since the last call against the slack of the rows."""
    tally, clusters = part.tally[0], part.clusters
    farthest, any_disturbed, all_due = 0.0, False, False
    for cluster in range(tally.k):
        record = clusters[cluster]
        any_disturbed |= record.disturbed
        if record.wander > 0 or record.disturbed:
            travelled = travel(part, cluster)
            record.wander = 0.0
            if travelled < np.inf:
                record.clock += tally.caution * travelled
                farthest = max(farthest, travelled)
            else:
                any_disturbed = all_due = True
    if any_disturbed:
        for row in range(len(part.labels)):
            if (
                all_due
                | clusters[part.labels[row]].disturbed
                | clusters[part.rivals[row]].disturbed
            ):
                part.expiry[row] = DUE
        tally.work += 1.5 * len(part.labels)
    for cluster in range(tally.k):
        clusters[cluster].clock += tally.alarm * farthest
        clusters[cluster].disturbed = False
    tally.work += tally.k * (4 + 4 * tally.distance_work)


@inline
def _step(part: Partition, row: int, target: int, at_home: float, away: float) -> None:
    """Move a row whose squared distances to its own centre and the target's are known."""
    weight, source = part.weights[row], part.labels[row]
    part.clusters[source].wander += (weight * part.lightness[source]) ** 2 * at_home + 1e-300
    move(part, row, target)
    part.clusters[target].wander += (weight * part.lightness[target]) ** 2 * away + 1e-300


@inline
def _visit(part: Partition, row: int, rule: int, only_ask: bool) -> float:
    clusters, own, weight = part.clusters, part.labels[row], part.weights[row]
    at_home, rival, leaving = _scan(part, row, own, weight if rule == HARTIGAN else 0.0)
    part.rivals[row] = rival
    # Without the row, its centre would be farther away by this factor.
    factor = 1.0
    if rule != LLOYD:
        if not can_spare(part, row):
            part.expiry[row] = DUE
            return 0.0
        factor = clusters[own].mass / (clusters[own].mass - weight)
    if rule == VORONOI:
        factor *= factor
    staying = factor * at_home
    # Without a margin for rounding, a row on a tie would move back and forth for ever.
    if leaving < staying and leaving < staying - factor * rounding(part, row, at_home):
        if only_ask:
            part.expiry[row] = WILLING
        else:
            _step(part, row, rival, at_home, leaving)
        return weight * (staying - leaving)
    slack = math.sqrt(leaving) - math.sqrt(staying)
    part.expiry[row] = max(DUE, slack + clusters[own].clock + clusters[rival].clock)
    return 0.0


@kernel
def sweep(part: Partition, start: int, stop: int, rule: int, mode: int) -> float:
    """Visit the due rows in a range, move those that gain, and return the gain.

    In the mode ASK, such rows are marked WILLING instead and no cluster changes, so threads may
    share a partition if each has its own `scratch` and `tally`. CONFIRM visits only those rows.
    """
    tally, clusters, gain, n_visits = part.tally[0], part.clusters, 0.0, 0
    for first in range(start, stop, MASK_BITS):
        due = 0
        if mode == CONFIRM:
            for bit in range(min(MASK_BITS, stop - first)):
                due |= (part.expiry[np.uint64(first + bit)] == WILLING) << bit
        else:
            for bit in range(min(MASK_BITS, stop - first)):
                row = np.uint64(first + bit)
                elapsed = clusters[part.labels[row]].clock + clusters[part.rivals[row]].clock
                due |= (part.expiry[row] <= elapsed) << bit
        while due:
            gain += _visit(part, first + trailing_zeros(due), rule, mode == ASK)
            due &= due - 1
            n_visits += 1
    n_candidates = 3 * part.shortlists.shape[1] or tally.k
    tally.work += (stop - start) + n_visits * (22 + n_candidates * tally.distance_work)
    return gain


@kernel
def move_willing(part: Partition, start: int, stop: int) -> None:
    """The second half of a Lloyd iteration: all moves were decided before any centre changed."""
    for row in range(start, stop):
        if part.expiry[row] == WILLING:
            part.clusters[part.labels[row]].wander = part.clusters[part.rivals[row]].wander = np.inf
            move(part, row, part.rivals[row])


@inline
def _is_last(part: Partition, gain: float, tolerance: float) -> bool:
    """Book a sweep's gain, and say whether it was at most `tolerance` of the SSE."""
    tally = part.tally[0]
    tally.sse -= gain
    tally.sweeps += gain > 0
    return gain == 0 or gain <= tolerance * tally.sse


@kernel
def descend(part: Partition, rule: int, max_sweeps: int, tolerance: float, bar: float) -> float:
    """Sweeps that move rows one at a time. Returns the gain of the last.

    It gives up once the SSE is clearly not going to fall below `bar`, or it has taken too long.
    """
    gain, tally = 0.0, part.tally[0]
    work_limit = tally.work + _LONGEST_DESCENT
    for _ in range(max_sweeps):
        advance_clocks(part)
        gain = sweep(part, 0, len(part.labels), rule, MOVE)
        if _is_last(part, gain, tolerance) or tally.sse - _PATIENCE * gain > bar:
            break
        if tally.work > work_limit:
            break
    return gain


@kernel
def iterate_lloyd(part: Partition, max_sweeps: int, tolerance: float) -> float:
    """Returns the gain of the last iteration, leaving out that from moving the centres."""
    gain = 0.0
    for _ in range(max_sweeps):
        advance_clocks(part)
        gain = sweep(part, 0, len(part.labels), LLOYD, ASK)
        move_willing(part, 0, len(part.labels))
        fill_empty(part)
        if _is_last(part, gain, tolerance):
            break
    return gain
