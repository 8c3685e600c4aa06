"""What the searches need from a set of weighted rows, however it is stored."""

import math
from abc import ABC, abstractmethod
from functools import lru_cache
from itertools import accumulate
from typing import Any

import numpy as np

from rechw._numba.simd import padded
from rechw.kernels.bookkeeping import add_up, fill
from rechw.kernels.partition import CLUSTER, NOTE, TALLY, Partition
from rechw.result import Array
from rechw.validation import Matrix, read_only
from rechw.workers import Workers, row_blocks

# The most work for one kernel call, so that Ctrl-C and time limits are noticed.
CALL_WORK = 5e7

Layout = dict[str, tuple[tuple[int, ...], Any]]

_NO_SHORTLISTS = np.empty((0, 0), np.uint32)


class Points(ABC):
    """N rows of positive weight. A subclass supplies the distance engine."""

    precision: np.dtype  # Of distances.
    epsilon: float  # Their relative error.
    distance_work: float  # The effort of one distance within a scan, in about nanoseconds.
    move_work: float

    def __init__(self, rows: Matrix, weights: Array, origin: Array | float = 0.0) -> None:
        self.rows = rows
        self.weights = read_only(weights)
        self.origin = origin  # Add it to a row to undo any centring.
        self.n_rows, self.n_columns = rows.shape

    @abstractmethod
    def _layout(self, capacity: int) -> Layout:
        """The shape and type of `sums` and of the engine's other state."""

    @abstractmethod
    def _engine(self, state: dict[str, Array]) -> Any:
        """Make the engine, removing from `state` the arrays that are its own."""

    def dense_rows(self, indices: Array) -> Array:
        """A few rows as a float64 array."""
        return self.rows[indices].astype(np.float64)

    def centers(self, part: Partition) -> Array:
        """(K, D) float64 means."""
        k = part.tally["k"][0]
        return np.divide(
            part.sums[:k, : self.n_columns], part.clusters["mass"][:k, None], order="C"
        )

    def take(self, indices: Array, weights: Array | None = None) -> "Points":
        weights = self.weights[indices] if weights is None else weights
        return type(self)(self.rows[indices], weights, self.origin)

    def pass_work(self, k: int) -> float:
        """The effort of comparing every row with k centres."""
        return self.n_rows * (22 + k * self.distance_work)

    def blocks(self, row_work: float) -> list[slice]:
        """Ranges of rows that each take one short kernel call."""
        return row_blocks(self.n_rows, int(CALL_WORK / row_work))

    def partition_bytes(self, capacity: int) -> int:
        layout = self._layout(padded(capacity)).values()
        return 24 * self.n_rows + sum(_n_bytes(*entry) for entry in layout)

    def blank(self, capacity: int) -> Partition:
        """A partition with room for `capacity` clusters and none in use."""
        capacity, n = padded(capacity), self.n_rows
        state = _carve(
            {
                "tally": ((1,), TALLY),
                "clusters": ((capacity,), CLUSTER),
                "lightness": ((capacity,), self.precision),
                "merge_costs": ((capacity,), self.precision),
                "labels": ((n,), np.uint32),
                "rivals": ((n,), np.uint32),
                "expiry": ((n,), np.float64),
                "distances": ((n,), np.float64),
                **self._layout(capacity),
            }
        )
        state["lightness"].fill(np.nan)
        tally = state["tally"][0]
        tally["distance_work"], tally["move_work"] = self.distance_work, self.move_work
        # With this caution and alarm, a row's two clocks cover the travel of any third centre.
        tally["caution"], tally["alarm"], tally["epsilon"] = 1.0, 0.5, self.epsilon
        engine = self._engine(state)
        return Partition(
            engine=engine,
            weights=self.weights,
            shortlists=_NO_SHORTLISTS,
            scratch=np.zeros(capacity, self.precision),
            spare=np.zeros(capacity, self.precision),
            notes=np.empty(capacity, NOTE),
            **state,
        )

    def partition(
        self, labels: Array | int, k: int, capacity: int = 0, workers: Workers | None = None
    ) -> Partition:
        """The partition that `labels` gives, with any empty cluster filled."""
        part = self.blank(max(k, capacity))
        part.labels[:] = labels
        part.tally["k"] = k
        self.add_up(part, workers)
        self.fill_empty(part)
        return part

    def fill_empty(self, part: Partition) -> None:
        """Each empty cluster takes a pass over the rows, and so a kernel call of its own."""
        counts = part.clusters["count"][: part.tally["k"][0]]
        if not counts.all():
            for cluster in np.flatnonzero(counts == 0).tolist():
                fill(part, cluster)

    def prune_boldly(self, part: Partition) -> None:
        """Let sweeps skip rows that are unlikely to move, not only those that cannot."""
        # A centre's step changes its distance to a row by about 1 / sqrt(D) of its length.
        part.tally["caution"] = min(1.0, 3 / math.sqrt(min(self.n_columns, 100)))
        part.tally["alarm"] = 0.0

    def add_up(self, part: Partition, workers: Workers | None = None) -> None:
        """Sum the clusters afresh, free of the rounding that moves pile up. All rows become due."""
        for block in self.blocks(self.move_work):
            add_up(part, block.start, block.stop)


def _n_bytes(shape: tuple[int, ...], dtype: Any) -> int:
    return math.prod(shape) * np.dtype(dtype).itemsize


@lru_cache(maxsize=64)
def _offsets(entries: tuple[tuple[tuple[int, ...], Any], ...]) -> list[int]:
    return [0, *accumulate(-(-_n_bytes(*entry) // 64) * 64 for entry in entries)]


def _carve(layout: Layout) -> dict[str, Array]:
    """Zeroed arrays that start on cache lines within one block, which is returned as `memory`."""
    offsets = _offsets(tuple(layout.values()))
    block = np.zeros(offsets[-1] + 64, np.uint8)
    start = -block.ctypes.data % 64
    layout = {"memory": ((offsets[-1] // 8,), np.uint64), **layout}
    return {
        name: np.ndarray(shape, dtype, block, start + offset)
        for (name, (shape, dtype)), offset in zip(layout.items(), [0, *offsets], strict=False)
    }
