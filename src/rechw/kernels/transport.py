"""The cheapest way to share rows among clusters of limited size, by successive shortest paths.

Each row lists a few clusters, and its load may be split among them. The graph has a node for each
cluster, whose edge to another is the cheapest row to move there. A last node, the pool, lets each
cluster's quota vary within its limits. Rows always lie where their cost plus the price is least,
and prices rise until every cluster holds its quota.
"""

import math
from typing import NamedTuple

import numpy as np

from rechw._numba import inline, kernel, passed_by_address, routine
from rechw.result import Array

NODE = np.dtype(
    [
        ("least", "f8"),
        ("most", "f8"),
        ("fixed", "f8"),  # The load of its rows that are not in the network.
        ("price", "f8"),
        ("quota", "f8"),
        ("excess", "f8"),  # Its load beyond its quota.
        ("first_member", "i8"),
        ("n_members", "i8"),
        ("n_inner", "i8"),  # Members far from a border. They come first, and are seldom scanned.
        ("first_edge", "i8"),
        ("n_edges", "i8"),
        ("n_inner_edges", "i8"),
        ("staleness", "i8"),
        ("distance", "f8"),  # From the source of the current path; infinity between paths.
        ("parent", "i8"),
        ("edge", "i8"),  # From the parent; -1 to or from the pool.
        ("place", "i8"),  # Of the edge to this node, while another is scanned; otherwise -1.
    ],
    align=True,
)
EDGE = np.dtype(
    [("cost", "f8"), ("target", "i4"), ("row", "i4"), ("out", "i4"), ("to", "i4")], align=True
)
QUEUED = np.dtype([("distance", "f8"), ("node", "i8")], align=True)

_FRESH, _BORDER_STALE, _ALL_STALE = range(3)
# A smaller cluster is always scanned whole.
_LEAST_DIVIDED = 48


@passed_by_address
class Network(NamedTuple):
    """M rows that each list L of K clusters."""

    candidates: Array  # (M, L)
    costs: Array  # (M, L) for each unit of load.
    flows: Array  # (M, L) the load that each candidate holds.
    nodes: Array  # (K + 1,) NODE
    members: Array  # (M L, 2) the row and the slot of each flow, by cluster.
    edges: Array  # EDGE, by cluster.
    heap: Array  # QUEUED
    reached: Array  # (K + 1,) the nodes that the current path's search has met.
    work: Array  # (1,)


@inline
def _priced(net: Network, row: int, slot: int) -> float:
    return net.costs[row, slot] + net.nodes[net.candidates[row, slot]].price


@inline
def _enrol(net: Network, row: int, slot: int) -> None:
    node = net.nodes[net.candidates[row, slot]]
    net.members[node.first_member + node.n_members, 0] = row
    net.members[node.first_member + node.n_members, 1] = slot
    node.n_members += 1


@kernel
def open_network(net: Network, epsilon: float) -> int:
    """Put each row where it is cheapest at the present prices. Returns how many that moved."""
    nodes, k, (n_rows, width) = net.nodes, len(net.nodes) - 1, net.flows.shape
    for cluster in range(k + 1):
        node = nodes[cluster]
        node.n_members, node.excess, node.staleness = 0, node.fixed, _ALL_STALE
        node.distance, node.place = np.inf, -1
    for row in range(n_rows):
        for slot in range(width):
            nodes[net.candidates[row, slot]].n_members += 1
    n_members = n_edges = n_moved = 0
    for cluster in range(k):
        node = nodes[cluster]
        node.first_member, node.first_edge = n_members, n_edges
        n_members += node.n_members
        n_edges += 2 * min(k, node.n_members * width)
        node.n_members = 0
    for row in range(n_rows):
        best, least = 0, _priced(net, row, 0)
        for slot in range(1, width):
            if _priced(net, row, slot) < least:
                best, least = slot, _priced(net, row, slot)
        limit = least + epsilon * net.costs[row, best] + 1e-13 * abs(least)
        for slot in range(width):
            if net.flows[row, slot] > 0 and _priced(net, row, slot) > limit:
                net.flows[row, best] += net.flows[row, slot]
                net.flows[row, slot] = 0.0
                n_moved += 1
        for slot in range(width):
            if net.flows[row, slot] > 0:
                nodes[net.candidates[row, slot]].excess += net.flows[row, slot]
                _enrol(net, row, slot)
    for cluster in range(k):
        node = nodes[cluster]
        node.quota = min(max(node.excess, node.least), node.most)
        if node.price != 0:
            node.quota = node.most if node.price > 0 else node.least
        node.excess -= node.quota
        nodes[k].excess -= node.excess
    net.work[0] += 8 * n_rows * width
    return n_moved


@kernel
def count_gaps(net: Network, edges: Array, table: Array) -> None:
    """Add each row's load to a (K, B) table: by its cheapest cluster, and by the gap to its next.

    `edges` are the B bins' lower ends: 0, and then a geometric series.
    """
    per_step = 1 / math.log(edges[2] / edges[1])
    for row in range(len(net.flows)):
        best, least, second, load = 0, np.inf, np.inf, 0.0
        for slot in range(net.flows.shape[1]):
            priced = _priced(net, row, slot)
            best = slot if priced < least else best
            least, second = min(least, priced), min(second, max(least, priced))
            load += net.flows[row, slot]
        place = 0.0
        if second - least > edges[1]:
            place = min(1 + per_step * math.log((second - least) / edges[1]), len(edges) - 1)
        table[net.candidates[row, best], int(place)] += load
    net.work[0] += len(net.flows) * (10 + 2 * net.flows.shape[1])


@routine
def _gap(net: Network, member: int) -> float:
    """How much more a member would pay at its best other candidate."""
    row, own, least = net.members[member, 0], net.members[member, 1], np.inf
    for slot in range(net.flows.shape[1]):
        if slot != own:
            least = min(least, _priced(net, row, slot))
    return least - _priced(net, row, own)


@routine
def _drop_departed(net: Network, cluster: int, skipped: int) -> None:
    node, members = net.nodes[cluster], net.members
    start = kept = node.first_member + skipped
    for member in range(start, node.first_member + node.n_members):
        row, slot = members[member, 0], members[member, 1]
        members[kept, 0], members[kept, 1] = row, slot
        kept += net.flows[row, slot] > 0
    node.n_members = kept - node.first_member


@routine
def _divide(net: Network, cluster: int) -> None:
    """Put a few times the square root of the members, those nearest to a border, last."""
    node, members = net.nodes[cluster], net.members
    first, stop = node.first_member, node.first_member + node.n_members
    node.n_inner = 0
    if node.n_members < _LEAST_DIVIDED:
        return
    stride, limit, border = int(2 * math.sqrt(node.n_members)), np.inf, stop
    for member in range(first + stride // 2, stop, stride):
        limit = min(limit, _gap(net, member))
    for member in range(stop - 1, first - 1, -1):
        gap = _gap(net, member)
        if gap < limit or (gap == limit and stop - border < stride):
            border -= 1
            for field in range(2):
                held = members[border, field]
                members[border, field], members[member, field] = members[member, field], held
    node.n_inner = border - first
    net.work[0] += 2 * node.n_members * net.flows.shape[1]


@routine
def _add_edges(net: Network, cluster: int, start: int, stop: int) -> None:
    """Append the cheapest move to each other cluster, among a range of this one's members."""
    node, edges = net.nodes[cluster], net.edges
    first = end = node.first_edge + node.n_edges
    for member in range(node.first_member + start, node.first_member + stop):
        row, own = net.members[member, 0], net.members[member, 1]
        for slot in range(net.flows.shape[1]):
            target, cost = net.candidates[row, slot], net.costs[row, slot] - net.costs[row, own]
            place = net.nodes[target].place
            if place < 0:
                place = net.nodes[target].place = end
                end += 1
            elif cost >= edges[place].cost:
                continue
            edge = edges[place]
            edge.cost, edge.target, edge.row, edge.out, edge.to = cost, target, row, own, slot
    for place in range(first, end):
        net.nodes[edges[place].target].place = -1
    node.n_edges = end - node.first_edge
    net.work[0] += 4 * (stop - start) * net.flows.shape[1]


@routine
def _refresh(net: Network, cluster: int) -> None:
    node = net.nodes[cluster]
    if node.staleness == _ALL_STALE:
        _drop_departed(net, cluster, 0)
        _divide(net, cluster)
        node.n_edges = 0
        _add_edges(net, cluster, 0, node.n_inner)
        node.n_inner_edges = node.n_edges
    _drop_departed(net, cluster, node.n_inner)
    node.n_edges = node.n_inner_edges
    _add_edges(net, cluster, node.n_inner, node.n_members)
    node.staleness = _FRESH


@routine
def _push(heap: Array, size: int, distance: float, node: int) -> None:
    place = size
    while place and heap[(place - 1) // 2].distance > distance:
        above = (place - 1) // 2
        heap[place].distance, heap[place].node = heap[above].distance, heap[above].node
        place = above
    heap[place].distance, heap[place].node = distance, node


@routine
def _drop_first(heap: Array, size: int) -> None:
    distance, node, place = heap[size - 1].distance, heap[size - 1].node, 0
    while 2 * place + 2 < size:
        below = 2 * place + 1
        below += heap[below + 1].distance < heap[below].distance
        if heap[below].distance >= distance:
            break
        heap[place].distance, heap[place].node = heap[below].distance, heap[below].node
        place = below
    heap[place].distance, heap[place].node = distance, node


@routine
def _shortest_path(net: Network, source: int, negligible: float) -> int:
    """Dijkstra's search for the nearest node short of its quota, or -1. It raises the prices."""
    nodes, heap, pool = net.nodes, net.heap, len(net.nodes) - 1
    nodes[source].distance, net.reached[0] = 0.0, source
    _push(heap, 0, 0.0, source)
    n_queued, n_reached, end, shortest = 1, 1, -1, np.inf
    while n_queued and heap[0].distance < shortest:
        distance, at = heap[0].distance, heap[0].node
        _drop_first(heap, n_queued)
        n_queued -= 1
        node = nodes[at]
        if distance > node.distance:
            continue
        if at != pool and node.staleness != _FRESH:
            _refresh(net, at)
        n_ways = pool if at == pool else node.n_edges + 1
        for way in range(n_ways):
            if at == pool:
                target, edge = way, -1
                cost = 0.0 if nodes[way].quota > nodes[way].least else np.inf
            elif way == 0:
                target, edge, cost = pool, -1, 0.0 if node.quota < node.most else np.inf
            else:
                edge = node.first_edge + way - 1
                target, cost = int(net.edges[edge].target), net.edges[edge].cost
            other = nodes[target]
            total = distance + max(0.0, cost + (other.price - node.price))
            # A detour that gains only by rounding could squeeze through one sliver again and again.
            rounding = 1e-13 * (abs(other.price) + abs(node.price) + distance)
            if total < min(other.distance - rounding, shortest):
                if other.distance == np.inf:
                    net.reached[n_reached] = target
                    n_reached += 1
                other.distance, other.parent, other.edge = total, at, edge
                if other.excess < -negligible:
                    end, shortest = target, total
                else:
                    _push(heap, n_queued, total, target)
                    n_queued += 1
        net.work[0] += 40 + 5 * n_ways
    for place in range(n_reached):
        node = nodes[net.reached[place]]
        if end >= 0:
            node.price += max(0.0, shortest - node.distance)
        node.distance = np.inf
    return end


@inline
def _is_inner(net: Network, cluster: int, edge: int) -> bool:
    return edge < net.nodes[cluster].first_edge + net.nodes[cluster].n_inner_edges


@inline
def _members_behind(net: Network, cluster: int, edge: int) -> tuple[int, int]:
    """The start and stop of the members that an edge was chosen from."""
    node = net.nodes[cluster]
    if _is_inner(net, cluster, edge):
        return node.first_member, node.first_member + node.n_inner
    return node.first_member + node.n_inner, node.first_member + node.n_members


@inline
def _ties(net: Network, member: int, edge: int) -> bool:
    """Whether a member could make an edge's move at the same cost, as copies of its row can."""
    row, move = net.members[member, 0], net.edges[edge]
    if net.costs[row, move.to] - net.costs[row, move.out] != move.cost:
        return False
    return net.members[member, 1] == move.out and net.candidates[row, move.to] == move.target


@routine
def _capacity(net: Network, cluster: int, edge: int, wanted: float) -> float:
    """How much of the wanted load an edge's row and those that tie with it hold."""
    move, held = net.edges[edge], 0.0
    if net.flows[move.row, move.out] >= wanted:
        return wanted
    start, stop = _members_behind(net, cluster, edge)
    for member in range(start, stop):
        if _ties(net, member, edge):
            held += net.flows[net.members[member, 0], move.out]
    return min(wanted, max(held, net.flows[move.row, move.out]))


@routine
def _shift(net: Network, row: int, edge: int, wanted: float) -> float:
    """Move up to the wanted load of a row as an edge says, and return what is still wanted."""
    move = net.edges[edge]
    amount = min(wanted, net.flows[row, move.out])
    if amount > 0 and net.flows[row, move.to] == 0:
        _enrol(net, row, move.to)
    net.flows[row, move.out] -= amount
    net.flows[row, move.to] += amount
    return wanted - amount


@routine
def _carry(net: Network, cluster: int, edge: int, amount: float) -> None:
    """Move a load within an edge's capacity from its cluster to its target."""
    move = net.edges[edge]
    node, target = net.nodes[cluster], net.nodes[move.target]
    if target.staleness != _FRESH:  # Or a row that returns would be a member twice.
        _drop_departed(net, move.target, 0 if target.staleness == _ALL_STALE else target.n_inner)
    target.staleness = max(target.staleness, _BORDER_STALE)
    amount = _shift(net, move.row, edge, amount)
    if net.flows[move.row, move.out] == 0:
        node.staleness = _ALL_STALE if _is_inner(net, cluster, edge) else _BORDER_STALE
    if amount > 0:
        target.staleness = _ALL_STALE  # So many rows would make its border slow to scan.
        start, stop = _members_behind(net, cluster, edge)
        for member in range(start, stop):
            if _ties(net, member, edge):
                amount = _shift(net, net.members[member, 0], edge, amount)


@routine
def _send(net: Network, source: int, end: int) -> None:
    """Move as much load along the path as it can carry."""
    nodes, pool = net.nodes, len(net.nodes) - 1
    amount, at = min(nodes[source].excess, -nodes[end].excess), end
    while at != source:
        node, parent = nodes[at], nodes[nodes[at].parent]
        if node.edge >= 0:
            amount = _capacity(net, node.parent, node.edge, amount)
        else:
            amount = min(
                amount, parent.most - parent.quota if at == pool else node.quota - node.least
            )
        at = node.parent
    nodes[source].excess -= amount
    nodes[end].excess += amount
    at = end  # From the end, so that each cluster gives rows before it takes any.
    while at != source:
        node, parent = nodes[at], nodes[nodes[at].parent]
        if node.edge >= 0:
            _carry(net, node.parent, node.edge, amount)
        elif at == pool:
            is_full = amount == parent.most - parent.quota
            parent.quota = parent.most if is_full else parent.quota + amount
        else:
            node.quota = node.least if amount == node.quota - node.least else node.quota - amount
        at = node.parent


@kernel
def balance(net: Network, negligible: float, work: float) -> tuple[int, bool]:
    """Send each excess to a shortfall, for about this much work at most.

    Returns the number of paths, and whether all that can be sent has been. Then prices are 0 for
    clusters within their limits, positive only at `most`, and negative only at `least`.
    """
    nodes, pool, n_paths = net.nodes, len(net.nodes) - 1, 0
    limit = net.work[0] + work
    for source in range(pool + 1):
        while nodes[source].excess > negligible:
            end = _shortest_path(net, source, negligible)
            if end < 0:
                break
            _send(net, source, end)
            n_paths += 1
            if net.work[0] > limit:
                return n_paths, False
    for cluster in range(pool + 1):
        node = nodes[cluster]
        node.price -= nodes[pool].price
        if node.quota != (node.most if node.price > 0 else node.least):
            node.price = 0.0
    return n_paths, True


@kernel
def shed(candidates: Array, flows: Array, surpluses: Array) -> None:
    """Hand each cluster's surplus, however far, to those whose surplus is negative.

    Each row starts whole in its first slot.
    """
    taker = 0
    for row in range(len(flows)):
        own = candidates[row, 0]
        for slot in range(1, flows.shape[1]):
            while taker < len(surpluses) and surpluses[taker] >= 0:
                taker += 1
            if taker == len(surpluses) or surpluses[own] <= 0 or flows[row, 0] == 0:
                break
            amount = min(flows[row, 0], surpluses[own], -surpluses[taker])
            candidates[row, slot], flows[row, slot] = taker, amount
            flows[row, 0] -= amount
            surpluses[own] -= amount
            surpluses[taker] += amount
