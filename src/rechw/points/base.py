"""What the searches need from a set of weighted rows, however it is stored."""

import math
from abc import ABC, abstractmethod
from functools import cached_property, lru_cache
from itertools import accumulate
from typing import Any

import numpy as np

from rechw._numba.simd import LANES, padded
from rechw.kernels.bookkeeping import add_rows, fill, measure, measure_rows, settle_all
from rechw.kernels.partition import BATCH_ROWS, CLUSTER, EXTRA_LINES, NOTE, TALLY, Partition
from rechw.kernels.sweeps import VISIT_WORK
from rechw.objective import OUTLIER, SSE, Objective
from rechw.result import Array
from rechw.validation import Matrix, as_floats, read_only
from rechw.workers import Workers, row_blocks

# The most work for one kernel call, so that Ctrl-C and time limits are noticed.
CALL_WORK = 5e7
# Less work than this is not worth waking a thread for.
TASK_WORK = 3e5
# Work is shared out for this many threads, however many there are.
N_TASKS = 16

Layout = dict[str, tuple[tuple[int, ...], Any]]

_NO_SHORTLISTS = np.empty((0, 0), np.uint32)


def pass_work(n_rows: int, k: int, distance_work: float) -> float:
    """The effort of comparing this many rows with k centres."""
    return n_rows * (VISIT_WORK + k * distance_work)


class Points(ABC):
    """N rows of positive weight, and the objective for them. A subclass supplies the engine."""

    precision: np.dtype  # Of distances.
    epsilon: float  # Their relative error.
    distance_work: float  # The effort of one distance within a scan, in about nanoseconds.
    move_work: float
    has_columns = True  # Whether `kernel_rows` holds plain floats, for a tree to split.
    tile_lines = 1  # Of scratch that the engine needs for scanning rows.

    def __init__(self, rows: Matrix, weights: Array, objective: Objective = SSE) -> None:
        self.rows = self.kernel_rows = rows
        self.weights = read_only(weights)
        self.objective = objective
        self.n_rows, self.n_columns = rows.shape

    @abstractmethod
    def _layout(self, capacity: int) -> Layout:
        """The shape and type of `sums` and of the engine's other state."""

    @abstractmethod
    def _engine(self, state: dict[str, Array]) -> Any:
        """Make the engine, removing from `state` the arrays that are its own."""

    @cached_property
    def _kernel_objective(self) -> Any:
        return self.objective.for_kernels(self.rows)

    def dense_rows(self, indices: Array) -> Array:
        """A few rows as a float64 array."""
        return self.rows[indices].astype(np.float64)

    def take(self, indices: Array, weights: Array | None = None) -> "Points":
        """Some of the rows, with their own weights or with new ones."""
        weights = self.weights[indices] if weights is None else weights
        return type(self)(as_floats(self.rows[indices]), weights, self.objective)

    def pass_work(self, k: int) -> float:
        """The effort of comparing every row with k centres."""
        return pass_work(self.n_rows, k, self.distance_work)

    def tasks(self, work: float, most: int | None = None) -> list[slice]:
        """Ranges of rows that share this much work among threads, in short kernel calls."""
        count = max(min(work // TASK_WORK, 2 * N_TASKS), work // (CALL_WORK / 2))
        return row_blocks(self.n_rows, -(-self.n_rows // int(max(1, min(count, most or count)))))

    def partition_bytes(self, n_clusters: int) -> int:
        """The size of a partition with room for this many clusters."""
        layout = self._layout(self._capacity(n_clusters)).values()
        return 24 * self.n_rows + sum(_n_bytes(*entry) for entry in layout)

    def _capacity(self, n_clusters: int) -> int:
        return padded(n_clusters + bool(self.objective.trim))

    def blank(self, n_clusters: int) -> Partition:
        """A partition with room for this many clusters, and none in use."""
        capacity, n = self._capacity(n_clusters), self.n_rows
        state = _carve(
            {
                "tally": ((1,), TALLY),
                "clusters": ((capacity,), CLUSTER),
                "inverse_masses": ((capacity,), self.precision),
                "lengths": ((capacity,), self.precision),
                "merge_costs": ((capacity,), self.precision),
                "labels": ((n,), np.uint32),
                "rivals": ((n,), np.uint32),
                "bounds": ((n,), np.float64),
                "row_costs": ((n,), np.float64),
                **self._layout(capacity),
            }
        )
        state["inverse_masses"].fill(np.nan)
        tally = state["tally"][0]
        tally["distance_work"], tally["move_work"] = self.distance_work, self.move_work
        # With these shares, a row's two drifts cover the movement of any third centre.
        tally["own_drift"], tally["shared_drift"], tally["epsilon"] = 1.0, 0.5, self.epsilon
        tally["keeps_order"] = True
        tally["outliers"], tally["cut"] = capacity - 1 if self.objective.trim else -1, np.inf
        return Partition(
            engine=self._engine(state),
            objective=self._kernel_objective,
            weights=self.weights,
            shortlists=_NO_SHORTLISTS,
            spare=np.zeros(capacity, self.precision),
            numbers=np.arange(capacity, dtype=np.uint32),
            notes=np.zeros(capacity, NOTE),
            **self._scratch(capacity, capacity),
            **state,
        )

    def _scratch(self, capacity: int, n_scanned: int) -> dict[str, Array]:
        arrays = _carve(
            {
                "scratch": ((capacity,), self.precision),
                "batch": ((BATCH_ROWS + LANES,), np.uint32),
                "table": ((n_scanned + EXTRA_LINES, LANES), self.precision),
                "tile": ((self.tile_lines, LANES), self.precision),
            }
        )
        del arrays["memory"]
        return arrays

    def for_thread(self, part: Partition, n_scanned: int) -> Partition:
        """The same partition for another thread to read, with a tally and scratch of its own.

        Its sweeps can compare a tile of rows with `n_scanned` clusters.
        """
        return part._replace(
            tally=part.tally.copy(), **self._scratch(len(part.clusters), n_scanned)
        )

    def partition(
        self, labels: Array | int, k: int, room: int = 0, workers: Workers | None = None
    ) -> Partition:
        """The partition that `labels` gives, with any empty cluster filled.

        It has room for `room` clusters, if that is more than k. Rows labelled OUTLIER are trimmed.
        """
        part = self.blank(max(k, room))
        part.labels[:] = labels % len(part.clusters) if self.objective.trim else labels
        part.tally["k"] = k
        self._add_rows(part, workers or Workers(1))
        self.fill_empty(part)
        return part

    def labels(self, part: Partition) -> Array:
        """A copy of a partition's labels, as int32 with OUTLIER for trimmed rows."""
        labels = part.labels.astype(np.int32)
        if self.objective.trim:
            labels[labels == part.tally["outliers"][0]] = OUTLIER
        return labels

    def means(self, part: Partition) -> Array:
        """(K, D) float64."""
        k = part.tally["k"][0]
        masses = part.clusters["mass"][:k, None]
        return np.divide(part.sums[:k, : self.n_columns], masses, order="C")

    def centers(self, part: Partition) -> Array:
        """(K, D) float64: the objective's centres."""
        return self.objective.centers(self.means(part))

    def fill_empty(self, part: Partition) -> None:
        """Give each empty cluster a row. Each takes a pass, and so a kernel call of its own."""
        counts = part.clusters["count"][: part.tally["k"][0]]
        if not counts.all():
            for cluster in np.flatnonzero(counts == 0).tolist():
                fill(part, cluster)

    def relax_bounds(self, part: Partition) -> None:
        """Let sweeps skip rows that are unlikely to move, not only those that cannot."""
        # A centre's step changes its distance to a row by about 1 / sqrt(D) of its length.
        part.tally["own_drift"] = min(1.0, 3 / math.sqrt(min(self.n_columns, 100)))
        part.tally["shared_drift"], part.tally["keeps_order"] = 0.0, False

    def add_up(self, part: Partition, workers: Workers | None = None) -> None:
        """Sum the clusters afresh, free of the rounding that moves pile up. All rows become due."""
        part.sums.fill(0)
        for field in ("mass", "peak_mass", "count", "square"):
            part.clusters[field] = 0
        self._add_rows(part, workers or Workers(1))

    def _add_rows(self, part: Partition, workers: Workers) -> None:
        for block in row_blocks(self.n_rows, int(CALL_WORK / self.move_work)):
            add_rows(part, block.start, block.stop)
        settle_all(part)

    def measure(self, part: Partition, workers: Workers | None = None) -> float:
        """Bring the costs of the rows and the clusters up to date, and return their total."""
        clusters = part.clusters
        n_stale = clusters["count"][clusters["is_stale"]].sum()
        blocks = self.tasks(n_stale * (3 + 5 * self.distance_work))
        if len(blocks) > 1:
            clusters["cost"][clusters["is_stale"]] = 0

            def added_costs(block: slice) -> Array:
                own = self.for_thread(part, 0)._replace(clusters=clusters.copy())
                measure_rows(own, block.start, block.stop)
                return own.clusters["cost"] - clusters["cost"]

            clusters["cost"] += np.sum((workers or Workers(1)).map(added_costs, blocks), axis=0)
            clusters["is_stale"] = False
        return measure(part)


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
