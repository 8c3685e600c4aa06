"""The population engine. Rec-HW, the genetic algorithm and `KMeans` are settings of it."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Generic, TypeVar

import numpy as np

from rechw.search.task import Task

Member = TypeVar("Member")
Birth = Callable[[np.random.Generator], Member]


class Evolution(ABC, Generic[Member]):
    """Generations of births that run side by side.

    A birth sees only the generation before it and a random stream of its own, so the number of
    threads changes nothing.
    """

    def __init__(self, task: Task) -> None:
        self.task = task
        self.members: list[Member] = []
        self._streams: list[np.random.Generator] = []

    @abstractmethod
    def births(self) -> list[Birth[Member]]:
        """What makes the next generation; nothing, to end the search."""

    @abstractmethod
    def select(self, children: list[Member]) -> None:
        """Update `members`."""

    @abstractmethod
    def progress(self) -> tuple[float, float]:
        """The share of the search that is done, and the lowest SSE so far."""

    def bear(self, births: list[Birth[Member]]) -> list[Member]:
        self._streams += self.task.rng.spawn(max(0, len(births) - len(self._streams)))
        jobs = zip(births, self._streams, strict=False)
        return self.task.workers.map(lambda job: job[0](job[1]), jobs)

    def run(self, founders: list[Birth[Member]]) -> None:
        self.members += self.bear(founders)
        self.task.report(*self.progress())
        while births := self.births():
            self.select(self.bear(births))
            self.task.report(*self.progress())
