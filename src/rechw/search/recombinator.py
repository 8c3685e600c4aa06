"""Recombinator Hartigan-Wong (Nigro and Cicirelli 2026, Algorithm 3)."""

import numpy as np

from rechw.local import LocalSearch
from rechw.local.solution import Solution
from rechw.points.dense import DensePoints
from rechw.points.frame import as_points
from rechw.points.nearest import nearest_labels
from rechw.result import Array
from rechw.search.population import Birth, Evolution
from rechw.search.restarts import fresh_start
from rechw.search.task import Outcome, Task, best_of
from rechw.seeding import Seeding
from rechw.seeding.plus_plus import plus_plus
from rechw.validation import is_sparse


class Recombinator(Evolution[Solution]):
    """Seeds new solutions from the pooled centres of the population, J of them a generation."""

    def __init__(
        self, task: Task, seeding: Seeding, local_search: LocalSearch, n_runs: int, mutation: bool
    ) -> None:
        super().__init__(task)
        self._seeding, self._local_search = seeding, local_search
        self._n_runs, self._mutation = n_runs, mutation
        self.runs: list[Solution] = []
        self._pool = np.empty(0)

    def births(self) -> list[Birth[Solution]]:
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
        improved = [child for child in children if self._mutation and child.sse < child.start_sse]
        if improved:
            seeds = np.vstack([child.start for child in improved])
            entries = nearest_labels(seeds, self._pool, self.task.workers)
            for child, own in zip(improved, np.split(entries, len(improved)), strict=True):
                self._pool[own] = child.centers

    def progress(self) -> tuple[float, float]:
        seen = self.members + self.runs
        return len(seen) / (len(self.members) + self._n_runs), best_of(seen).sse


class WeightedRecombinator(Recombinator):
    """Baldassi's form (2022): better members weigh more, and the best J of all survive."""

    def _seeds(self, rng: np.random.Generator) -> Array:
        points, k = self.task.points, self.task.k
        excess = np.array([member.sse for member in self.members]) - best_of(self.members).sse
        beta = 0.1 * (1 + len(self.runs) // len(self.members))
        odds = np.exp(-beta * excess / (excess.mean() or 1))
        # Seeds are drawn from the pool but rated on the data, so the two are stacked.
        pool = self._pool.astype(points.rows.dtype)
        if is_sparse(points.rows):
            from scipy import sparse

            rows = sparse.vstack([points.rows, sparse.csr_array(pool)], "csr")
        else:
            rows = np.vstack([points.rows, pool])
        both = as_points(rows, np.r_[points.weights, np.full(len(pool), 1e-30)])
        odds = np.r_[np.zeros(points.n_rows), odds.repeat(k)]
        return plus_plus(both, k, rng, self.task.workers, odds=odds)

    def select(self, children: list[Solution]) -> None:
        self.runs += children
        self.members = sorted(self.members + children, key=lambda s: s.sse)[: len(self.members)]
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
    contenders = [run.sse for run in search.runs or search.members]
    return Outcome(best_of(search.members + search.runs), search.runs, contenders)
