"""Rows in a dense array: float32, float64, or a compact one that is read as float32."""

from typing import Any

import numpy as np

from rechw._numba.simd import LANES
from rechw.kernels.bookkeeping import add_rows, settle_all
from rechw.kernels.engines.dense import Narrow, Wide
from rechw.kernels.partition import Partition
from rechw.objective import SSE, Objective
from rechw.points.base import N_TASKS, Layout, Points
from rechw.result import Array
from rechw.validation import is_compact, read_only
from rechw.workers import Workers

# Up to this many columns, vectors run across the centres rather than along the rows.
NARROW_COLUMNS = 32


def dense_distance_work(n_columns: int, itemsize: int) -> float:
    return itemsize / 4 * (0.12 + 0.025 * n_columns)


class DensePoints(Points):
    def __init__(self, rows: Array, weights: Array, objective: Objective = SSE) -> None:
        super().__init__(read_only(rows), weights, objective)
        self.is_narrow = self.n_columns <= NARROW_COLUMNS
        self.tile_lines = self.n_columns + LANES
        self.precision = np.dtype(np.float32) if is_compact(rows) else rows.dtype
        self.has_columns = not is_compact(rows)
        if rows.dtype == np.float16:
            self.kernel_rows = self.rows.view(np.uint16)
        self.epsilon = 2.5e-7 if self.precision == np.float32 else 1e-13
        self.distance_work = dense_distance_work(self.n_columns, self.precision.itemsize)
        self.move_work = 60 + (2.5 if self.is_narrow else 1.0) * self.n_columns

    def _add_rows(self, part: Partition, workers: Workers) -> None:
        """Each block of many rows is summed into a table of its own."""
        most = min(N_TASKS, self.n_rows // (8 * len(part.sums)))
        blocks = self.tasks(0.1 * self.n_rows * self.move_work, max(1, most))
        if len(blocks) == 1:
            super()._add_rows(part, workers)
            return

        def add(block: slice) -> Partition:
            own = part._replace(sums=np.zeros_like(part.sums), clusters=part.clusters.copy())
            add_rows(own, block.start, block.stop)
            return own

        for own in workers.map(add, blocks):
            part.sums[:] += own.sums
            for field in ("mass", "count"):
                part.clusters[field] += own.clusters[field]
        settle_all(part)

    def _layout(self, capacity: int) -> Layout:
        shape = capacity, self.n_columns
        layout: Layout = {
            "sums": (shape, np.float64),
            "centers": (shape, self.precision),
            "anchors": (shape, self.precision),
        }
        if self.is_narrow:
            layout["columns"] = shape[::-1], self.precision
        return layout

    def _engine(self, state: dict[str, Array]) -> Any:
        shared = self.kernel_rows, state.pop("centers"), state.pop("anchors")
        return Narrow(*shared, state.pop("columns")) if self.is_narrow else Wide(*shared)
