"""A finishing pass: the exact SSE of some centres, and the rows on their clusters' borders.

The other rows are folded into one sum a cluster. Any clustering of the border rows and these K
lumps is a clustering of all the data, whose SSE differs only by a constant. So one pass pays for
as many of Hartigan's sweeps as the border rows need.
"""

from functools import partial
from typing import NamedTuple, Self

import numpy as np

from rechw.assign import Assigner
from rechw.distributed.blocks import Blocks, Place
from rechw.distributed.budgets import quota
from rechw.lengths import row_squares
from rechw.objective import Objective
from rechw.points.sums import offset_sums
from rechw.result import Array
from rechw.workers import Workers, row_blocks

# A row's urge is what its cluster saves by losing it, over the least that another pays to take
# it. Hartigan's rule moves it above 1. Below this much, it is not worth sending.
LEAST_URGE = 0.5
SLAB_CELLS = 2**16


class Candidate(NamedTuple):
    """(K, D) centres, with the (K,) masses and lengths of means that their clusters should have."""

    centers: Array
    masses: Array
    lengths: Array

    @classmethod
    def of(cls, objective: Objective, means: Array, masses: Array, dtype: np.dtype) -> Self:
        return cls(objective.centers(means).astype(dtype), masses, np.sqrt(row_squares(means)))


class BorderRows(NamedTuple):
    rows: Array
    weights: Array
    labels: Array
    urges: Array

    def take(self, index: Array) -> "BorderRows":
        return BorderRows(*(field[index] for field in self))


class Survey(NamedTuple):
    """Each row is with its nearest centre. Offsets from it are summed, which keeps precision.

    Attributes:
        sse: Over all rows.
        offsets: (K, D) weighted sums of offsets, without the border rows.
        masses: (K,) sums of weights, without the border rows.
        border: The rows with the greatest urge to move.
    """

    sse: float
    offsets: Array
    masses: Array
    border: BorderRows

    @property
    def whole_masses(self) -> Array:
        return self.masses + np.bincount(self.border.labels, self.border.weights, len(self.masses))


def survey_blocks(blocks: Blocks, candidates: list[Candidate], size: int) -> list[Survey]:
    """Survey each candidate, all in one pass, keeping at most `size` border rows for each."""
    gaps = [_gaps(candidate.centers) for candidate in candidates]
    visit = partial(_visit, blocks.objective, candidates, gaps, size)
    merge = partial(_merge, candidates, size)
    return blocks.reduce(visit, merge).value


def _visit(
    objective: Objective,
    candidates: list[Candidate],
    gaps: list[Array],
    size: int,
    X: Array,
    weights: Array,
    place: Place,
) -> list[Survey]:
    surveys = []
    for candidate, gap in zip(candidates, gaps, strict=True):
        assigner = Assigner(candidate.centers)
        labels, squares = assigner.nearest(X, Workers(1))
        urges = _urges(objective, assigner, X, weights, labels, squares, candidate, gap)
        chosen = _greatest(urges, quota(size, place))
        folded = weights.copy()
        folded[chosen] = 0.0
        surveys.append(
            Survey(
                float(np.sum(weights * squares)),
                *offset_sums(X, folded, labels, candidate.centers),
                BorderRows(X, weights, labels, urges).take(chosen),
            )
        )
    return surveys


def _merge(
    candidates: list[Candidate], size: int, parts: list[list[Survey]], place: Place
) -> list[Survey]:
    return [
        _trimmed(_joined(surveys), candidate.centers, quota(size, place))
        for candidate, *surveys in zip(candidates, *parts, strict=True)
    ]


def _joined(surveys: list[Survey]) -> Survey:
    return Survey(
        sum(survey.sse for survey in surveys),
        np.sum([survey.offsets for survey in surveys], axis=0),
        np.sum([survey.masses for survey in surveys], axis=0),
        BorderRows(*map(np.concatenate, zip(*(survey.border for survey in surveys), strict=True))),
    )


def _trimmed(survey: Survey, centers: Array, n_kept: int) -> Survey:
    chosen = _greatest(survey.border.urges, n_kept)
    rest = survey.border.take(np.delete(np.arange(len(survey.border.urges)), chosen))
    offsets, masses = offset_sums(rest.rows, rest.weights, rest.labels, centers)
    return survey._replace(
        offsets=survey.offsets + offsets,
        masses=survey.masses + masses,
        border=survey.border.take(chosen),
    )


def _greatest(urges: Array, n: int) -> Array:
    candidates = np.flatnonzero(urges > LEAST_URGE)
    if len(candidates) <= n:
        return candidates
    # Ties go to the earlier row. A partition's own order varies with the processor.
    cutoff = np.partition(urges[candidates], -n)[-n]
    above, tied = candidates[urges[candidates] > cutoff], np.flatnonzero(urges == cutoff)
    return np.concatenate([above, tied[: n - len(above)]])


def _gaps(centers: Array) -> Array:
    """(K,) the distance from each centre to the nearest other one."""
    if len(centers) == 1:
        return np.full(1, np.inf)
    pairs = Assigner(centers).top(centers, 2, Workers(1))
    return np.sqrt(np.max([row_squares(centers - centers[near]) for near in pairs.T], axis=0))


def _urges(
    objective: Objective,
    assigner: Assigner,
    X: Array,
    weights: Array,
    labels: Array,
    squares: Array,
    candidate: Candidate,
    gaps: Array,
) -> Array:
    centers, masses, lengths = candidate
    if not masses.all():  # An empty cluster takes any row for nothing: offer it the costliest.
        costs = weights * squares
        return np.where(costs > 0, 1 + np.log1p(costs), 0.0)
    urges = np.zeros(len(X))
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        # Leaving a cluster is joining it with a negative weight.
        shares = np.minimum(weights / masses[labels], 1 - np.finfo(float).eps)
        savings = np.abs(objective.joining_costs(squares, -shares, lengths[labels]))
        # By the triangle inequality, no other centre is nearer than this.
        reach = np.maximum(gaps[labels] - np.sqrt(squares), 0.0)
        least_costs = objective.joining_costs(reach**2, weights / masses.min(), lengths.min())
        doubtful = np.flatnonzero(savings > LEAST_URGE * least_costs)
        for slab in row_blocks(len(doubtful), max(SLAB_CELLS // max(centers.shape), 256)):
            rows = doubtful[slab]
            table = np.square(assigner.distances(X[rows], Workers(1)), dtype=np.float64)
            is_uniform = np.ptp(weights[rows]) == 0
            ratios = (weights[rows[0]] if is_uniform else weights[rows, None]) / masses
            costs = objective.joining_costs(table, ratios, lengths)
            costs[np.arange(len(rows)), labels[rows]] = np.inf
            urges[rows] = savings[rows] / costs.min(axis=1)
    return urges
