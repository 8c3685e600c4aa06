"""The trials of Random Swap."""

from rechw.kernels.bookkeeping import can_spare, copy, fill_empty, measure, move, open_cluster
from rechw.kernels.jit import kernel
from rechw.kernels.merging import close_slot
from rechw.kernels.partition import Partition, distance, row_to_centers
from rechw.kernels.sweeps import WILLING, cheapest_to_join, iterate_lloyd, move_willing
from rechw.result import Array


@kernel
def first_good_swap(best: Partition, trial: Partition, clusters: Array, rows: Array) -> int:
    """Move each listed centre in turn to the listed row, and repair, until the SSE falls.

    Returns the place in the lists of that swap, whose outcome is left in `trial`, or -1.
    """
    n_rows = len(best.labels)
    for turn in range(len(rows)):
        victim, seed = clusters[turn], rows[turn]
        if not can_spare(best, seed):
            continue
        copy(best, trial)
        newcomer = open_cluster(trial)
        move(trial, seed, newcomer)
        trial.clusters[victim].disturbed = True
        for row in range(n_rows):
            if trial.labels[row] == victim:
                row_to_centers(trial, row)
                trial.rivals[row] = cheapest_to_join(trial, victim, 0.0)[0]
                trial.expiry[row] = WILLING
            elif distance(trial, row, newcomer) < trial.distances[row]:
                trial.clusters[trial.labels[row]].disturbed = True
                trial.rivals[row], trial.expiry[row] = newcomer, WILLING
        move_willing(trial, 0, n_rows)
        close_slot(trial, victim)
        fill_empty(trial)
        iterate_lloyd(trial, 2, 0.0)
        if measure(trial) < best.tally[0].sse * (1 - 1e-12):
            return turn
    return -1
