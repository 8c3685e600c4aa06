"""The generations that Rec-HW, the genetic algorithm and repeated starts have in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np

from rechw.local import LocalSearch
from rechw.local.solution import Solution
from rechw.points.base import N_TASKS
from rechw.search.task import Task
from rechw.seeding import Seeding
from rechw.streams import streams
from rechw.workers import row_blocks

Birth = Callable[[np.random.Generator], Solution]

_NO_LABELS = np.empty(0, np.int32)


def fresh_start(task: Task, seeding: Seeding, local_search: LocalSearch) -> Birth:
    """Seed, and improve."""

    def start(rng: np.random.Generator) -> Solution:
        centers = seeding(task.points, task.k, rng, task.workers)
        return local_search(task.points, centers, task.workers)

    return start


class Evolution(ABC):
    """Generations of births that run side by side.

    A birth sees only the generation before it and a random stream of its own, so the number of
    threads changes nothing. Only the best solution keeps its labels.
    """

    def __init__(self, task: Task) -> None:
        self.task = task
        self.members: list[Solution] = []
        self.best = Solution(np.inf, np.empty(0), _NO_LABELS, 0, False)

    @abstractmethod
    def births(self) -> list[Birth]:
        """What makes the next generation; nothing, to end the search."""

    @abstractmethod
    def select(self, children: list[Solution]) -> None:
        """Update `members`."""

    @abstractmethod
    def progress(self) -> float:
        """The share of the search that is done."""

    def run(self, founders: list[Birth]) -> None:
        self.members += self._bear(founders)
        self.task.report(self.progress(), self.best.cost)
        while births := self.births():
            self.select(self._bear(births))
            self.task.report(self.progress(), self.best.cost)

    def _bear(self, births: list[Birth]) -> list[Solution]:
        jobs, children = list(zip(births, streams(self.task.rng, len(births)), strict=True)), []
        for batch in row_blocks(len(jobs), 2 * N_TASKS):
            for child in self.task.workers.map(lambda job: job[0](job[1]), jobs[batch]):
                self.best = child if child.cost < self.best.cost else self.best
                children.append(child._replace(labels=_NO_LABELS))
        return children
