"""The few clusters that each row considers, where comparing it with all would be slow."""

import numpy as np

from rechw._numba.simd import padded
from rechw.assign.products import Products
from rechw.blas import single_threaded_blas
from rechw.kernels.partition import Partition
from rechw.kernels.shortlists import draw_up_shortlists
from rechw.local.stopping import Stopping
from rechw.points.base import Points
from rechw.points.dense import DensePoints
from rechw.workers import Workers

SHORTLIST_LENGTH = 8


def suits_shortlists(points: Points, k: int) -> bool:
    """Whether comparing a row with all centres takes far longer than with a few."""
    return isinstance(points, DensePoints) and k > 48 and k * points.distance_work > 300


def with_shortlists(
    points: Points, part: Partition, stopping: Stopping, workers: Workers
) -> Partition | None:
    """The same partition with new shortlists, or None if the deadline came first.

    A row's list holds its own cluster and those that are cheapest for it to join.
    """
    products = Products(points.means(part))
    slots = slice(padded(int(part.tally["k"][0])))
    inverse_masses = np.nan_to_num(part.inverse_masses[slots]).astype(np.float32)
    with np.errstate(over="ignore"):
        lengths = (part.lengths[slots] * products.scale).astype(np.float32)
    part = part._replace(shortlists=np.empty((points.n_rows, SHORTLIST_LENGTH), np.uint32))

    def draw_up(block: slice) -> bool:
        if stopping.is_late:
            return False
        scores = products.scores(points.rows[block])
        draw_up_shortlists(points.for_thread(part, 0), block.start, scores, inverse_masses, lengths)
        return True

    with single_threaded_blas():
        return part if all(workers.map(draw_up, products.blocks(points.n_rows))) else None
