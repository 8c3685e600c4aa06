"""Moves and swaps of whole rows within size limits."""

import numpy as np

from rechw.kernels.exchanges import EXIT, SIZE, exchange, list_exits, list_nearest_exits
from rechw.kernels.partition import Partition
from rechw.local.plan import STEP_WORK, Plan
from rechw.local.stopping import Stopping
from rechw.points.base import CALL_WORK
from rechw.points.duplicates import distinct_rows
from rechw.points.membership import cluster_order
from rechw.result import Array
from rechw.validation import as_floats
from rechw.workers import row_blocks

# Among more exits than this, most of them with repeated bounds, equal rows are tried once.
_MANY_EXITS = 2048
# Rows of uneven weight that are tried from one cluster to another.
_EXITS_PER_BORDER = 12
# The rounds in which a repair must lessen the breach, before it looks further or gives up.
_PATIENCE = 12


def exchange_even(plan: Plan, rows: Array) -> int:
    """Make the moves and swaps that gain, among some rows of equal weight. Returns their number.

    If there are none, none would gain, provided that the plan's prices are up to date.
    """
    allowances = np.zeros(plan.k)
    if not len(exits := _exits(plan, rows, allowances)):
        return 0
    np.maximum.at(allowances, exits["source"], -exits["bound"])
    exits = _exits(plan, rows, allowances)
    if len(exits) > _MANY_EXITS and len(exits) > 2 * len(np.unique(exits["bound"])):
        twins = distinct_rows(as_floats(plan.points.rows[exits["row"]]))[1].astype(np.int64)
        ways = (twins * plan.k + exits["source"]) * plan.k + exits["target"]
        exits = exits[np.unique(ways, return_index=True)[1]]
    return _exchange(plan, exits[np.lexsort((exits["bound"], _ways(plan, exits)))], np.inf)


def _exits(plan: Plan, rows: Array, allowances: Array) -> Array:
    part, points, k = plan.part, plan.points, plan.k
    pulls = 2 / (part.clusters["count"][:k] * np.maximum(part.lengths[:k], 1e-9))
    terms = plan.padded(plan.prices), plan.padded(pulls), plan.padded(allowances)
    work = points.pass_work(k) * len(rows) / points.n_rows
    blocks = row_blocks(len(rows), -(-len(rows) // len(points.tasks(work))))

    def listed(job: tuple[Partition, slice]) -> Array:
        own, some = job[0], rows[job[1]]
        exits = np.empty(len(some) + 256, EXIT)
        if (count := list_exits(own, some, *terms, exits)) > len(exits):
            list_exits(own, some, *terms, exits := np.empty(count, EXIT))
        return exits[:count]

    part.tally["work"] += work + STEP_WORK
    found = plan.workers.map(listed, zip(plan.views(len(blocks)), blocks, strict=True))
    return found[0] if len(found) == 1 else np.concatenate(found)


def _ways(plan: Plan, exits: Array) -> Array:
    return exits["source"] * plan.k + exits["target"]


def _exchange(plan: Plan, exits: Array, penalties: Array | float) -> int:
    """For exits in the order of their ways, and then of their bounds."""
    part, sizes = plan.part, np.empty(plan.k, SIZE)
    sizes["size"], sizes["penalty"] = plan.sizes(), penalties
    sizes["least"], sizes["most"] = plan.limits.least, plan.limits.most
    sources, targets = exits["source"], exits["target"]
    partners = _ways(plan, exits).searchsorted((targets * plan.k + sources)[:, None] + [0, 1])
    # Each swap is tried once, from the larger cluster, as no row can leave a cluster of one.
    ranks = part.clusters["count"][: plan.k] * plan.k + np.arange(plan.k)
    partners[ranks[sources] < ranks[targets]] = 0
    longest = int((partners[:, 1] - partners[:, 0]).max(initial=1))
    n_made, part.tally["work"] = 0, part.tally["work"] + 2 * STEP_WORK + 100 * len(exits)
    for block in row_blocks(
        len(exits), max(1, int(CALL_WORK / (longest * (20 + plan.points.distance_work))))
    ):
        plan.workers.checkpoint()
        n_made += exchange(part, exits, partners[block], plan.loads, sizes, block.start)
    return n_made


def _nearest_exits(plan: Plan, count: int, all_rows: bool = False) -> Array:
    """For uneven rows: from each cluster to each other, this many that lie nearest the border."""
    plan.take_labels()
    plan.relist(all_rows)
    plan.update_costs()
    net, k = plan.network, plan.k
    order = cluster_order(net.candidates[:, 0], k)
    scratch = np.full((k, count), np.inf), np.empty((k, count), np.int64), np.empty(k, np.int64)
    exits = np.empty(min(net.costs.size, k * k * count), EXIT)
    prices = plan.prices.copy()
    exits = exits[: list_nearest_exits(order, net.candidates, net.costs, prices, scratch, exits)]
    exits["row"] = plan.border[exits["row"]]
    plan.part.tally["work"] += STEP_WORK + 10 * net.costs.size + 60 * len(exits)
    return exits[np.argsort(_ways(plan, exits), kind="stable")]


def exchange_uneven(plan: Plan) -> int:
    """Make moves and swaps that gain and keep the limits. Returns their number."""
    return _exchange(plan, _nearest_exits(plan, _EXITS_PER_BORDER), np.inf)


def repair(plan: Plan, stopping: Stopping, firmness: float = 1.0, n_tries: int = 3) -> bool:
    """Bring whole rows of uneven weight within the limits, or as near as it can. True if within.

    A cluster pays for its breach, and more in each round that it lasts. So it hands the breach on
    to a neighbour, until one has room. `firmness` scales the first charges. Each further try looks
    at more rows.
    """
    part, points = plan.part, plan.points
    points.add_up(part, plan.workers)
    typical = points.measure(part) / plan.loads.sum()
    penalties = np.abs(plan.prices) + firmness * (0.05 * typical or 1.0)
    patience = min(_PATIENCE, points.n_rows // 4 + 1)
    count, n_idle, lowest, best = _EXITS_PER_BORDER, 0, np.inf, part.labels
    plan.take_labels()
    plan.narrow()
    while (breaches := plan.limits.breaches(plan.sizes())).any():
        n_idle += 1
        if breaches.sum() < lowest:
            lowest, best, n_idle = breaches.sum(), part.labels.copy(), 0
        if n_idle > (1 if stopping.is_late else n_tries) * patience:
            part.labels[:] = best
            points.add_up(part)
            return False
        if n_idle and n_idle % patience == 0 and count < 8 * _EXITS_PER_BORDER:
            count *= 2
            plan.widen()
        penalties[breaches > 0] *= 2 if n_idle < patience else 4
        exits = _nearest_exits(plan, count, count > _EXITS_PER_BORDER)
        is_involved = (breaches > 0)[exits["source"]] | (breaches > 0)[exits["target"]]
        _exchange(plan, exits[is_involved], np.minimum(penalties, 1e200))
    return True
