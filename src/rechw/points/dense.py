"""Rows in a dense float32 or float64 array."""

from typing import Any

import numpy as np

from rechw.kernels.dense import Narrow, Wide
from rechw.points.base import Layout, Points
from rechw.result import Array
from rechw.validation import read_only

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
