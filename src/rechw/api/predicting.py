"""What a fitted clustering makes of any rows."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from rechw.assign import Assigner
from rechw.limits import require_memory
from rechw.objective import OUTLIER, SSE, Objective
from rechw.result import Array
from rechw.validation import Matrix, is_sparse, result_dtype
from rechw.workers import Workers, row_blocks

# Dense rows that need preparing are copied in blocks of about this many values.
_BLOCK_VALUES = 2**22


class Predictor:
    """(K, D) centres with their objective, and the distance beyond which a row is an outlier.

    A row of zeros has no direction. By cosine it lies at distance 1 from all centres, and goes to
    the first. With (K,) `prices`, the nearest centre is that with the least cost plus price.
    """

    def __init__(
        self,
        centers: Array,
        objective: Objective = SSE,
        cutoff: float = np.inf,
        prices: Array | None = None,
    ) -> None:
        self.centers = np.array(centers)  # The caller may change its own.
        self.objective, self.cutoff = objective, cutoff
        self.prices = None if prices is None else np.array(prices, np.float64)
        bias = None if self.prices is None else self.prices / objective.cost_unit
        self._assigner = Assigner(self.centers, bias)

    def __reduce__(self) -> tuple[type, tuple[Array, Objective, float, Array | None]]:
        return Predictor, (self.centers, self.objective, self.cutoff, self.prices)

    def is_for(self, centers: Array, objective: Objective, cutoff: float, prices: Any) -> bool:
        """Whether it was made from these."""
        is_alike = objective == self.objective and cutoff == self.cutoff
        if prices is not None or self.prices is not None:
            is_alike = is_alike and np.array_equal(prices, self.prices)  # type: ignore[arg-type]
        return is_alike and np.array_equal(centers, self.centers)

    def labels(self, X: Matrix, workers: Workers) -> Array:
        """(N,) int32: each row's nearest centre, or OUTLIER."""
        if self.objective.ignores_origin and self.cutoff == np.inf:
            return self._assigner.labels(X, workers)
        return self.locate(X, workers)[0]

    def locate(self, X: Matrix, workers: Workers) -> tuple[Array, Array]:
        """The `labels`, and each row's distance to its nearest centre."""
        labels, distances = np.empty(X.shape[0], np.int32), np.empty(X.shape[0])
        for block, rows, is_zero in self._prepared(X, workers):
            labels[block], euclidean = self._assigner.nearest(rows, workers, squared=False)
            distances[block] = self.objective.distances(euclidean)
            if is_zero is not None:
                labels[block][is_zero], distances[block][is_zero] = 0, 1
        labels[distances > self.cutoff] = OUTLIER
        return labels, distances

    def cost(self, X: Matrix, weights: Array, workers: Workers) -> float:
        """The objective's value over the rows that are not outliers."""
        labels, distances = self.locate(X, workers)
        counts = (labels != OUTLIER) & (weights > 0)
        with np.errstate(over="ignore"):
            return float((weights[counts] * self.objective.row_costs(distances[counts])).sum())

    def distances(self, X: Matrix, workers: Workers) -> Array:
        """(N, K) the distance from each row to each centre, in the precision of X."""
        if self.objective.ignores_origin:
            return self._assigner.distances(X, workers)
        shape = X.shape[0], len(self.centers)
        require_memory(
            shape[0] * shape[1] * result_dtype(X).itemsize, f"A {shape[0]:,} x {shape[1]:,} table"
        )
        table = np.empty(shape, result_dtype(X))
        for block, rows, is_zero in self._prepared(X, workers):
            table[block] = self.objective.distances(self._assigner.distances(rows, workers))
            if is_zero is not None:
                table[block][is_zero] = 1
        return table

    def _prepared(
        self, X: Matrix, workers: Workers
    ) -> Iterator[tuple[slice, Matrix, Array | None]]:
        if is_sparse(X):
            yield slice(None), *self.objective.prepare(X, workers)
            return
        for block in row_blocks(len(X), _BLOCK_VALUES // X.shape[1]):
            yield block, *self.objective.prepare(X[block], workers)
