"""The trials of Random Swap."""

from rechw.kernels.bookkeeping import can_spare, copy, fill_empty, measure, move, open_cluster
from rechw.kernels.jit import kernel
from rechw.kernels.merging import close_slot
from rechw.kernels.partition import Partition, distance, row_to_centers
from rechw.kernels.sweeps import LLOYD, WILLING, cheapest_to_join, iterate, move_willing
from rechw.result import Array


@kernel
def try_swaps(best: Partition, trial: Partition, clusters: Array, rows: Array) -> None:
    """Move each listed centre to the listed row, repair, and keep the swap if the SSE fell."""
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
        iterate(trial, LLOYD, 2, 0.0)
        if measure(trial) < best.tally[0].sse:
            copy(trial, best)
