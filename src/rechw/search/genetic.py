"""Fränti's genetic algorithm with PNN crossover (2000)."""

import math
from functools import partial
from itertools import combinations, pairwise

import numpy as np

from rechw.kernels.bookkeeping import measure
from rechw.kernels.trials import graft
from rechw.local import LocalSearch
from rechw.local.solution import Solution
from rechw.local.stopping import Stopping
from rechw.points.nearest import nearest
from rechw.search.population import Birth, Evolution
from rechw.search.restarts import fresh_start
from rechw.search.task import Outcome, Task, best_of
from rechw.seeding import Seeding
from rechw.seeding.pnn import merge_in_steps

_hartigan_wong = LocalSearch("hartigan-wong", Stopping())


class Genetic(Evolution[Solution]):
    """The best pairs breed, and the best distinct solutions survive."""

    def __init__(self, task: Task, size: int, n_generations: int) -> None:
        super().__init__(task)
        self._size, self._generation, self._n_generations = size, 0, n_generations
        self.runs: list[Solution] = []

    def births(self) -> list[Birth[Solution]]:
        if self._generation == self._n_generations:
            return []
        self.members.sort(key=lambda member: member.sse)
        # The pairs with the lowest sums of ranks are all among this many members.
        n_parents = min(len(self.members), 2 * math.isqrt(self._size) + 3)
        ranks = sorted(combinations(range(n_parents), 2), key=sum)[: self._size]
        return [partial(self._cross, self.members[a], self.members[b]) for a, b in ranks]

    def _cross(self, mother: Solution, father: Solution, _: np.random.Generator) -> Solution:
        points, k, workers = self.task.points, self.task.k, self.task.workers
        child = points.partition(nearest(points.rows, mother.centers, workers)[0], k, 2 * k)
        measure(child)
        labels, distances = nearest(points.rows, father.centers, workers)
        graft(child, labels.view(np.uint32), distances, k, 0.0)
        merge_in_steps(child, k, workers)
        return _hartigan_wong(points, points.centers(child), workers)

    def select(self, children: list[Solution]) -> None:
        self._generation += 1
        self.runs += children
        ranked = sorted(self.members + children, key=lambda member: member.sse)
        others = [
            worse for better, worse in pairwise(ranked) if worse.sse > better.sse * (1 + 1e-12)
        ]
        self.members = [ranked[0], *others][: self._size]

    def progress(self) -> tuple[float, float]:
        return (1 + self._generation) / (1 + self._n_generations), best_of(self.members).sse


def genetic_pnn(task: Task, *, population_size: int, n_generations: int, init: Seeding) -> Outcome:
    search = Genetic(task, population_size, n_generations)
    search.run([fresh_start(task, init, _hartigan_wong)] * population_size)
    return Outcome(best_of(search.members), search.runs)
