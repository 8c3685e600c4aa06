"""The nearest few of many centres, and merging along the graph that those make."""

import numpy as np

from rechw._numba import inline, kernel, routine
from rechw._numba.simd import LANES, lanes_below, load, store
from rechw.kernels.assignment import UNDERFLOW, Scores, score_error
from rechw.kernels.bookkeeping import settle
from rechw.kernels.engines.dense import squared_distance
from rechw.kernels.partition import Partition, joining_cost
from rechw.result import Array

# In `parents`: the cluster was trimmed.
TRIMMED = -1


@inline
def insert_sorted(score: float, cluster: int, scores: Array, clusters: Array) -> None:
    """Put a cluster in its place in a sorted list, whose last entry drops out."""
    place = len(scores) - 1
    while place > 0 and scores[place - 1] > score:
        scores[place], clusters[place] = scores[place - 1], clusters[place - 1]
        place -= 1
    scores[place], clusters[place] = score, cluster


@kernel
def list_nearest(rows: Array, centers: Array, scores: Scores, best: Array, lists: Array) -> None:
    """Fill each row's list with its nearest centres, in order up to the error of the scores.

    `best` is scratch of a list's length.
    """
    for row in range(len(rows)):
        line, clusters = scores.products[row], lists[row]
        for place in range(len(best)):
            best[place], clusters[place] = np.inf, place
        for first in range(0, len(line), LANES):
            values = load(line, first) + load(scores.center_squares, first)
            if lanes_below(values, best[-1]):
                store(line, first, values)
                for cluster in range(first, first + LANES):
                    if line[cluster] < best[-1]:
                        insert_sorted(line[cluster], cluster, best, clusters)
        error = score_error(scores.row_squares[row] + UNDERFLOW, best[0], scores.epsilon)
        if not 4 * error < best[-1] - best[0] < np.inf:
            for place in range(len(best)):
                best[place] = np.inf
            for cluster in range(len(centers)):
                exact = squared_distance(rows, row, centers, cluster)
                if exact < best[-1]:
                    insert_sorted(exact, cluster, best, clusters)


@inline
def _root(parents: Array, cluster: int) -> int:
    """The cluster that this one is now part of, or TRIMMED."""
    while cluster != TRIMMED and parents[cluster] != cluster:
        if parents[cluster] != TRIMMED:
            parents[cluster] = parents[parents[cluster]]
        cluster = parents[cluster]
    return cluster


@routine
def _best_neighbour(
    part: Partition, graph: Array, parents: Array, rings: Array, cluster: int
) -> tuple[int, float]:
    """The cheapest merge with a neighbour of any part of a cluster, or into the outliers."""
    centers, mass = part.engine.centers, part.clusters[cluster].mass
    partner, least, piece = TRIMMED, part.tally[0].cut, cluster
    while True:
        for neighbour in graph[piece]:
            other = _root(parents, neighbour)
            if other != cluster and other != TRIMMED:
                away = squared_distance(centers, cluster, centers, other)
                ratio = mass / part.clusters[other].mass
                cost = joining_cost(part, away, ratio, part.lengths[other], part.lengths[cluster])
                if cost < least:
                    partner, least = other, cost
        piece = rings[piece]
        if piece == cluster:
            return partner, mass * least


@inline
def _sift_down(heap: Array, costs: Array, size: int, place: int) -> None:
    while 2 * place + 1 < size:
        child = 2 * place + 1
        child += child + 1 < size and costs[heap[child + 1]] < costs[heap[child]]
        if costs[heap[place]] <= costs[heap[child]]:
            return
        heap[place], heap[child] = heap[child], heap[place]
        place = child


@kernel
def merge_along_graph(
    part: Partition, graph: Array, k: int, parents: Array, rings: Array, heap: Array, costs: Array
) -> None:
    """PNN among neighbours only, until k clusters remain or none has a neighbour left.

    `part` is dense, and its labels are not kept up. `parents`, `rings` and `heap` start as 0, 1, 2
    and so on, and `costs` as zeros. In the end, `parents` names each cluster's new cluster, or is
    TRIMMED. A ring links the parts of a merged cluster.
    """
    size = len(heap)
    while size > k and costs[heap[0]] < np.inf:
        cluster = heap[0]
        bound = costs[cluster]
        partner, costs[cluster] = _best_neighbour(part, graph, parents, rings, cluster)
        # As in `merge_down`, an old cost is a lower bound.
        if costs[cluster] <= bound:
            parents[cluster], size = partner, size - 1
            heap[0] = heap[size]
            if partner != TRIMMED:
                rings[cluster], rings[partner] = rings[partner], rings[cluster]
                for column in range(part.sums.shape[1]):
                    part.sums[partner, column] += part.sums[cluster, column]
                part.clusters[partner].mass += part.clusters[cluster].mass
                settle(part, partner)
        _sift_down(heap, costs, size, 0)
    for cluster in range(len(parents)):
        parents[cluster] = _root(parents, cluster)
