"""When a local search ends before it has converged."""

import time
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Stopping:
    """Limits on a local search. Without any, it runs until no row moves."""

    max_iter: int | None = None
    tol: float = 0.0  # A sweep that gains at most this share of the SSE is the last.
    deadline: float = np.inf  # On the clock of `time.perf_counter`.

    def is_due(self, n_iter: int) -> bool:
        out_of_sweeps = self.max_iter is not None and n_iter >= self.max_iter
        return out_of_sweeps or (self.deadline < np.inf and time.perf_counter() > self.deadline)
