"""Rows in a dense float32 or float64 array."""

from typing import Any

import numpy as np

from rechw.kernels.bookkeeping import add_rows, add_up
from rechw.kernels.dense import Narrow, Wide
from rechw.kernels.partition import Partition
from rechw.points.base import Layout, Points
from rechw.result import Array
from rechw.validation import read_only
from rechw.workers import Workers, row_blocks

# Up to this many columns, vectors run across the centres rather than along the rows.
NARROW_COLUMNS = 32


class DensePoints(Points):
    def __init__(self, rows: Array, weights: Array, origin: Array | float = 0.0) -> None:
        super().__init__(read_only(rows), weights, origin)
        self.is_narrow = self.n_columns <= NARROW_COLUMNS
        self.precision = rows.dtype
        self.epsilon = 1e-6 if rows.dtype == np.float32 else 1e-13
        overhead, per_column = (0.3, 2.5) if self.is_narrow else (1.5, 0.6)
        self.distance_work = rows.itemsize / 4 * (overhead + 0.055 * self.n_columns)
        self.move_work = 50 + per_column * self.n_columns

    def add_up(self, part: Partition, workers: Workers | None = None) -> None:
        """With `workers`, each block of many rows is summed into a table of its own."""
        n_rows = self.n_rows
        n_blocks = int(min(16, n_rows * self.move_work / 5e6, n_rows / (8 * len(part.sums))))
        if workers is None or n_blocks < 2:
            super().add_up(part)
            return
        add_up(part, 0, 0)  # No rows, at the start: this only empties the clusters.

        def add(block: slice) -> Partition:
            own = part._replace(sums=np.zeros_like(part.sums), clusters=part.clusters.copy())
            add_rows(own, block.start, block.stop)
            return own

        for own in workers.map(add, row_blocks(n_rows, -(-n_rows // n_blocks))):
            part.sums[:] += own.sums
            for field in ("mass", "count"):
                part.clusters[field] += own.clusters[field]
        add_up(part, n_rows, n_rows)  # No rows, at the end: this only sets the centres.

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
        shared = self.rows, state.pop("centers"), state.pop("anchors")
        return Narrow(*shared, state.pop("columns")) if self.is_narrow else Wide(*shared)
