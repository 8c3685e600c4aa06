"""The trials of Random Swap."""

import numpy as np

from rechw.kernels.bookkeeping import can_spare, copy, fill_empty, measure, move, open_cluster
from rechw.kernels.jit import kernel
from rechw.kernels.merging import close_slot
from rechw.kernels.partition import Partition, distance, row_to_centers
from rechw.kernels.sweeps import LLOYD, advance_clocks, cheapest_to_join, move_willing, sweep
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
        # The local repartition is decided in full before any centre follows it.
        for row in range(n_rows):
            target = np.int64(trial.labels[row])
            if target == victim:
                row_to_centers(trial, row)
                target = cheapest_to_join(trial, victim, 0.0)[0]
            elif distance(trial, row, newcomer) < trial.distances[row]:
                target = newcomer
            trial.due[row] = target
        for row in range(n_rows):
            if trial.due[row] != trial.labels[row]:
                trial.clusters[trial.labels[row]].disturbed = True
                trial.clusters[trial.due[row]].disturbed = True
                move(trial, row, trial.due[row])
        close_slot(trial, victim)
        fill_empty(trial)
        for _ in range(2):
            advance_clocks(trial)
            sweep(trial, 0, n_rows, LLOYD, True)
            move_willing(trial, 0, n_rows)
            fill_empty(trial)
        if measure(trial) < best.tally[0].sse:
            copy(trial, best)
