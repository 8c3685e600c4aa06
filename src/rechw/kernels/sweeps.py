"""The sweep that Hartigan's rule, its Voronoi form and Lloyd's rule share.

A visit leaves a row with slack: how much nearer its own centre is than its rival. Each cluster's
drift grows as its centre moves, and the row is not visited again until the drifts of its two
clusters have used that slack up.
"""

import math

import numpy as np

from rechw._numba import inline, kernel, routine
from rechw._numba.simd import LANES, filled, lane_numbers, load, store, where_equal
from rechw.kernels.argmin import first_least, keep_lesser
from rechw.kernels.bookkeeping import DUE, can_leave, fill_empty, move, signed
from rechw.kernels.partition import (
    BATCH_ROWS,
    EXTRA_LINES,
    Partition,
    distance,
    distance_error,
    joining_cost,
    leaving_gain,
    movement,
    row_length,
    rows_to_centers,
)
from rechw.result import Array

HARTIGAN, VORONOI, LLOYD = range(3)
MOVE, ASK = range(2)

# The bound of a row that would move to its rival, but was only asked.
WILLING = -2.0

# The work of a visit besides its distances, and how many distances of a scan one listed one takes.
VISIT_WORK, LISTED_WORK = 14, 6
# In temperatures. Rows that would need more to move are not visited for the chance.
_MOST_LEEWAY = 4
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
def cost_of_staying(part: Partition, row: int, at_home: float, rule: int) -> float:
    """What a rule charges a row for staying in its cluster, whose mean is `at_home`, squared."""
    own = part.labels[row]
    if own == part.tally[0].outliers:
        return part.tally[0].cut
    ratio = 0.0 if rule == LLOYD else part.weights[row] / part.clusters[own].mass
    if rule == VORONOI:
        at_home /= 1 - ratio  # With the line below, the distance to the mean of the other rows.
    return leaving_gain(part, at_home, ratio, part.lengths[own], row_length(part, row))


@kernel
def update_drifts(part: Partition) -> None:
    """Charge the movement of the centres since the last call against the bounds of the rows.

    A sweep of all rows must follow.
    """
    tally, clusters, farthest, all_due = part.tally[0], part.clusters, 0.0, False
    for cluster in range(tally.k):
        record = clusters[cluster]
        if record.squared_steps > 0 or record.is_disturbed:
            moved = movement(part, cluster) / part.lengths[cluster]
            record.squared_steps = 0.0
            if moved < np.inf:
                record.drift += tally.own_drift * moved
                farthest = max(farthest, moved)
            else:
                all_due = True
    for cluster in range(len(clusters)):
        record = clusters[cluster]
        record.drift += tally.shared_drift * farthest
        record.alert = np.inf if record.is_disturbed or all_due else record.drift
        record.is_disturbed = False
    tally.work += tally.k * (4 + 4 * tally.distance_work)


@routine
def try_move(part: Partition, row: int, rule: int, mode: int, leeway: float) -> float:
    """Move a row to its rival, or mark it WILLING, if that gains. Returns the gain.

    The gain must be more than rounding could explain, or a row on a tie would move back and forth.
    Staying counts as dearer by the share `leeway`, which lets a row move at a loss.
    """
    own, rival, weight = part.labels[row], part.rivals[row], part.weights[row]
    part.bounds[row] = DUE
    if rule != LLOYD and not can_leave(part, row):
        return 0.0
    at_home, away = distance(part, row, own), distance(part, row, rival)
    error = distance_error(
        part, row, max(at_home, away) if rival != part.tally[0].outliers else at_home
    )
    nearest, farthest = max(0.0, at_home - error), away + error
    staying = cost_of_staying(part, row, nearest, rule) * (1 + leeway)
    if not cost_of_joining(part, row, rival, farthest, rule) < staying:
        return 0.0
    gain = cost_of_staying(part, row, at_home, rule) - cost_of_joining(part, row, rival, away, rule)
    if mode == ASK:
        part.bounds[row] = WILLING
        return weight * gain
    # The tiny term marks the mean as moved, even if the step's square underflows.
    part.clusters[own].squared_steps += (weight * part.inverse_masses[own]) ** 2 * at_home + 1e-300
    move(part, row, rival)
    part.clusters[rival].squared_steps += (weight * part.inverse_masses[rival]) ** 2 * away + 1e-300
    return weight * gain


@inline
def _leeway(part: Partition) -> float:
    """The temperature times a random number of about the logistic distribution."""
    tally = part.tally[0]
    tally.noise = tally.noise * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    draw = np.int64(tally.noise) / 2.0**63
    return tally.temperature * _MOST_LEEWAY / 2 * (draw + draw * (draw * draw) * (draw * draw))


@inline
def _rate_tile(part: Partition, first: int, clusters: Array, rule: int) -> None:
    """Compare the 16 rows at `batch[first]` with some clusters, which include their own.

    The last lines of `table` get each row's squared distance to its own mean, the least cost of
    joining another cluster, and that cluster.
    """
    table, line = part.table, len(part.table) - EXTRA_LINES
    for lane in range(LANES):
        row = part.batch[np.uint64(first + lane)]
        table[line, lane] = part.labels[row]
        table[line + 1, lane] = part.weights[row] if rule == HARTIGAN else 0.0
        table[line + 2, lane] = row_length(part, row)
    rows_to_centers(part, first, clusters)
    own = load(table, (line, 0))
    weights = load(table, (line + 1, 0))
    lengths = load(table, (line + 2, 0))
    at_home = least = filled(table, np.inf)
    rivals = own
    for place in range(len(clusters)):
        cluster = clusters[place]
        number = filled(table, cluster)
        squares, ratios = load(table, (place, 0)), weights * part.inverse_masses[cluster]
        costs = joining_cost(part, squares, ratios, filled(table, part.lengths[cluster]), lengths)
        at_home = where_equal(own, number, squares, at_home)
        least, rivals = keep_lesser(where_equal(own, number, np.inf, costs), number, least, rivals)
    store(table, (line, 0), at_home)
    store(table, (line + 1, 0), least)
    store(table, (line + 2, 0), rivals)


@inline
def _rate_listed(part: Partition, row: int, rule: int) -> None:
    """As `_rate_tile`, for one row and the clusters on its shortlist."""
    own, line = part.labels[row], len(part.table) - EXTRA_LINES
    at_home, least, rival = np.inf, np.inf, own
    for place in range(part.shortlists.shape[1]):
        cluster = part.shortlists[row, place]
        squared_distance = distance(part, row, cluster)
        cost = cost_of_joining(part, row, cluster, squared_distance, rule)
        if cluster == own:
            at_home = squared_distance
        elif cost < least:
            least, rival = cost, cluster
    part.table[line, 0], part.table[line + 1, 0], part.table[line + 2, 0] = at_home, least, rival


@inline
def _decide(part: Partition, row: int, lane: int, rule: int, mode: int) -> float:
    """Move a rated row to its rival, or else renew its bound. Returns the gain."""
    tally = part.tally[0]
    clusters = part.clusters
    own = part.labels[row]
    line = len(part.table) - EXTRA_LINES
    joining, rival = float(part.table[line + 1, lane]), np.uint32(part.table[line + 2, lane])
    if tally.cut < joining and own != tally.outliers:
        joining, rival = tally.cut, np.uint32(tally.outliers)
    staying = cost_of_staying(part, row, float(part.table[line, lane]), rule)
    slack = math.sqrt(joining) - math.sqrt(staying * (1 + _MOST_LEEWAY * tally.temperature))
    part.rivals[row] = rival
    part.bounds[row] = max(DUE, slack + clusters[own].drift + clusters[rival].drift)
    leeway = _leeway(part) if tally.temperature else 0.0
    return try_move(part, row, rule, mode, leeway) if joining < staying * (1 + leeway) else 0.0


@kernel
def sweep(part: Partition, start: int, stop: int, rule: int, mode: int) -> float:
    """Visit the due rows in a range, move those that gain, and return the gain.

    In the mode ASK, such rows are marked WILLING instead and no cluster changes, so threads may
    share a partition if each has its own scratch and `tally`.
    """
    tally, clusters, batch, gain, n_visits = part.tally[0], part.clusters, part.batch, 0.0, 0
    labels = part.labels
    rivals = part.rivals
    bounds = part.bounds
    n_listed = part.shortlists.shape[1]
    count, n_lanes = np.uint64(0), 1 if n_listed else LANES
    for block in range(start, stop, BATCH_ROWS // 2):
        end = min(block + BATCH_ROWS // 2, stop)
        for row in range(np.uint64(block), np.uint64(end)):
            batch[count] = row
            count += np.uint64(
                bounds[row] <= clusters[labels[row]].alert + clusters[rivals[row]].alert
            )
        if signed(count) < BATCH_ROWS // 2 and end < stop:
            continue
        n_due, first, count = signed(count), 0, np.uint64(0)
        for place in range(n_due, n_due + LANES if n_due else 0):
            batch[place] = batch[n_due - 1]
        while first < n_due:
            if n_listed:
                _rate_listed(part, batch[first], rule)
            else:
                _rate_tile(part, first, part.numbers[: tally.k], rule)
            for lane in range(min(n_lanes, n_due - first)):
                row_gain = _decide(part, batch[np.uint64(first)], lane, rule, mode)
                gain += row_gain
                first += 1
                if row_gain and tally.keeps_order and mode == MOVE:
                    break
        n_visits += n_due
    tally.work += (stop - start) + n_visits * (
        VISIT_WORK + (LISTED_WORK * n_listed or tally.k) * tally.distance_work
    )
    return gain


@kernel
def ask_neighbours(part: Partition, rows: Array, graph: Array, rule: int) -> float:
    """As `sweep` in the mode ASK, for rows that are grouped by cluster.

    A row is compared only with its cluster's line of `graph`, which includes that cluster.
    """
    tally, clusters, labels, batch = part.tally[0], part.clusters, part.labels, part.batch
    gain, count = 0.0, 0
    for place in range(len(rows)):
        row = rows[place]
        batch[count], own = row, labels[row]
        count += part.bounds[row] <= clusters[own].alert + clusters[part.rivals[row]].alert
        if count == LANES or (count and (place + 1 == len(rows) or labels[rows[place + 1]] != own)):
            for lane in range(count, LANES):
                batch[lane] = batch[0]
            _rate_tile(part, 0, graph[own], rule)
            for lane in range(count):
                gain += _decide(part, batch[lane], lane, rule, ASK)
            tally.work += LANES * (VISIT_WORK + graph.shape[1] * tally.distance_work)
            count = 0
    tally.work += 2 * len(rows)
    return gain


@kernel
def confirm_moves(part: Partition, rows: Array, rule: int) -> float:
    """Move those of these WILLING rows that still gain, one at a time. Returns the gain."""
    gain = 0.0
    for row in rows:
        gain += try_move(part, row, rule, MOVE, 0.0)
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
