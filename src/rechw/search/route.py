"""What a search will do, chosen from the shape of the data and the effort alone."""

from dataclasses import dataclass, replace
from typing import Literal

from rechw.points.base import Points, pass_work
from rechw.points.dense import DensePoints, dense_distance_work
from rechw.points.gram import GramPoints
from rechw.points.sparse import sparse_distance_work
from rechw.search import rules as search_rules
from rechw.summaries.cells import suits_cells


@dataclass(frozen=True)
class Effort:
    """How much a search may spend. Work is in units of about a nanosecond of one core."""

    runs: float  # The budget, in runs of k-means++ and Lloyd's algorithm,
    least_work: float  # and at least this, as nobody waits for it.
    least_trials: float  # However costly the starts, trials get this many times their work.
    least_gain: float  # A level ends once its later work has gained less than this share.
    cells_per_cluster: int  # In the coarsest micro-clusters.
    rows_per_cluster: int  # In a sample.
    region_rounds: int
    final_tol: float  # Ends the last descent on large data early.


EFFORTS = {
    "fast": Effort(
        runs=0.07,
        least_work=0,
        least_trials=0.2,
        least_gain=1e-3,
        cells_per_cluster=12,
        rows_per_cluster=96,
        region_rounds=0,
        final_tol=1e-3,
    ),
    "normal": Effort(
        runs=0.5,
        least_work=4e7,
        least_trials=1,
        least_gain=1e-4,
        cells_per_cluster=50,
        rows_per_cluster=128,
        region_rounds=4,
        final_tol=0,
    ),
    "high": Effort(
        runs=25,
        least_work=6e8,
        least_trials=1,
        least_gain=1e-6,
        cells_per_cluster=60,
        rows_per_cluster=1024,
        region_rounds=40,
        final_tol=0,
    ),
}

# A region has this many clusters, so a solution with fewer than twice as many is not divided.
REGION_CLUSTERS = 16
# A population needs many passes over its level, so none may take more work than this.
_MAX_PASS_WORK = 2e7
# Up to this much work for a pass over the rows, even `fast` converges.
_SMALL_PASS_WORK = 1e6
# The budget must allow this many passes over the finest micro-clusters, or over a sample.
_CELL_PASSES, _SAMPLE_PASSES = 250, 60
# A summary has told all that it can after this many passes for each of the effort's runs.
_MOST_PASSES = 1000
# The fine micro-clusters are at most this many times the coarse ones.
_GROWTH = 8
# Fewer micro-clusters or sampled rows than these would save no time.
_LEAST_CELLS, _LEAST_SAMPLE = 256, 8192
# A Gram matrix of this many rows takes 100 MB.
_MAX_GRAM_ROWS = 5000
# This many main axes hold most of what parts up to two thirds as many clusters.
_N_AXES = 48
# Under size limits, a pass stands for this many times the work.
_LIMITED_PASS = 32


@dataclass(frozen=True)
class Level:
    """One stand-in for the rows, and how it is searched.

    Attributes:
        rows: Micro-clusters, a weighted sample, or the rows themselves.
        n_rows: At most.
        n_columns: If fewer than the data's, the main axes, or the most shared sparse columns.
        uses_gram: Whether distances come from the rows' products with each other.
        by_regions: Whether one solution is improved part by part, in place of a population.
    """

    rows: Literal["cells", "sample", "all"]
    n_rows: int
    n_columns: int
    uses_gram: bool = False
    by_regions: bool = False

    def __str__(self) -> str:
        noun = {"cells": "micro-clusters", "sample": "sampled rows", "all": "rows"}[self.rows]
        return (
            f"{'regions' if self.by_regions else 'a population'} on {self.n_rows:,} {noun} "
            f"of {self.n_columns:,} columns{' by their Gram matrix' * self.uses_gram}"
        )


@dataclass(frozen=True)
class Route:
    """The levels to search in turn, and what may be spent on them."""

    effort: Effort
    work: float
    levels: tuple[Level, ...]
    final_tol: float
    rules: frozenset[str]
    is_limited: bool = False

    def has_level(self, rows: str) -> bool:
        return any(level.rows == rows for level in self.levels)

    def __str__(self) -> str:
        ending = (
            f"until a sweep gains under {self.final_tol:.1%}" if self.final_tol else "to the end"
        )
        rule = "prices, moves and swaps" if self.is_limited else "Hartigan's rule"
        return ", then ".join([*map(str, self.levels), f"{rule} on all rows {ending}"])


def choose_route(
    points: Points,
    k: int,
    effort_name: str,
    work: float | None = None,
    stretch: float = 1.0,
    is_limited: bool = False,
) -> Route:
    """The route for k clusters.

    Args:
        work: In place of the effort's own budget, for a search until a deadline.
        stretch: The points stand for this many times their rows, and deserve as much more work.
        is_limited: Whether sizes are. Micro-clusters would then be too uneven to share out.
    """
    effort, rules = EFFORTS[effort_name], search_rules.RULES
    budget = work
    if budget is None:
        budget = max(stretch * effort.runs * _plain_run_work(points, k), effort.least_work)
    levels = [
        _quickest(points, k, level, budget, rules, is_limited)
        for level in _summaries(points, k, effort, budget, is_limited)
    ]
    if work is None and levels[-1].rows != "all":
        useful = effort.runs * _MOST_PASSES * _pass_work(points, levels[-1].n_rows, k)
        budget = min(budget, max(useful, effort.least_work))
    if "projection" in rules and _suits_projection(points, k, levels[0]):
        levels.insert(0, replace(levels[0], n_columns=_N_AXES))
    if k == 1 and not points.objective.trim:
        levels = []
    final_tol = effort.final_tol if work is None and points.pass_work(k) > _SMALL_PASS_WORK else 0.0
    return Route(effort, budget, tuple(levels), final_tol, rules, is_limited)


def _plain_run_work(points: Points, k: int) -> float:
    """About what k-means++ and Lloyd's algorithm take on one core in scikit-learn."""
    stored = points.rows.size / points.n_rows
    width = min(points.n_columns, 14 * stored)  # A stored value takes as long as 14 dense ones.
    return points.n_rows * (k * (50 + 1.2 * width) + 42 * stored) + 1.5e5 * k


def _distance_work(points: Points) -> float:
    """In float32, as levels are searched."""
    if isinstance(points, DensePoints):
        return dense_distance_work(points.n_columns, 4)
    return sparse_distance_work(points.rows.size / points.n_rows, 4)


def _pass_work(points: Points, n_rows: int, k: int) -> float:
    return pass_work(n_rows, k, _distance_work(points))


def _summaries(
    points: Points, k: int, effort: Effort, work: float, is_limited: bool
) -> list[Level]:
    """Levels of rising size. One of at least half the rows becomes the rows themselves."""

    def rows_for(n_passes: int) -> int:
        return int(min(work / n_passes, _MAX_PASS_WORK / 2) / _pass_work(points, 1, k))

    kind: Literal["cells", "sample"]
    if suits_cells(points.rows) and not is_limited:
        kind, coarse = "cells", max(effort.cells_per_cluster * k, _LEAST_CELLS)
        fine = min(rows_for(_CELL_PASSES), _GROWTH * coarse)
        sizes = [coarse, fine] if fine > 2 * coarse else [max(coarse, fine)]
        if 2 * fine < points.n_rows <= rows_for(_CELL_PASSES):
            sizes.append(points.n_rows)  # Micro-clusters of overlapping groups can mislead.
    else:
        # A divided start compares a row with about 4 sqrt(K) centres, twenty times over.
        affordable = work / (80 * k**1.5 * _distance_work(points))
        least = int(k * min(max(affordable, 16), effort.rows_per_cluster))
        enough = max(4 * k * effort.rows_per_cluster, _LEAST_SAMPLE)
        if is_limited:
            # A mean of many columns needs more rows, or the last descent has far to go.
            share = min(max(points.n_columns / 128, 0.5), 2)
            work, least = work / _LIMITED_PASS, max(16 * k, int(share * least))
        kind, sizes = "sample", [max(least, min(rows_for(_SAMPLE_PASSES), enough))]
    levels = [Level(kind, size, points.n_columns) for size in sizes if 2 * size < points.n_rows]
    if len(levels) < len(sizes):
        levels.append(Level("all", points.n_rows, points.n_columns))
    return levels


def _quickest(
    points: Points, k: int, level: Level, work: float, rules: frozenset[str], is_limited: bool
) -> Level:
    """The level with the columns, the engine and the scope that suit it."""
    n_rows, n_columns = level.n_rows, level.n_columns
    if not isinstance(points, DensePoints):
        # Each trial copies a table of 2K sums, which should not far outweigh the stored values.
        stored = points.rows.size * n_rows / points.n_rows
        level = replace(level, n_columns=min(n_columns, max(_N_AXES, int(1.5 * stored / k))))
    elif (
        "gram" in rules
        and not is_limited
        and not points.is_narrow
        and n_rows <= min(_MAX_GRAM_ROWS, k * n_columns)  # A move then takes less than a scan.
        and GramPoints.building_work(n_rows, n_columns) < work / 2
    ):
        return replace(level, uses_gram=True)
    is_large = _pass_work(points, n_rows, k) * (_LIMITED_PASS if is_limited else 1) > _MAX_PASS_WORK
    return replace(level, by_regions=is_large and k > 2 * REGION_CLUSTERS)


def _suits_projection(points: Points, k: int, first: Level) -> bool:
    """Whether the main axes would be far fewer than the columns, and enough for k clusters."""
    is_wide = isinstance(points, DensePoints) and first.n_columns >= 3 * _N_AXES
    return is_wide and not first.uses_gram and 3 * k <= 2 * _N_AXES and first.n_rows >= 20 * _N_AXES
