"""Fränti's genetic algorithm with PNN crossover (2000)."""

import math
from functools import partial
from itertools import combinations, pairwise

import numpy as np

from rechw.assign import Assigner
from rechw.classic.evolution import Birth, Evolution, fresh_start
from rechw.kernels.bookkeeping import measure
from rechw.kernels.trials import graft
from rechw.local import LocalSearch
from rechw.local.solution import Solution
from rechw.search.task import Outcome, Task
from rechw.seeding import Seeding
from rechw.seeding.pnn import merge_in_steps

_hartigan_wong = LocalSearch("hartigan-wong")


class Genetic(Evolution):
    """The best pairs breed, and the best distinct solutions survive."""

    def __init__(self, task: Task, size: int, n_generations: int) -> None:
        super().__init__(task)
        self._size, self._generation, self._n_generations = size, 0, n_generations
        self.runs: list[Solution] = []

    def births(self) -> list[Birth]:
        if self._generation == self._n_generations:
            return []
        self.members.sort(key=lambda member: member.cost)
        # The pairs with the lowest sums of ranks are all among this many members.
        n_parents = min(len(self.members), 2 * math.isqrt(self._size) + 3)
        ranks = sorted(combinations(range(n_parents), 2), key=sum)[: self._size]
        return [partial(self._cross, self.members[a], self.members[b]) for a, b in ranks]

    def _cross(self, mother: Solution, father: Solution, _: np.random.Generator) -> Solution:
        points, k, workers = self.task.points, self.task.k, self.task.workers
        child = points.partition(Assigner(mother.centers).labels(points.rows, workers), k, 2 * k)
        measure(child)
        labels, distances = Assigner(father.centers).nearest(points.rows, workers)
        graft(child, labels.view(np.uint32), distances, k, 0.0)
        merge_in_steps(child, k, workers)
        return _hartigan_wong(points, points.centers(child), workers)

    def select(self, children: list[Solution]) -> None:
        self._generation += 1
        self.runs += children
        ranked = sorted(self.members + children, key=lambda member: member.cost)
        others = [
            worse for better, worse in pairwise(ranked) if worse.cost > better.cost * (1 + 1e-12)
        ]
        self.members = [ranked[0], *others][: self._size]

    def progress(self) -> float:
        return (1 + self._generation) / (1 + self._n_generations)


def genetic_pnn(task: Task, *, population_size: int, n_generations: int, init: Seeding) -> Outcome:
    search = Genetic(task, population_size, n_generations)
    search.run([fresh_start(task, init, _hartigan_wong)] * population_size)
    return Outcome(search.best, search.runs)
