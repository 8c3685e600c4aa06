"""Searching the levels of a route in turn, each from the best solutions of the one before."""

from dataclasses import replace
from functools import partial

import numpy as np

from rechw.kernels.partition import Partition
from rechw.result import Array
from rechw.search.budget import Budget
from rechw.search.dividing import divided_start
from rechw.search.levels import StandIn, stand_ins
from rechw.search.operators import cost_of, member_from, searchable
from rechw.search.population import Population
from rechw.search.regions import best_start, improve_by_regions
from rechw.search.route import Level, Route
from rechw.search.starts import Start, split_and_merged
from rechw.search.task import Task
from rechw.search.trimming import first_cut, labels_by
from rechw.seeding import Given, Seeding

# This many of a level's best solutions start the next.
_N_WARM_STARTS = 2


class LevelSearch:
    """The levels of a route, each started from the best solutions of the one before.

    Args:
        labels: Of the task's rows, if those that are nearest to `init` would break size limits.

    Attributes:
        start_costs: Of the separate starts on the first level.
        prices: Under size limits, those of the best solution so far, in the task's units.
    """

    def __init__(
        self,
        task: Task,
        route: Route,
        budget: Budget,
        init: Seeding | None,
        n_init: int,
        labels: Array | None = None,
    ) -> None:
        self._task, self._route, self._budget = task, route, budget
        self._seedings, self._n_init = [init] if init else [], n_init
        self._first_labels = labels
        self.start_costs: list[float] = []
        self.prices: Array | None = None

    def run(self) -> Partition:
        """Search all levels, and return the best solution as a partition of the task's own rows."""
        task, levels = self._task, self._route.levels
        ranked = [np.zeros(task.points.n_rows, np.int32)]
        for level, stand_in in zip(levels, stand_ins(task, levels), strict=True):
            share = self._share(level)
            ranked = self._search(level, stand_in, share) or self._search(
                level, stand_in.exact(), share
            )
            if level is levels[-1] and stand_in.source is task.points:
                break
            self._seedings = [Given(stand_in.centers(labels, task.k)) for labels in ranked]
            self._n_init, self._first_labels = 0, None
            if level is levels[-1]:
                best = self._seedings[0](task.points, task.k, task.rng, task.workers)
                ranked = [labels_by(best, task.points, task.workers, self.prices)]
        return searchable(replace(task, prices=self.prices), ranked[0], task.k)

    def _share(self, level: Level) -> float:
        """The share of the budget that is left for a level. Another level takes the rest."""
        budget, share = self._budget, 1.0 if level is self._route.levels[-1] else 0.5
        if budget.is_timed or level is self._route.levels[0]:
            return share
        # What settled quickly on the coarse level needs no more on the fine one.
        return min(share, budget.spent / max(1.0, budget.work - budget.spent))

    def _search(self, level: Level, stand_in: StandIn, share: float) -> list[Array]:
        """The labels of the best distinct solutions, best first.

        There are none, and nothing is charged, if the clusters are too tight for the stand-in.
        """
        budget, done = self._budget.share(share), min(1.0, self._budget.used)

        def report(fraction: float, cost: float) -> None:
            self._task.report(0.9 * (done + (1 - done) * share * fraction), stand_in.estimate(cost))

        task = replace(self._task, points=stand_in.points, report=report)
        if task.limits and stand_in.source is not self._task.points:
            task = replace(task, limits=task.limits.widened_to(task.points.weights[0]))
        if self.prices is not None:
            task = replace(task, prices=self.prices * stand_in.scale**2)
        starts: list[Start] = [partial(_seeded, level, stand_in, each) for each in self._seedings]
        if self._first_labels is not None and stand_in.source is self._task.points:
            starts = [partial(_labelled, level, self._first_labels)]
        # A seeding alone would be far worse than a divided start. Centres may be better.
        is_warm = any(isinstance(each, Given) for each in self._seedings)
        if task.points.objective.trim:
            fresh = divided_start if level.by_regions else split_and_merged
            cut, labels = first_cut(task, starts[0] if is_warm else fresh)
            task = replace(task, cut=cut)
            starts = [partial(_labelled, level, labels), *starts[is_warm:]]
            is_warm = True

        if level.by_regions:
            starts = starts if self._n_init else starts[:1]
            n_fresh = max(self._n_init - len(starts), 0 if is_warm else 1)
            best, start_costs = best_start(task, starts, n_fresh)
            if cost_of(best) >= stand_in.resolution:
                best = improve_by_regions(task, best, self._route.effort, budget)
            ranked = [task.points.labels(best)]
        else:
            population = Population(task, budget, starts, self._n_init)
            if (start_costs := population.start_costs)[0] >= stand_in.resolution:
                population.evolve(self._route.effort)
            best, ranked = population.members[0], population.best_labels(_N_WARM_STARTS)
        if cost_of(best) < stand_in.resolution:
            return []
        self._budget.spent += budget.spent
        self.start_costs = self.start_costs or start_costs
        if task.limits:
            self.prices = best.notes["price"][: task.k] / stand_in.scale**2
            return ranked[:1]
        return ranked


def _seeded(level: Level, stand_in: StandIn, seeding: Seeding, task: Task) -> Partition:
    centers = seeding(stand_in.source, task.k, task.rng, task.workers)
    prices = None if task.prices is None else task.prices / stand_in.scale**2
    return _labelled(level, labels_by(centers, stand_in.source, task.workers, prices), task)


def _labelled(level: Level, labels: Array, task: Task) -> Partition:
    if level.by_regions and not task.limits:
        return searchable(task, labels, task.k)
    return member_from(task, labels)
