"""The local search under size limits: Lloyd's steps by `Plan`, and exact moves and swaps."""

from dataclasses import replace

import numpy as np

from rechw.local.exchanges import exchange_even, exchange_uneven, repair
from rechw.local.plan import Plan
from rechw.local.solution import Solution
from rechw.local.stopping import Stopping

# Lloyd's steps on one border, before all rows are listed again, unless this share of it has moved.
_BORDER_STEPS, _MOST_MOVED = 8, 0.08
# In rows.
_LARGE_CLUSTER = 8000
# For each cluster, in a round.
_FEW_MOVES = 8
# Rounds of listing that bring a start within the limits, before its centres move.
_OPENING_ROUNDS = 6
# And that price the last centres. Far fewer are the rule.
_CLOSING_ROUNDS = 60
# With uneven weights, whole rows take over once a round of split ones gains less than this share.
_LEAST_SPLIT_GAIN = 1e-5
# Split rows stay this many average loads within the limits, and more if whole ones then do not
# fit. Were all clusters full, a repair would have to reach far.
_ROUNDING_ROOMS = 0.4, 1.5, 6
# They always stay this share of a cluster within, which costs next to nothing.
_NEGLIGIBLE_ROOM = 2e-4
# A descent is given up when this many rounds like the last one would not reach its bar.
_PATIENCE = 3
# Rounds without a gain, in which only prices change, before the search ends unconverged.
_MOST_STALLS = 24
# A gain below this share of the cost counts only if it holds on fresh sums.
_SMALL_GAIN = 1e-6


def descend_within(plan: Plan, stopping: Stopping, bar: float = np.inf) -> tuple[int, bool]:
    """Bring the plan's partition within the limits, and improve it in place.

    Returns the number of rounds, and whether it converged. Uneven rows may end beyond the limits.

    Args:
        bar: The descent may end once it is unlikely to get below this cost.
    """
    if plan.is_even:
        _open(plan, stopping)
        return _take_steps(plan, stopping, bar)
    n_rounds, rough = 0, replace(stopping, tol=stopping.tol or _LEAST_SPLIT_GAIN)
    for room in _ROUNDING_ROOMS:
        plan.leave_room(max(room, _NEGLIGIBLE_ROOM * plan.points.n_rows / plan.k))
        _open(plan, stopping)
        n_rounds += _take_steps(plan, rough.after(n_rounds), bar)[0]
        # A trial, which has a bar, is not worth another try.
        if bar < np.inf or room == _ROUNDING_ROOMS[-1] or repair(plan, stopping, n_tries=1):
            break
    n_more, converged = fit_whole_rows(plan, stopping.after(n_rounds), bar)
    return n_rounds + n_more, converged


def _open(plan: Plan, stopping: Stopping) -> None:
    if not plan.start():
        # A surplus that no list leads away moves row by row, which is slow in large clusters.
        if is_large := plan.points.n_rows > _LARGE_CLUSTER * plan.k:
            plan.widen()
            plan.widen()
        plan.assign(replace(stopping, max_iter=_OPENING_ROUNDS))
        plan.follow(all_rows=True)
        if is_large:
            plan.narrow()


def _take_steps(plan: Plan, stopping: Stopping, bar: float) -> tuple[int, bool]:
    points, part = plan.points, plan.part
    cost, n_rounds, n_stalls = points.measure(part, plan.workers), 0, 0
    lowest = np.inf
    while not stopping.is_due(n_rounds) and n_stalls < _MOST_STALLS:
        n_rounds += 1
        plan.relist()
        is_steady, n_moved = not plan.transport(), 0
        for steps_left in reversed(range(_BORDER_STEPS)):
            n_moved += (n_moves := plan.follow())
            is_outdated = n_moved > _MOST_MOVED * len(plan.border)
            if not (n_moves and steps_left) or is_outdated or stopping.is_late:
                break
            plan.transport()
        plan.keep_flows()
        # While many rows move the prices are rough, and would let in far too many swaps.
        if plan.is_even and not n_moves and n_moved <= _FEW_MOVES * plan.k:
            if exchange_even(plan, np.arange(points.n_rows) if is_steady else plan.border):
                plan.take_labels()
            elif is_steady:
                points.add_up(part, plan.workers)
                return n_rounds, True
        before, cost = cost, points.measure(part, plan.workers)
        if stopping.tol and before - cost <= stopping.tol * cost:
            break
        if cost - _PATIENCE * (before - cost) > bar:
            break
        if before - cost > _SMALL_GAIN * cost:
            continue
        # Among tied rows, the rounding of running sums alone can lower the cost for ever.
        points.add_up(part, plan.workers)
        cost = points.measure(part, plan.workers)
        if cost < lowest:
            lowest = cost
        elif (n_stalls := n_stalls + 1) % 4 == 0:
            # Prices go round in circles while the rows that would stop them are not listed.
            plan.widen()
            plan.border_share *= 2
    return n_rounds, False


def fit_whole_rows(
    plan: Plan, stopping: Stopping, bar: float = np.inf, firmness: float = 1.0
) -> tuple[int, bool]:
    """Descend by moves and swaps of uneven rows alone. `firmness` is that of `repair`."""
    points, part, n_rounds = plan.points, plan.part, 0
    if not repair(plan, stopping, firmness):
        return 0, False
    cost = points.measure(part, plan.workers)
    while not stopping.is_due(n_rounds):
        n_rounds += 1
        exchange_uneven(plan)
        points.add_up(part, plan.workers)
        before, cost = cost, points.measure(part, plan.workers)
        if before - cost <= stopping.tol * cost or cost - _PATIENCE * (before - cost) > bar:
            return n_rounds, cost >= before
    return n_rounds, False


def solution_within(plan: Plan, stopping: Stopping, is_fitted: bool = False) -> Solution:
    """`descend_within`, and then prices that suit the last centres.

    Args:
        is_fitted: Whether a search has fitted these very rows together, which splitting would undo.
    """
    is_lost = plan.limits.is_strict and plan.limits.breaches(plan.sizes()).any()
    improve = fit_whole_rows if is_fitted and not (plan.is_even or is_lost) else descend_within
    n_rounds, converged = improve(plan, stopping)
    solution = Solution.of(plan.points, plan.part, n_rounds, converged, plan.workers)
    if not (converged and plan.is_even):
        plan.leave_room(0)
        plan.start()
        plan.assign(Stopping(_CLOSING_ROUNDS, deadline=stopping.deadline))
        if plan.is_even:
            solution = solution._replace(labels=plan.labels())
    return solution._replace(prices=plan.prices.copy())
