"""Pairwise nearest neighbour (PNN) merging: by Ward's cost, for squared distances.

Merging two clusters costs what Hartigan's rule charges for one joining the other as a weighted
point, so the same scan finds a cluster's best partner.
"""

import numpy as np

from rechw._numba import inline, kernel, routine
from rechw._numba.simd import LANES, filled, lane_numbers, load, where_less
from rechw.kernels.argmin import first_least, keep_lesser
from rechw.kernels.bookkeeping import clear, settle
from rechw.kernels.partition import Partition, center_to_centers, movement, square_of_sum
from rechw.kernels.sweeps import cheapest_to_join


@routine
def best_partner(part: Partition, cluster: int) -> int:
    """The slot that is cheapest to merge a cluster into. The cost goes to `merge_costs`."""
    tally, mass = part.tally[0], part.clusters[cluster].mass
    center_to_centers(part, cluster)
    partner, cost = cheapest_to_join(part, cluster, mass, part.lengths[cluster])
    if tally.cut < cost:
        partner, cost = tally.outliers, tally.cut
    part.merge_costs[cluster] = mass * cost
    tally.work += 40 + tally.k * (0.1 + tally.distance_work)
    return partner


@routine
def _transfer(part: Partition, source: int, target: int) -> None:
    """Move all that is in one slot into another, with the rows that point to it."""
    giver, taker = part.clusters[source], part.clusters[target]
    for column in range(part.sums.shape[1]):
        part.sums[target, column] += part.sums[source, column]
    taker.mass += giver.mass
    taker.count += giver.count
    labels, rivals, old, new = part.labels, part.rivals, np.uint32(source), np.uint32(target)
    for row in range(len(labels)):
        labels[row] = new if labels[row] == old else labels[row]
        rivals[row] = new if rivals[row] == old else rivals[row]
    taker.square = square_of_sum(part, target)
    clear(part, source)
    settle(part, target)
    part.tally[0].work += 0.15 * len(labels) + part.tally[0].move_work + part.sums.shape[1]


@routine
def close_slot(part: Partition, empty: int) -> None:
    """Give up an empty slot. The last cluster takes its place."""
    last = part.tally[0].k - 1
    if empty != last:
        old, new = part.clusters[last], part.clusters[empty]
        new.drift, new.squared_steps = old.drift, 0.0
        new.is_disturbed |= old.is_disturbed
        merge_cost = part.merge_costs[last]
        _transfer(part, last, empty)
        part.merge_costs[empty] = merge_cost
        movement(part, empty)  # A change of slot must not count as drift.
    part.tally[0].k = last


@routine
def merge(part: Partition, cluster: int, partner: int) -> None:
    """Make two clusters one, or trim a cluster's rows if the partner is the outliers' slot."""
    kept = partner if partner == part.tally[0].outliers else min(cluster, partner)
    gone = cluster + partner - kept
    part.clusters[kept].is_disturbed, part.clusters[gone].is_disturbed = True, False
    _transfer(part, gone, kept)
    close_slot(part, gone)


@inline
def _least_bound(part: Partition) -> int:
    costs, k = part.merge_costs, part.tally[0].k
    numbers = best_numbers = lane_numbers(costs)
    best = filled(costs, np.inf)
    for first in range(0, k, LANES):
        bounds = where_less(numbers, k, load(costs, first), np.inf)
        best, best_numbers = keep_lesser(bounds, numbers, best, best_numbers)
        numbers += LANES
    return first_least(best, best_numbers)[0]


@kernel
def merge_down(part: Partition, k: int, work_limit: float) -> None:
    """Merge the cheapest pair until k clusters remain, or the tally of work reaches the limit.

    A merge never brings a cluster nearer to a third, so old costs stay lower bounds, and only the
    cluster with the least bound needs a new scan.
    """
    cluster, partner = -1, -1
    while part.tally[0].k > k and part.tally[0].work < work_limit:
        least = _least_bound(part)
        if least == cluster:
            merge(part, cluster, partner)
            cluster = -1
        else:
            bound = part.merge_costs[least]
            cluster, partner = least, best_partner(part, least)
            if not part.merge_costs[cluster] > bound:
                merge(part, cluster, partner)
                cluster = -1
