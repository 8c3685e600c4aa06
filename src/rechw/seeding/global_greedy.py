"""Global k-means seeding: the mean, then always the row that lowers the SSE most."""

import numpy as np

from rechw.kernels.bookkeeping import measure
from rechw.kernels.seeds import adopt, rate
from rechw.points.base import Points
from rechw.result import Array
from rechw.workers import Workers

_BATCH = 64
_N_BENCHES = 8


def global_greedy(points: Points, k: int, rng: np.random.Generator, workers: Workers) -> Array:
    """Quadratic in N, in O(N) memory.

    A row's gain only shrinks as seeds are added, so a gain from an earlier round is a bound, and
    only the rows with the highest bounds need rating again.
    """
    whole = points.partition(0, 1)
    measure(whole)
    mean, cumulative = points.means(whole), np.empty(points.n_rows)
    benches = [points.blank(_BATCH)._replace(row_costs=whole.row_costs) for _ in range(_N_BENCHES)]

    def gains_of(job: tuple[int, Array]) -> Array:
        bench, rows = benches[job[0]], job[1]
        rate(bench, rows)
        return bench.spare[: len(rows)]

    bounds = np.full(points.n_rows, np.inf)
    seeds: list[int] = []
    while len(seeds) < k - 1:
        best, position, n_batches = -np.inf, 0, 1
        order = np.argsort(-bounds, kind="stable")
        while position < len(order) and bounds[order[position]] > best:
            rows = order[position : position + n_batches * _BATCH]
            batches = enumerate(np.split(rows, range(_BATCH, len(rows), _BATCH)))
            bounds[rows] = np.concatenate(workers.map(gains_of, batches))
            best, position = max(best, bounds[rows].max()), position + len(rows)
            n_batches = min(2 * n_batches, _N_BENCHES)
        rated = order[:position]
        seeds.append(rated[bounds[rated] == best].min())
        adopt(whole, seeds[-1], cumulative)
    return np.vstack([mean, points.dense_rows(np.array(seeds, np.int64))])
