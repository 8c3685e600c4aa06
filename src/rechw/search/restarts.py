"""Repeated runs of a local search."""

import numpy as np

from rechw.local import LocalSearch
from rechw.local.solution import Solution
from rechw.search.population import Birth, Evolution
from rechw.search.task import Outcome, Task, best_of
from rechw.seeding import Seeding

_BATCH = 16


def fresh_start(task: Task, seeding: Seeding, local_search: LocalSearch) -> Birth[Solution]:
    def start(rng: np.random.Generator) -> Solution:
        centers = seeding(task.points, task.k, rng, task.workers)
        return local_search(task.points, centers, task.workers)

    return start


class Restarts(Evolution[Solution]):
    """A population without recombination."""

    def __init__(self, task: Task, start: Birth[Solution], n_init: int) -> None:
        super().__init__(task)
        self._start, self._n_init = start, n_init

    def births(self) -> list[Birth[Solution]]:
        return [self._start] * min(_BATCH, self._n_init - len(self.members))

    def select(self, children: list[Solution]) -> None:
        self.members += children

    def progress(self) -> tuple[float, float]:
        return len(self.members) / self._n_init, best_of(self.members).sse


def restarts(task: Task, init: Seeding, local_search: LocalSearch, n_init: int) -> Outcome:
    search = Restarts(task, fresh_start(task, init, local_search), n_init)
    search.run(search.births())
    return Outcome(best_of(search.members), search.members, [run.sse for run in search.members])
