"""What a fitted clustering makes of any rows."""

from collections.abc import Iterator

import numpy as np

from rechw.assign import Assigner
from rechw.objective import OUTLIER, SSE, Objective
from rechw.result import Array
from rechw.validation import Matrix
from rechw.workers import Workers


class Predictor:
    """(K, D) centres with their objective, and the cost beyond which a row is an outlier."""

    def __init__(self, centers: Array, objective: Objective = SSE, cut: float = np.inf) -> None:
        self._assigner, self._objective, self._cut = Assigner(centers), objective, cut

    def labels(self, X: Matrix, workers: Workers) -> Array:
        """(N,) int32: each row's nearest centre, or OUTLIER."""
        return self._assigner.labels(X, workers)

    def costs(self, X: Matrix, workers: Workers) -> tuple[Array, Array]:
        return self._assigner.nearest(X, workers)

    def distances(self, X: Matrix, workers: Workers) -> Array:
        return self._assigner.distances(X, workers)
