"""What every global search is given, and what it hands back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rechw.local.solution import Solution
from rechw.points.base import Points
from rechw.workers import Workers


@dataclass(frozen=True)
class Task:
    points: Points
    k: int
    rng: np.random.Generator
    workers: Workers
    # Takes the share of the search that is done and the lowest SSE so far.
    report: Callable[[float, float], None]
    started: float  # On the clock of `time.perf_counter`.


class Outcome(NamedTuple):
    best: Solution
    runs: Sequence[Solution] = ()
    # The final SSE of each separately started solution, to show how far they agree.
    contenders: Sequence[float] = ()


def best_of(solutions: Sequence[Solution]) -> Solution:
    return min(solutions, key=lambda solution: solution.sse)
