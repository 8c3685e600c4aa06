"""What every global search is given, and what it hands back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rechw.local.solution import Solution
from rechw.points.base import Points
from rechw.result import Array
from rechw.search.rules import RULES
from rechw.sizes import SizeLimits
from rechw.workers import Workers


@dataclass(frozen=True)
class Task:
    """Finding k clusters in `points`, by their objective."""

    points: Points
    k: int
    rng: np.random.Generator
    workers: Workers
    # Takes the share of the search that is done and the lowest cost so far.
    report: Callable[[float, float], None] = lambda done, cost: None
    # With trimming, what an outlier costs. The search sets it.
    cut: float = np.inf
    rules: frozenset[str] = RULES
    limits: SizeLimits | None = None
    # Under limits, the search sets the prices of a warm start, and when descents must end.
    prices: Array | None = None
    deadline: float = np.inf


class Outcome(NamedTuple):
    best: Solution
    runs: Sequence[Solution] = ()  # Without their labels.
    # The final cost of each separately started solution, to show how far they agree.
    start_costs: Sequence[float] = ()
    route: str = ""  # What the default search did, in words.

    @property
    def n_searches(self) -> int:
        return len(self.start_costs) or 1

    @property
    def n_agreeing(self) -> int:
        """How many starts came within 0.1% of the best of them."""
        costs = np.array(self.start_costs or [0.0])
        return int((costs <= costs.min() * 1.001).sum())
