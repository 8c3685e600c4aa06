"""The sweep that Hartigan's rule, its Voronoi form and Lloyd's rule share.

A visit leaves a row with slack: how much nearer its own centre is than its rival. Each cluster's
drift grows as its centre moves, and the row is not visited again until the drifts of its two
clusters have used that slack up.
"""

import math

import numpy as np

from rechw._numba import inline, kernel, routine, trailing_zeros
from rechw._numba.simd import LANES, filled, lane_numbers, load, where_equal
from rechw.kernels.argmin import first_least, keep_lesser
from rechw.kernels.bookkeeping import DUE, MASK_BITS, can_leave, fill_empty, move
from rechw.kernels.partition import (
    Partition,
    distance,
    distance_error,
    joining_cost,
    leaving_gain,
    movement,
    row_length,
    row_to_centers,
)

HARTIGAN, VORONOI, LLOYD = range(3)
MOVE, ASK, CONFIRM = range(3)

# The bound of a row that would move to its rival, but was only asked.
WILLING = -2.0

# A descent is given up when this many sweeps like the last one would not reach its bar.
_PATIENCE = 4
# In work. Ctrl-C must wait for a kernel, and a later descent goes on where this one stops.
_LONGEST_DESCENT = 2e8


@inline
def cheapest_to_join(part: Partition, own: int, weight: float, length: float) -> tuple[int, float]:
    """The cluster other than `own` that a point joins most cheaply, and the cost of that.

    The point has this weight and length, and `scratch` holds its squared distances to all means.
    """
    scratch = part.scratch
    numbers = best_numbers = lane_numbers(scratch)
    best = filled(scratch, np.inf)
    for first in range(0, part.tally[0].k, LANES):
        ratios, lengths = load(part.inverse_masses, first) * weight, load(part.lengths, first)
        costs = joining_cost(part, load(scratch, first), ratios, lengths, length)
        costs = where_equal(numbers, own, np.inf, costs)
        best, best_numbers = keep_lesser(costs, numbers, best, best_numbers)
        numbers += LANES
    return first_least(best, best_numbers)


@inline
def cost_of_joining(part: Partition, row: int, cluster: int, away: float, rule: int) -> float:
    """What a rule charges a row for joining a cluster whose mean is `away`, squared."""
    if cluster == part.tally[0].outliers:
        return part.tally[0].cut
    ratio = part.inverse_masses[cluster] * (part.weights[row] if rule == HARTIGAN else 0.0)
    return joining_cost(part, away, ratio, part.lengths[cluster], row_length(part, row))


@inline
def _cost_of_staying(part: Partition, row: int, at_home: float, rule: int) -> float:
    """What a rule charges a row for staying in its cluster, whose mean is `at_home`, squared."""
    own = part.labels[row]
    if own == part.tally[0].outliers:
        return part.tally[0].cut
    ratio = 0.0 if rule == LLOYD else part.weights[row] / part.clusters[own].mass
    if rule == VORONOI:
        at_home /= 1 - ratio  # With the line below, the distance to the mean of the other rows.
    return leaving_gain(part, at_home, ratio, part.lengths[own], row_length(part, row))


@inline
def _scan(part: Partition, row: int, rule: int, mode: int) -> tuple[float, int, float]:
    """A row's squared distance to its own mean, its best other cluster, and that one's cost."""
    own, n_listed = np.int64(part.labels[row]), part.shortlists.shape[1]
    if mode != CONFIRM and n_listed == 0:
        row_to_centers(part, row)
        weight = part.weights[row] if rule == HARTIGAN else 0.0
        rival, least = cheapest_to_join(part, own, weight, row_length(part, row))
        return float(part.scratch[own]), rival, float(least)
    at_home, rival, least = np.inf, own, np.inf
    for place in range(2 if mode == CONFIRM else n_listed):
        if mode == CONFIRM:
            cluster = np.int64(part.rivals[row]) if place else own
        else:
            cluster = np.int64(part.shortlists[row, place])
        part.scratch[cluster] = squared_distance = distance(part, row, cluster)
        cost = cost_of_joining(part, row, cluster, squared_distance, rule)
        if cluster == own:
            at_home = squared_distance
        elif cost < least:
            rival, least = cluster, cost
    return at_home, rival, least


@kernel
def update_drifts(part: Partition) -> None:
    """Charge the movement of the centres since the last call against the bounds of the rows."""
    tally, clusters = part.tally[0], part.clusters
    farthest, any_disturbed, all_due = 0.0, False, False
    for cluster in range(tally.k):
        record = clusters[cluster]
        any_disturbed |= record.is_disturbed
        if record.squared_steps > 0 or record.is_disturbed:
            moved = movement(part, cluster) / part.lengths[cluster]
            record.squared_steps = 0.0
            if moved < np.inf:
                record.drift += tally.own_drift * moved
                farthest = max(farthest, moved)
            else:
                any_disturbed = all_due = True
    if any_disturbed:
        for row in range(len(part.labels)):
            if (
                all_due
                | clusters[part.labels[row]].is_disturbed
                | clusters[part.rivals[row]].is_disturbed
            ):
                part.bounds[row] = DUE
        tally.work += 1.5 * len(part.labels)
    for cluster in range(len(clusters)):
        clusters[cluster].drift += tally.shared_drift * farthest
        clusters[cluster].is_disturbed = False
    tally.work += tally.k * (4 + 4 * tally.distance_work)


@routine
def _try_move(part: Partition, row: int, at_home: float, bonus: float, rule: int, mode: int) -> bool:
    """Move a row to its rival, or mark it WILLING, if it gains more than rounding could explain.

    Without that margin, a row on a tie would move back and forth.
    """
    own, rival, weight = part.labels[row], part.rivals[row], part.weights[row]
    away = float(part.scratch[rival])
    nearest = max(0.0, at_home - distance_error(part, row, at_home))
    farthest = away + distance_error(part, row, away)
    if not cost_of_joining(part, row, rival, farthest, rule) - bonus < _cost_of_staying(part, row, nearest, rule):
        return False
    if mode == ASK:
        part.bounds[row] = WILLING
        return True
    # The tiny term marks the mean as moved, even if the step's square underflows.
    part.clusters[own].squared_steps += (weight * part.inverse_masses[own]) ** 2 * at_home + 1e-300
    move(part, row, rival)
    part.clusters[rival].squared_steps += (weight * part.inverse_masses[rival]) ** 2 * away + 1e-300
    return True


@inline
def _visit(part: Partition, row: int, rule: int, mode: int) -> float:
    """Find a row's rival, and then move it there or renew its bound. Returns the gain."""
    tally, clusters, own = part.tally[0], part.clusters, part.labels[row]
    at_home, rival, joining = _scan(part, row, rule, mode)
    if tally.cut < joining and own != tally.outliers:
        rival, joining = tally.outliers, tally.cut
    part.rivals[row], part.bounds[row] = rival, DUE
    if rule != LLOYD and not can_leave(part, row):
        return 0.0
    staying = _cost_of_staying(part, row, at_home, rule)
    bonus, reach = 0.0, 4 * tally.temperature * staying
    if reach > 0 and joining < staying + reach:
        tally.noise = tally.noise * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
        draw = (np.int64(tally.noise >> np.uint64(40)) + 0.5) / 2**24
        bonus = tally.temperature * staying * math.log(draw / (1 - draw))
    if joining < staying + bonus and _try_move(part, row, at_home, bonus, rule, mode):
        return part.weights[row] * (staying - joining)
    if mode != CONFIRM:
        slack = math.sqrt(joining) - math.sqrt(staying + reach)
        part.bounds[row] = max(DUE, slack + clusters[own].drift + clusters[rival].drift)
    return 0.0


@kernel
def sweep(part: Partition, start: int, stop: int, rule: int, mode: int) -> float:
    """Visit the due rows in a range, move those that gain, and return the gain.

    In the mode ASK, such rows are marked WILLING instead and no cluster changes, so threads may
    share a partition if each has its own `scratch` and `tally`. CONFIRM then visits only those
    rows, and compares each with its rival alone.
    """
    tally, clusters, gain, n_visits = part.tally[0], part.clusters, 0.0, 0
    for first in range(start, stop, MASK_BITS):
        due = 0
        if mode == CONFIRM:
            for bit in range(min(MASK_BITS, stop - first)):
                due |= (part.bounds[np.uint64(first + bit)] == WILLING) << bit
        else:
            for bit in range(min(MASK_BITS, stop - first)):
                row = np.uint64(first + bit)
                drift = clusters[part.labels[row]].drift + clusters[part.rivals[row]].drift
                due |= (part.bounds[row] <= drift) << bit
        while due:
            gain += _visit(part, first + trailing_zeros(due), rule, mode)
            due &= due - 1
            n_visits += 1
    n_candidates = 6 if mode == CONFIRM else 3 * part.shortlists.shape[1] or tally.k
    tally.work += (stop - start) + n_visits * (22 + n_candidates * tally.distance_work)
    return gain


@kernel
def move_willing(part: Partition, start: int, stop: int) -> None:
    """The second half of a Lloyd iteration: all moves were decided before any centre changed."""
    for row in range(start, stop):
        if part.bounds[row] == WILLING:
            part.clusters[part.labels[row]].squared_steps = np.inf
            part.clusters[part.rivals[row]].squared_steps = np.inf
            move(part, row, part.rivals[row])


@inline
def _is_last(part: Partition, gain: float, tolerance: float) -> bool:
    """Book a sweep's gain, and say whether it was at most `tolerance` of the cost."""
    tally = part.tally[0]
    tally.cost -= gain
    tally.sweeps += gain > 0
    return gain == 0 or gain <= tolerance * tally.cost


@kernel
def descend(part: Partition, rule: int, max_sweeps: int, tolerance: float, bar: float) -> float:
    """Make sweeps that move rows one at a time, and return the gain of the last.

    It gives up once the cost is clearly not going to fall below `bar`, or it has taken too long.
    """
    gain, tally = 0.0, part.tally[0]
    work_limit = tally.work + _LONGEST_DESCENT
    for _ in range(max_sweeps):
        update_drifts(part)
        gain = sweep(part, 0, len(part.labels), rule, MOVE)
        if _is_last(part, gain, tolerance) or tally.cost - _PATIENCE * gain > bar:
            break
        if tally.work > work_limit:
            break
    return gain


@kernel
def iterate_lloyd(part: Partition, max_sweeps: int, tolerance: float) -> float:
    """Make Lloyd iterations. Returns the gain of the last one's labelling."""
    gain = 0.0
    for _ in range(max_sweeps):
        update_drifts(part)
        gain = sweep(part, 0, len(part.labels), LLOYD, ASK)
        move_willing(part, 0, len(part.labels))
        fill_empty(part)
        if _is_last(part, gain, tolerance):
            break
    return gain
