"""How much a search may spend."""

from dataclasses import dataclass, field

import numpy as np

from rechw._numba import search_clock


@dataclass
class Budget:
    """An amount of work, which makes a search repeatable, or the time until a deadline."""

    work: float  # With a deadline, only a guess at what will fit.
    deadline: float = np.inf  # On `search_clock`.
    spent: float = 0.0
    _opened: float = field(default_factory=search_clock)

    @property
    def is_timed(self) -> bool:
        return self.deadline < np.inf

    @property
    def is_late(self) -> bool:
        return self.is_timed and search_clock() >= self.deadline

    @property
    def used(self) -> float:
        """The share that is gone: 1 or more when all is."""
        if not self.is_timed:
            return self.spent / self.work if self.work > 0 else 1.0
        now = search_clock()
        return (
            1.0 if now >= self.deadline else (now - self._opened) / (self.deadline - self._opened)
        )

    def share(self, fraction: float) -> "Budget":
        """A new budget of this share of what is left. Its spending must be charged here."""
        now = search_clock()
        work = fraction * self.work * max(0.0, 1 - self.used)
        return Budget(work, now + fraction * (self.deadline - now))
