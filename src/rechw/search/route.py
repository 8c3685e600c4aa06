"""What a search will do, chosen from the shape of the data and the effort alone."""

from dataclasses import dataclass, replace
from typing import Literal

from rechw._tune import T
from rechw.points.base import Points, pass_work
from rechw.points.dense import DensePoints, dense_distance_work
from rechw.points.gram import GramPoints
from rechw.points.sparse import sparse_distance_work
from rechw.search.rules import RULES
from rechw.summaries.cells import suits_cells


@dataclass(frozen=True)
class Effort:
    """How much a search may spend. Work is in units of about a nanosecond of one core."""

    runs: float  # The budget, in runs of k-means++ and Lloyd's algorithm,
    least_work: float  # and at least this, as nobody waits for it.
    least_gain: float  # A level ends once its later work has gained less than this share.
    cells_per_cluster: int  # In the coarsest micro-clusters.
    rows_per_cluster: int  # In a sample.
    region_rounds: int
    final_tol: float  # Ends the last descent on large data early.


EFFORTS = {
    "fast": Effort(0.06, 0, 1e-3, 12, 128, 0, 1e-3),
    "normal": Effort(1.0, 3e7, 1e-4, 40, 256, 4, 0),
    "high": Effort(30, 6e8, 1e-6, 60, 1024, 40, 0),
}

# A population needs many passes over its level, so none may take more work than this.
MAX_PASS_WORK = 2e7
# A region has this many clusters, so a solution with fewer than twice as many is not divided.
REGION_CLUSTERS = 16
# Up to this much work for a pass over the rows, even `fast` converges.
_SMALL_PASS_WORK = 1e6
# A level has this many times the micro-clusters of the one before, at most.
_GROWTH = 8
# Fewer micro-clusters or sampled rows than these would save no time.
_LEAST_CELLS, _LEAST_SAMPLE = 256, 8192
# A Gram matrix of this many rows takes 100 MB.
_MAX_GRAM_ROWS = 5000
# This many main axes hold most of what parts up to two thirds as many clusters.
_N_AXES = 48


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

    def __str__(self) -> str:
        ending = (
            f"until a sweep gains under {self.final_tol:.1%}" if self.final_tol else "to the end"
        )
        return ", then ".join([*map(str, self.levels), f"Hartigan's rule on all rows {ending}"])


def choose_route(
    points: Points, k: int, effort_name: str, work: float | None = None, stretch: float = 1.0
) -> Route:
    """The route for k clusters. `work` replaces the effort's own budget."""
    effort, rules = EFFORTS[effort_name], RULES - set(T("without", ()))
    effort = replace(effort, **{f: T(f, getattr(effort, f)) for f in vars(effort)})
    if work is None:
        work = max(stretch * effort.runs * _plain_run_work(points, k), effort.least_work)
    levels = [
        _quickest(points, k, level, work, rules) for level in _summaries(points, k, effort, work)
    ]
    first = levels[0]
    is_wide = (
        isinstance(points, DensePoints) and not first.uses_gram and first.n_columns >= 3 * _N_AXES
    )
    if "projection" in rules and is_wide and 3 * k <= 2 * _N_AXES and first.n_rows >= 20 * _N_AXES:
        levels.insert(0, replace(first, n_columns=_N_AXES))
    final_tol = effort.final_tol if points.pass_work(k) > _SMALL_PASS_WORK else 0.0
    return Route(
        effort, work, tuple(levels) if k > 1 or points.objective.trim else (), final_tol, rules
    )


def _plain_run_work(points: Points, k: int) -> float:
    """About what k-means++ and Lloyd's algorithm take on one core."""
    width = min(points.n_columns, T("sw", 20) * points.rows.size / points.n_rows)
    work = points.n_rows * (k * (50 + 1.2 * width) + 42 * width) + 1.5e5 * k
    return work * (points.n_rows / k / 200) ** T("npow", 0) if points.n_rows > 200 * k else work


def _distance_work(points: Points) -> float:
    """In float32, as levels are searched."""
    if isinstance(points, DensePoints):
        return dense_distance_work(points.n_columns, 4)
    return sparse_distance_work(points.rows.size / points.n_rows, 4)


def _summaries(points: Points, k: int, effort: Effort, work: float) -> list[Level]:
    """Levels of rising size. One of at least half the rows becomes the rows themselves."""

    def rows_for(n_passes: int) -> int:
        return int(
            min(work / n_passes, MAX_PASS_WORK / 2) / pass_work(1, k, _distance_work(points))
        )

    kind: Literal["cells", "sample"]
    if suits_cells(points.rows):
        kind, coarse = "cells", max(effort.cells_per_cluster * k, _LEAST_CELLS)
        fine = min(rows_for(T("fp", 150)), T("fx", _GROWTH) * coarse)
        sizes = [coarse, fine] if fine > 2 * coarse else [max(coarse, fine)]
    else:
        # A divided start compares a row with about 4 sqrt(K) centres, ten times over.
        affordable = work / (T("aff", 80) * k**1.5 * _distance_work(points))
        least = int(k * min(max(affordable, 16), effort.rows_per_cluster))
        enough = max(4 * k * effort.rows_per_cluster, _LEAST_SAMPLE)
        kind, sizes = "sample", [max(least, min(rows_for(T("sp", 60)), enough))]
    levels = [Level(kind, size, points.n_columns) for size in sizes if 2 * size < points.n_rows]
    if len(levels) < len(sizes):
        levels.append(Level("all", points.n_rows, points.n_columns))
    return levels


def _quickest(points: Points, k: int, level: Level, work: float, rules: frozenset[str]) -> Level:
    """The level with the columns, the engine and the scope that suit it."""
    n_rows, n_columns = level.n_rows, level.n_columns
    if not isinstance(points, DensePoints):
        # Each trial copies a table of 2K sums, which should not outweigh the stored values.
        stored = points.rows.size * n_rows / points.n_rows
        level = replace(level, n_columns=min(n_columns, max(_N_AXES, int(T("sc", 2) * stored / k))))
    elif (
        "gram" in rules
        and n_rows <= min(_MAX_GRAM_ROWS, T("gk", 1) * k * n_columns)
        and n_columns > T("gd", 32)
        and GramPoints.building_work(n_rows, n_columns) < work / 2
    ):
        return replace(level, uses_gram=True)
    is_large = pass_work(n_rows, k, _distance_work(points)) > MAX_PASS_WORK
    return replace(level, by_regions=is_large and k > 2 * REGION_CLUSTERS)
