"""Searching the levels from coarse to fine, each starting from the best of the one before."""

from dataclasses import replace
from functools import partial

import numpy as np

from rechw.kernels.partition import Partition
from rechw.result import Array
from rechw.search.allowance import Allowance
from rechw.search.dividing import divided_start
from rechw.search.levels import Level
from rechw.search.members import fresh_member, member_from, polish, sse_of
from rechw.search.plans import Plan
from rechw.search.population import Birth
from rechw.search.rebalancing import halve_worst, rebalanced
from rechw.search.regions import improve_by_regions, needs_dividing
from rechw.search.task import Task
from rechw.search.tournament import Tournament
from rechw.seeding import Given, Seeding
from rechw.seeding.axis_cuts import axis_cuts, suits_axis_cuts

_N_HEIRS = 6


class Ladder:
    def __init__(
        self, task: Task, plan: Plan, allowance: Allowance, init: Seeding | None, n_init: int
    ) -> None:
        self._task, self._plan, self._allowance = task, plan, allowance
        self._init, self._n_init = init, n_init
        self.start_sses: list[float] = []  # Of the separate starts on the first level.

    def climb(self, levels: list[Level]) -> Array:
        """The best labels for the last level."""
        k, allowance = self._task.k, self._allowance
        heirs: list[Seeding] = []
        for level in levels:
            is_last = level is levels[-1]
            share = 1.0 if is_last else 0.6
            if heirs and not allowance.is_timed:
                # What was settled quickly on the coarse level needs no more on the fine one.
                share = min(1.0, allowance.spent / max(1.0, allowance.work - allowance.spent))
            while not (ranked := self._search(level, heirs, share, 2 if is_last else _N_HEIRS)):
                level.restore()
            if not is_last:
                heirs = [Given(level.centers(labels, k)) for labels in ranked[:_N_HEIRS]]
                heirs += heirs[: len(heirs) % 2]  # A second thread is better spent on the best.
        return ranked[0]

    def _search(
        self, level: Level, heirs: list[Seeding], share: float, n_finalists: int
    ) -> list[Array]:
        """The labels of the best distinct solutions, best first.

        There are none, and nothing is charged, if the level's quick copy cannot resolve them.
        """
        allowance, done = self._allowance.share(share), min(1.0, self._allowance.used)

        def report(fraction: float, sse: float) -> None:
            self._task.report(0.9 * (done + (1 - done) * share * fraction), level.estimate(sse))

        task = replace(self._task, points=level.points, report=report)
        if needs_dividing(level.points, task.k):
            return self._by_regions(task, level, heirs[0] if heirs else self._init, allowance)
        return self._by_tournament(task, level, heirs, allowance, n_finalists)

    def _by_regions(
        self, task: Task, level: Level, init: Seeding | None, allowance: Allowance
    ) -> list[Array]:
        if isinstance(init, Given):
            part = level.points.partition(self._labels(level, init, task.rng), task.k)
        else:
            part = divided_start(task)
        part = rebalanced(task, part, halve_worst, allowance.deadline)
        if not level.resolves(sse_of(part)):
            return []
        return [improve_by_regions(task, part, self._plan.region_rounds, allowance)]

    def _by_tournament(
        self, task: Task, level: Level, heirs: list[Seeding], allowance: Allowance, n_finalists: int
    ) -> list[Array]:
        seedings = heirs or ([self._init] if self._init else [])
        if not heirs and suits_axis_cuts(self._task.points):
            seedings.append(axis_cuts)
        newcomer: Birth[Partition] = partial(fresh_member, level.points, task.k)
        tournament = Tournament(task, allowance, newcomer, self._plan.patience, n_finalists)
        founders: list[Birth[Partition]] = [partial(self._seeded, level, s) for s in seedings]
        tournament.play(founders, 0 if heirs else self._n_init)
        best = tournament.members[0]
        if not level.resolves(sse_of(best)):
            return []
        self._allowance.spent += allowance.spent
        self.start_sses = self.start_sses or tournament.start_sses
        if level.source is self._task.points and level.mirrors_source:
            polish(best)  # Each move left to the exact finish would cost it one more slow pass.
        return [member.labels for member in tournament.distinct_members(1e-4)]

    def _labels(self, level: Level, seeding: Seeding, rng: np.random.Generator) -> Array:
        workers = self._task.workers
        return level.labels(seeding(level.source, self._task.k, rng, workers), workers)

    def _seeded(self, level: Level, seeding: Seeding, rng: np.random.Generator) -> Partition:
        return member_from(level.points, self._labels(level, seeding, rng), self._task.k)
