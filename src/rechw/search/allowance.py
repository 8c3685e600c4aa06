"""How much a search may spend."""

import time
from dataclasses import dataclass, field

import numpy as np


@dataclass
class Allowance:
    """An amount of work, which makes a search repeatable, or the time until a deadline."""

    work: float  # With a deadline, only a guess at what will fit.
    deadline: float = np.inf
    spent: float = 0.0
    _opened: float = field(default_factory=time.perf_counter)

    @property
    def is_timed(self) -> bool:
        return self.deadline < np.inf

    @property
    def used(self) -> float:
        """The share that is gone: 1 or more when all is."""
        if self.is_timed:
            now = time.perf_counter()
            return (
                1.0
                if now >= self.deadline
                else (now - self._opened) / (self.deadline - self._opened)
            )
        return self.spent / self.work if self.work > 0 else 1.0

    def share(self, fraction: float) -> "Allowance":
        """A new allowance of this share of what is left. Its spending must be charged here."""
        now = time.perf_counter()
        work = fraction * self.work * max(0.0, 1 - self.used)
        return Allowance(work, now + fraction * (self.deadline - now))
