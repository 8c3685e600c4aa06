"""When a local search ends before it has converged."""

from dataclasses import dataclass, replace

import numpy as np

from rechw._numba import search_clock


@dataclass(frozen=True)
class Stopping:
    """Limits on a local search. Without any, it runs until no row moves."""

    max_iter: int | None = None
    tol: float = 0.0  # A sweep that gains at most this share of the cost is the last.
    deadline: float = np.inf  # On `search_clock`.

    @property
    def is_late(self) -> bool:
        return self.deadline < np.inf and search_clock() > self.deadline

    def is_due(self, n_iter: int) -> bool:
        """Whether to stop after this many iterations."""
        return (self.max_iter is not None and n_iter >= self.max_iter) or self.is_late

    def after(self, n_iter: int) -> "Stopping":
        """What is left of the limits after this many iterations."""
        return self if self.max_iter is None else replace(self, max_iter=self.max_iter - n_iter)


UNLIMITED = Stopping()
