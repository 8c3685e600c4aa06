"""Recombinator Hartigan-Wong (Nigro and Cicirelli 2026, Algorithm 3)."""

import numpy as np

from rechw.assign import Assigner
from rechw.classic.evolution import Birth, Evolution, fresh_start
from rechw.lengths import row_squares
from rechw.local import LocalSearch
from rechw.local.solution import Solution
from rechw.points.dense import DensePoints
from rechw.result import Array
from rechw.search.task import Outcome, Task
from rechw.seeding import Seeding
from rechw.seeding.plus_plus import candidate_count
from rechw.seeding.random_rows import drawn_row


class Recombinator(Evolution):
    """Seeds new solutions from the pooled centres of the population, J of them a generation."""

    def __init__(
        self, task: Task, seeding: Seeding, local_search: LocalSearch, n_runs: int, mutation: bool
    ) -> None:
        super().__init__(task)
        self._seeding, self._local_search = seeding, local_search
        self._n_runs, self._mutation = n_runs, mutation
        self.runs: list[Solution] = []
        self._pool = np.empty(0)

    def births(self) -> list[Birth]:
        if not self._pool.size:
            self._pool = np.vstack([member.centers for member in self.members])
        return [self._recombine] * min(len(self.members), self._n_runs - len(self.runs))

    def _seeds(self, rng: np.random.Generator) -> Array:
        pool = DensePoints(self._pool, np.ones(len(self._pool)))
        return self._seeding(pool, self.task.k, rng, self.task.workers)

    def _recombine(self, rng: np.random.Generator) -> Solution:
        return self._local_search(self.task.points, self._seeds(rng), self.task.workers)

    def select(self, children: list[Solution]) -> None:
        self.runs += children
        improved = [child for child in children if self._mutation and child.cost < child.start_cost]
        if improved:
            seeds = np.vstack([child.start for child in improved])
            entries = Assigner(self._pool).labels(seeds, self.task.workers)
            for child, own in zip(improved, np.split(entries, len(improved)), strict=True):
                self._pool[own] = child.centers

    def progress(self) -> float:
        return (len(self.members) + len(self.runs)) / (len(self.members) + self._n_runs)


class WeightedRecombinator(Recombinator):
    """Baldassi's form (2022): better members weigh more, and the best J of all survive."""

    def _seeds(self, rng: np.random.Generator) -> Array:
        """Greedy k-means++, whose candidates are drawn from the pool and rated on the data."""
        points, k, workers, pool = self.task.points, self.task.k, self.task.workers, self._pool
        excess = np.array([member.cost for member in self.members]) - self.best.cost
        beta = 0.1 * (1 + len(self.runs) // len(self.members))
        odds = np.exp(-beta * excess / (excess.mean() or 1)).repeat(k)
        seeds, candidates = [], [drawn_row(odds, rng.random())]
        row_costs, pool_costs = np.full(points.n_rows, np.inf), np.full(len(pool), np.inf)
        for _ in range(k):
            workers.checkpoint()
            distances = Assigner(pool[candidates]).distances(points.rows, workers)
            costs = np.minimum(np.square(distances.T, dtype=np.float64), row_costs)
            best = (costs * points.weights).sum(axis=1).argmin()
            seeds.append(candidates[best])
            row_costs = costs[best]
            pool_costs = np.minimum(pool_costs, row_squares(pool - pool[seeds[-1]]))
            chances = odds * pool_costs if (odds * pool_costs).any() else odds
            candidates = [drawn_row(chances, draw) for draw in rng.random(candidate_count(k))]
        return pool[seeds]

    def select(self, children: list[Solution]) -> None:
        self.runs += children
        self.members = sorted(self.members + children, key=lambda s: s.cost)[: len(self.members)]
        self._pool = np.vstack([member.centers for member in self.members])


def rec_hw(
    task: Task,
    *,
    population_size: int,
    n_recombinations: int,
    init: Seeding,
    recombination_init: Seeding,
    mutation: bool,
    weighted_pool: bool,
    local_search: LocalSearch,
) -> Outcome:
    kind = WeightedRecombinator if weighted_pool else Recombinator
    search = kind(task, recombination_init, local_search, n_recombinations, mutation)
    search.run([fresh_start(task, init, local_search)] * population_size)
    start_costs = [run.cost for run in search.runs or search.members]
    return Outcome(search.best, search.runs, start_costs)
