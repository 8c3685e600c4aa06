"""Repeated runs of a local search."""

from rechw.classic.evolution import Birth, Evolution, fresh_start
from rechw.local import LocalSearch
from rechw.local.solution import Solution
from rechw.points.base import N_TASKS
from rechw.search.task import Outcome, Task
from rechw.seeding import Seeding


class Restarts(Evolution):
    """A population without recombination."""

    def __init__(self, task: Task, start: Birth, n_init: int) -> None:
        super().__init__(task)
        self._start, self._n_init = start, n_init

    def births(self) -> list[Birth]:
        return [self._start] * min(N_TASKS, self._n_init - len(self.members))

    def select(self, children: list[Solution]) -> None:
        self.members += children

    def progress(self) -> float:
        return len(self.members) / self._n_init


def restarts(task: Task, init: Seeding, local_search: LocalSearch, n_init: int) -> Outcome:
    search = Restarts(task, fresh_start(task, init, local_search), n_init)
    search.run(search.births())
    return Outcome(search.best, search.members, [run.cost for run in search.members])
