"""Making an index prefer its tight cells, by as much as trial queries show to pay.

In many dimensions, the mean of a wide cell is near to all queries although its rows are not. An
index sees only distances to centres. So a centre is given a handicap by moving it a little along a
direction in which the rows hardly vary, which adds the same amount to its distance from each.
"""

import numpy as np

from rechw.assign import Assigner
from rechw.blas import single_threaded_blas
from rechw.lengths import row_squares
from rechw.points.base import Points
from rechw.result import Array
from rechw.search.task import Task
from rechw.validation import as_floats
from rechw.workers import Workers, row_blocks

# A handicap is this share of the mean squared distance within the cell.
_SHARES = 0.0, 0.1, 0.25
# Only differences count, so this share of the cells, the tightest, stay where they are.
_UNHANDICAPPED = 0.05
# The trial: so many rows ask for so many neighbours each, and should find this share of them.
_N_QUERIES, _N_NEIGHBOURS, _RECALL = 128, 10, 0.9
# The rows that stand for all others, in their directions and in the sizes of the cells.
_SAMPLE_ROWS = 2048
# With fewer columns there is no direction to spare, and with more, finding it would take long.
_LEAST_COLUMNS, _MOST_COLUMNS = 32, 4096


def tuned(task: Task, centers: Array, spreads: Array) -> Array:
    """The centres with the handicaps that scan fewest rows. `spreads` are the cells' mean costs."""
    points, rng, workers = task.points, task.rng, task.workers
    if not _LEAST_COLUMNS <= points.n_columns <= _MOST_COLUMNS or points.n_rows < _SAMPLE_ROWS:
        return centers
    chosen = rng.choice(points.n_rows, _SAMPLE_ROWS, replace=False)
    sample = points.take(chosen).rows
    queries = sample[:_N_QUERIES]
    others = np.vstack(
        [points.take(_neighbours(points, chosen[:_N_QUERIES], workers)).rows, sample]
    )
    direction = _quietest_direction(sample)
    handicaps = np.sqrt((spreads - np.quantile(spreads, _UNHANDICAPPED)).clip(0))

    def moved(share: float) -> Array:
        shifted = np.multiply(handicaps[:, None], np.sqrt(share) * direction, dtype=centers.dtype)
        shifted += centers
        return points.objective.centers(shifted)

    return moved(min(_SHARES, key=lambda share: _scanned(moved(share), queries, others, workers)))


def _neighbours(points: Points, queries: Array, workers: Workers) -> Array:
    """The numbers of the nearest rows to each of these rows but itself, query by query."""
    asking, count = points.take(queries).rows, _N_NEIGHBOURS + 1
    origin = asking.mean(axis=0)
    asking = asking - origin

    def scores_of(block: slice) -> Array:
        rows = as_floats(points.rows[block]) - origin
        return row_squares(rows, rows.dtype.type) / 2 - asking @ rows.T

    def candidates(block: slice) -> tuple[Array, Array, Array]:
        scores = scores_of(block)
        askers, rows = np.divmod(np.flatnonzero(scores <= limits), scores.shape[1])
        return askers, rows + block.start, scores[askers, rows]

    with single_threaded_blas():
        # No neighbour lies farther than the nearest rows of one spread of the data.
        some = scores_of(slice(None, None, max(1, points.n_rows // (4 * _SAMPLE_ROWS))))
        limits = np.partition(some, 2 * count)[:, 2 * count, None]
        found = workers.map(candidates, row_blocks(points.n_rows, _SAMPLE_ROWS // 2))
    askers, rows, scores = map(np.concatenate, zip(*found, strict=True))
    order = np.lexsort((scores, askers))
    firsts = askers[order].searchsorted(np.arange(len(queries)))
    return rows[order].take(firsts[:, None] + np.arange(1, count), mode="clip").ravel()


def _quietest_direction(sample: Array) -> Array:
    """A unit vector along which the rows vary about least, by inverse iteration."""
    centred = sample - sample.mean(axis=0)
    with single_threaded_blas():
        scatter = (centred.T @ centred).astype(np.float64)
        scatter /= np.trace(scatter) or 1
        scatter[np.diag_indices_from(scatter)] += 1e-3 / len(scatter)
        inverse, direction = np.linalg.inv(scatter), np.cos(np.arange(len(scatter)))
        for _ in range(20):
            direction = inverse @ direction
            direction /= np.linalg.norm(direction)
    return direction


def _scanned(centers: Array, queries: Array, others: Array, workers: Workers) -> float:
    """The logarithm of the share of the rows that an index scans to reach the recall.

    `others` holds the queries' neighbours, and then a sample of the rows.
    """
    assigner, n_found = Assigner(centers), len(queries) * _N_NEIGHBOURS
    cells = assigner.labels(others, workers)
    ranks = []  # For each query, the place of each other row's cell in its order of probing.
    for block in row_blocks(len(queries), 2**20 // len(centers)):
        with single_threaded_blas():
            scores = assigner.products.scores(queries[block])
        for line in scores.products + scores.center_squares:
            ranks.append(np.sort(line).searchsorted(line[cells]))
    needed = [own[n * _N_NEIGHBOURS :][:_N_NEIGHBOURS] for n, own in enumerate(ranks)]
    # A stretch of recalls about the target varies less from trial to trial than one.
    n_probes = np.quantile(needed, _RECALL + np.linspace(-0.05, 0.05, 5))
    sampled = np.array(ranks)[:, n_found + len(queries) :]
    return float(np.mean([np.log((sampled <= n).mean() + 1e-9) for n in n_probes]))
