"""The pass over one mini-batch of dense rows."""

import numpy as np

from rechw._numba import kernel
from rechw._numba.simd import LANES, filled, load, store
from rechw.kernels.argmin import keep_lesser
from rechw.kernels.bookkeeping import add, clear
from rechw.kernels.partition import Partition, rows_to_centers, update_mean
from rechw.result import Array


@kernel
def sum_by_nearest(bench: Partition, centers: Array, rows: Array, distances: Array) -> None:
    """Put in the clusters of `bench` only these rows, each at the nearest of the (K, D) centres.

    Their squared distances go to `distances`.
    """
    table, k = bench.table, len(centers)
    bench.tally[0].k = k
    for cluster in range(k):
        for column in range(centers.shape[1]):
            bench.sums[cluster, column] = centers[cluster, column]
        bench.clusters[cluster].mass = 1.0
        update_mean(bench, cluster)
        clear(bench, cluster)
    for first in range(0, len(rows), LANES):
        for lane in range(LANES):
            bench.batch[lane] = rows[min(first + lane, len(rows) - 1)]
        rows_to_centers(bench, 0, bench.numbers[:k])
        least, nearest, number = filled(table, np.inf), filled(table, 0), filled(table, 0)
        for cluster in range(np.uint64(k)):
            least, nearest = keep_lesser(load(table, (cluster, 0)), number, least, nearest)
            number += 1
        store(table, (0, 0), least)
        store(table, (1, 0), nearest)
        for lane in range(min(LANES, len(rows) - first)):
            add(bench, bench.batch[lane], int(table[1, lane]), 1)
            distances[first + lane] = table[0, lane]
