"""The trials of Random Swap."""

from rechw._numba import kernel
from rechw.kernels.bookkeeping import can_leave, copy, fill_empty, measure, move, open_cluster
from rechw.kernels.merging import close_slot
from rechw.kernels.partition import Partition, distance, row_to_centers
from rechw.kernels.sweeps import WILLING, cheapest_to_join, iterate_lloyd, move_willing
from rechw.result import Array

# The Lloyd iterations after a swap.
REPAIRS = 2


@kernel
def swap(best: Partition, trial: Partition, victim: int, seed: int) -> bool:
    """Make `trial` the solution with a centre moved to the row `seed`, if that row can be had."""
    if not can_leave(best, seed):
        return False
    copy(best, trial)
    newcomer = open_cluster(trial)
    move(trial, seed, newcomer)
    trial.clusters[victim].is_disturbed = True
    for row in range(len(best.labels)):
        if trial.labels[row] == victim:
            row_to_centers(trial, row)
            trial.rivals[row] = cheapest_to_join(trial, victim, 0.0, 1.0)[0]
            trial.bounds[row] = WILLING
        elif distance(trial, row, newcomer) < trial.row_costs[row]:
            trial.clusters[trial.labels[row]].is_disturbed = True
            trial.rivals[row], trial.bounds[row] = newcomer, WILLING
    move_willing(trial, 0, len(best.labels))
    close_slot(trial, victim)
    fill_empty(trial)
    return True


@kernel
def first_good_swap(
    best: Partition, trial: Partition, clusters: Array, rows: Array, bar: float
) -> int:
    """Swap each listed centre in turn for the listed row, until the SSE falls below `bar`.

    Returns the place in the lists of that swap, whose outcome is left in `trial`, or -1.
    """
    for turn in range(len(rows)):
        if swap(best, trial, clusters[turn], rows[turn]):
            iterate_lloyd(trial, REPAIRS, 0.0)
            if measure(trial) < bar:
                return turn
    return -1
