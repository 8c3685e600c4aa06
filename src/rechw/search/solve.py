"""The default search: a plan, a climb through stand-ins for the rows, and an exact finish."""

from dataclasses import replace
from functools import partial

import numpy as np

from rechw._numba import search_clock
from rechw._tune import T
from rechw.assign import Assigner
from rechw.local import LocalSearch
from rechw.local.solution import Solution
from rechw.local.stopping import Stopping
from rechw.search.budget import Budget
from rechw.search.dividing import divided_start
from rechw.search.levels import Level, quickened, summaries
from rechw.search.operators import cost_of, fresh_member, member_from, polish
from rechw.search.population import Population
from rechw.search.regions import improve_by_regions, needs_dividing
from rechw.search.relocation import halve_worst, rebalanced, single_out_strays
from rechw.search.route import PLANS
from rechw.search.task import Outcome, Task
from rechw.seeding import Given, Seeding
from rechw.summaries.cells import suits_cells


def best_effort(task, *, effort, init, n_init, stopping):
    points, k, plan, workers = task.points, task.k, PLANS[effort], task.workers
    if k == 1:
        return Outcome(Solution.of(points, points.partition(0, 1), 1, True, workers))
    budget = Budget(plan.work(task))
    if not stopping.tol and points.pass_work(k) > 2e6:
        stopping = replace(stopping, tol=plan.final_tol)
    sizes = plan.level_sizes(points, k, budget.work)
    levels = quickened(task, summaries(task, sizes, budget.work), budget.work)
    heirs = []
    for level in levels:
        is_last = level is levels[-1]
        share = 1.0 if is_last else T("share", 0.6)
        if heirs:
            share = min(1.0, T("fine", 1) * budget.spent / max(1.0, budget.work - budget.spent))
        while True:
            own = budget.share(share)
            sub = replace(task, points=level.points)
            if needs_dividing(level.points, k):
                part = rebalanced(sub, divided_start(sub), halve_worst, np.inf)
                if level.resolves(cost_of(part)):
                    ranked = [improve_by_regions(sub, part, plan.region_rounds, own)]
                    break
            else:
                seedings = heirs or ([init] if init else [])
                population = Population(sub, own, plan.patience, 2 if is_last else T("heirs", 6))
                def seeded(seeding, t, hot):
                    return member_from(t, level.labels(seeding(level.source, k, t.rng, workers), workers), hot)
                population.play([partial(seeded, s) for s in seedings], 0 if heirs else n_init)
                best = population.members[0]
                if level.resolves(cost_of(best)):
                    budget.spent += own.spent
                    if level.source is points and level.mirrors_source and T("polish", 1):
                        polish(best)
                    ranked = [m.labels for m in population.distinct_members(1e-4)]
                    break
            level.restore()
        if not is_last:
            heirs = [Given(level.centers(labels, k)) for labels in ranked[:T("heirs", 6)]]
            heirs += heirs[: len(heirs) % 2]
    labels = ranked[0]
    if level.source is not points:
        labels = Assigner(level.centers(labels, k)).labels(points.rows, workers)
    part = points.partition(labels, k, workers=workers)
    if T("strays", 1) and plan.seeks_strays and not suits_cells(points.rows):
        part = rebalanced(task, part, single_out_strays, stopping.deadline)
    points.relax_bounds(part)
    return Outcome(LocalSearch("hartigan-wong", stopping).improve(points, part, workers))
