"""Sharing a partition's rows among its centres at the least cost, within size limits."""

import numpy as np

from rechw.kernels.candidates import cost_candidates, follow_flows, list_candidates
from rechw.kernels.partition import Partition
from rechw.kernels.transport import (
    EDGE,
    NODE,
    QUEUED,
    Network,
    balance,
    count_gaps,
    open_network,
    shed,
)
from rechw.local.stopping import Stopping
from rechw.points.base import CALL_WORK, Points
from rechw.points.membership import cluster_members
from rechw.result import Array
from rechw.sizes import ROUNDING, SizeLimits
from rechw.workers import Workers, row_blocks

# The clusters that a row lists at first, and at most, unless all lists together are this short.
_WIDTH, _MOST_WIDTH, _MOST_LISTED = 5, 20, 2**22
# The border has this share of the rows, and at least this many for each cluster.
_BORDER_SHARE, _BORDER_ROWS = 1 / 8, 32
# With up to this many rows for each cluster, the border reaches all clusters by itself.
_THIN_BORDER_ROWS = 400
# A path takes as long as looking at this many listed costs. So many times more paths than that
# look would take are worth saving by bulk raises, until this many in a row have saved none.
_PATH_ROWS, _MANY_PATHS, _IDLE_RAISES = 2000, 16, 4
# With uneven weights, for each row of the border.
_MOST_PATHS = 20
# What the interpreter adds to one step.
STEP_WORK = 5e4


class Plan:
    """Where each row's load lies. Only a row of uneven weight is ever split.

    The flows always meet the limits. Each row keeps the clusters that hold it in its list, and so
    no step raises their cost, however short the lists.

    Attributes:
        loads, limits: As `SizeLimits.for_rows` gives them.
        is_even: Whether all rows weigh the same.
        prices: (K,) a view of those in the partition's notes.
        border: The rows of the last `relist` that may move.
        border_share: The least share of the rows that `relist` puts in the border.
    """

    def __init__(
        self, points: Points, part: Partition, limits: SizeLimits, workers: Workers
    ) -> None:
        self.points, self.part, self.workers = points, part, workers
        self.k = len(limits.least)
        self.loads, self.limits = limits.for_rows(points.weights)
        self.is_even = self.loads is not points.weights
        self.prices = part.notes["price"][: self.k]
        self.border_share = _BORDER_SHARE
        self._total = float(self.loads.sum())
        self._flow_limits = self.limits
        self._candidates = np.zeros((points.n_rows, min(self.k, _WIDTH)), np.uint32)
        self._flows = np.zeros(self._candidates.shape)
        self._gaps = np.empty(points.n_rows)
        self._has_moved = np.ones(self.k, bool)
        self._views: list[Partition] = []

    def leave_room(self, n_loads: float) -> None:
        """Keep split rows this many average loads within the limits, as far as those allow."""
        least, most, total = self.limits.least, self.limits.most, self._total
        room = np.minimum(n_loads * total / len(self.loads), 0.4 * (most - least))
        above, below = 0.8 * (most.sum() - total) / self.k, 0.8 * (total - least.sum()) / self.k
        inner = least + np.minimum(room, below).clip(0), most - np.minimum(room, above).clip(0)
        self._flow_limits = SizeLimits(*inner)

    def sizes(self) -> Array:
        """(K,) the loads of the partition's own clusters."""
        return np.bincount(self.part.labels, self.loads, self.k)

    def padded(self, values: Array) -> Array:
        """(K,) values as the kernels take them."""
        padded = np.full(len(self.part.clusters), np.nan, self.points.precision)
        padded[: self.k] = values
        return padded

    def views(self, count: int) -> list[Partition]:
        """The partition, for so many tasks to read side by side."""
        if count == 1:
            return [self.part]
        while len(self._views) < count:
            self._views.append(self.points.for_thread(self.part, len(self.part.clusters)))
        return self._views[:count]

    def take_labels(self) -> None:
        """Put each row whole in its own cluster, even if that breaks the limits."""
        self._flows.fill(0)
        self._candidates[:, 0], self._flows[:, 0] = self.part.labels, self.loads

    def start(self) -> bool:
        """Take the labels, and shed what breaks the limits. Returns whether they met them."""
        self.take_labels()
        sizes, inner = self.sizes(), self._flow_limits
        if inner.breaches(sizes).any():
            surpluses = sizes - inner.nearest(sizes, self._total, self.is_even)
            shed(self._candidates, self._flows, surpluses)
        return not inner.breaches(sizes).any()

    def widen(self) -> bool:
        """Let each row list up to twice the clusters, if there is room."""
        n_rows, width = len(self._flows), self._flows[0].size
        if (added := min(2 * width, self.k, max(_MOST_WIDTH, _MOST_LISTED // n_rows)) - width) <= 0:
            return False
        self._candidates = np.pad(self._candidates, [(0, 0), (0, added)])
        self._flows = np.pad(self._flows, [(0, 0), (0, added)])
        return True

    def narrow(self) -> None:
        """Undo `widen`, if the flows allow it, as long lists make each later step slow."""
        if self._flows[0].size <= _WIDTH:
            return
        self.relist()  # This puts the clusters that hold a row first in its list.
        if not self._flows[:, _WIDTH:].any():
            self._candidates = self._candidates[:, :_WIDTH].copy()
            self._flows = self._flows[:, :_WIDTH].copy()

    def relist(self, all_rows: bool = False) -> None:
        """List each row's cheapest clusters at the present prices, and choose the border."""
        points, gaps, prices = self.points, self._gaps, self.padded(self.prices)
        work = points.pass_work(self.k) + self._flows.size * (6 + self.k / 12)
        blocks = points.tasks(work)

        def relist(job: tuple[Partition, slice]) -> None:
            own, block = job
            lists = self._candidates[block], self._flows[block], gaps[block]
            list_candidates(own, block.start, prices, *lists)

        self.workers.map(relist, zip(self.views(len(blocks)), blocks, strict=True))
        n_unsettled = (gaps <= 0).sum()
        count = int(max(self.border_share * len(gaps), _BORDER_ROWS * self.k, 6 * n_unsettled))
        if all_rows or 2 * count > len(gaps):
            self.border = np.arange(len(gaps))
        else:
            self.border = self._nearest_to_moving(count, n_unsettled)
        self.network = self._network()
        self._has_moved.fill(True)
        self.part.tally["work"] += work + 2 * STEP_WORK

    def _nearest_to_moving(self, count: int, n_unsettled: int) -> Array:
        """This many rows with the least gaps, and enough of each large cluster."""
        gaps = self._gaps
        is_near = gaps <= np.partition(gaps, count)[count]
        if len(gaps) > _THIN_BORDER_ROWS * self.k:
            # Any cluster may have to pass a surplus on. If its rows ran out, its price would soar.
            for rows in cluster_members(self._candidates[:, 0], self.k):
                if n_taken := min(n_unsettled // 2, len(rows) // 4):
                    is_near[rows[np.argpartition(gaps[rows], n_taken)[:n_taken]]] = True
        return np.flatnonzero(is_near)

    def _network(self) -> Network:
        k, rows, nodes = self.k, self.border, np.zeros(self.k + 1, NODE)
        candidates, flows = self._candidates.take(rows, axis=0), self._flows.take(rows, axis=0)
        nodes["least"][:k], nodes["most"][:k] = self._flow_limits.least, self._flow_limits.most
        if len(rows) < len(self.loads):
            fixed = self.loads.copy()
            fixed[rows] = 0
            nodes["fixed"][:k] = np.bincount(self._candidates[:, 0], fixed, k)
        n_edges = 2 * min(k * k, flows.size * flows.shape[1])
        return Network(
            candidates,
            np.empty(flows.shape),
            flows,
            nodes,
            members=np.empty((flows.size, 2), np.int32),
            edges=np.empty(n_edges, EDGE),
            heap=np.empty(n_edges + 2 * k + 2, QUEUED),
            reached=np.empty(k + 1, np.int64),
            work=np.zeros(1),
        )

    def update_costs(self) -> None:
        """Bring the border's costs up to date with the centres."""
        net, rows = self.network, self.border
        work = net.flows.size * self._has_moved.mean() * (4 + 3 * self.points.distance_work)

        def update(block: slice) -> None:
            lists = rows[block], net.candidates[block], net.costs[block]
            cost_candidates(self.part, *lists, self._has_moved)

        n_tasks = len(self.points.tasks(work / 2))
        self.workers.map(update, row_blocks(len(rows), -(-len(rows) // n_tasks)))
        self.part.tally["work"] += work

    def transport(self) -> bool:
        """Share the border at the least cost. Returns whether a flow or a price changed."""
        self.update_costs()
        net, is_done = self.network, False
        net.nodes["price"][: self.k], net.work[0] = self.prices, STEP_WORK
        n_changes = open_network(net, self.points.epsilon)
        if n_changes > _MANY_PATHS * (self.k + net.flows.size / _PATH_ROWS):
            self._raise_overfull()
            open_network(net, self.points.epsilon)
        negligible = 0.0 if self.is_even else ROUNDING * self._total / self.k
        while not is_done:
            self.workers.checkpoint()
            n_paths, is_done = balance(net, negligible, CALL_WORK)
            n_changes += n_paths
            # Paths that each carry a rounding error never end. Whole rows are fitted later anyway.
            is_done |= not self.is_even and n_changes > _MOST_PATHS * len(net.flows)
        self.prices[:] = net.nodes["price"][: self.k]
        self.part.tally["work"] += net.work[0]
        return n_changes > 0

    def _raise_overfull(self) -> None:
        """Raise each cluster's price until most of its excess leaves, while that saves paths."""
        net, nodes, k = self.network, self.network.nodes[: self.k], self.k
        widest = float(net.costs.max() + np.ptp(nodes["price"]))
        edges = np.r_[0, widest * 2.0 ** np.arange(-24, 0, 1 / 4)]
        worth = self._total / len(self.loads) * (k + net.flows.size / _PATH_ROWS)
        excesses = [np.inf] * _IDLE_RAISES
        while 0 < edges[1] < np.inf:
            count_gaps(net, edges, table := np.zeros((k, len(edges))))
            below, is_negative = table.cumsum(axis=1), nodes["price"] < 0
            quotas = np.where(is_negative, nodes["least"], nodes["most"])
            excess = (nodes["fixed"] + below[:, -1] - quotas).clip(0, below[:, -1] * 0.99)
            excesses.append(min(excess.sum(), excesses[-1]))
            if not excesses[-1 - _IDLE_RAISES] - excesses[-1] > worth < excesses[-1]:
                return
            raised = nodes["price"] + edges[(below < excess[:, None]).sum(axis=1)]
            may_stop = is_negative & (nodes["least"] < nodes["most"])
            nodes["price"] = np.where(may_stop, np.minimum(raised, 0), raised)

    def keep_flows(self) -> None:
        """Take over the border's flows, as `relist` and `labels` need."""
        self._flows[self.border] = self.network.flows

    def follow(self, all_rows: bool = False) -> int:
        """Move the border's rows, and so the centres, to their flows. Returns how many moved."""
        lists = self.border, self.network.candidates, self.network.flows
        if all_rows:
            lists = np.arange(len(self.loads)), self._candidates, self._flows
        n_moves = follow_flows(self.part, *lists, self._has_moved)
        if not self.is_even and not self.part.clusters["count"][: self.k].all():
            self.points.add_up(self.part)
            self.points.fill_empty(self.part)
            self._has_moved.fill(True)
        return n_moves

    def assign(self, stopping: Stopping) -> None:
        """Find the best flows and their prices for the centres as they are."""
        n_rounds = 0
        while True:
            self.relist()
            has_changed = self.transport()
            self.keep_flows()
            n_rounds += 1
            is_whole = self.network.flows.shape == (len(self.loads), self.k)
            if is_whole or not has_changed or stopping.is_due(n_rounds):
                return
            if n_rounds % 2 == 0:  # Short lists can send the prices round in circles.
                self.widen()

    def labels(self) -> Array:
        """The cluster that holds most of each row."""
        largest = self._flows.argmax(axis=1)[:, None]
        return np.take_along_axis(self._candidates, largest, axis=1)[:, 0].astype(np.int32)
