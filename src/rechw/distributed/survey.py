"""A survey is one pass over the blocks, which finds the SSE of some centres and the border rows.

Border rows are those nearest to changing cluster. Each cluster's other rows are added up into one
weighted mean. Any clustering of the border rows and these K means is a clustering of all the data,
whose SSE differs only by a constant. So after one pass, any number of Hartigan's sweeps can run in
memory.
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

# A row's move ratio is the cost saved by leaving its cluster, divided by the least cost of joining
# another. Hartigan's rule moves rows with a ratio above 1. Those below this are not gathered.
LEAST_MOVE_RATIO = 0.5
_TABLE_CELLS = 2**16


class Candidate(NamedTuple):
    """Centres to survey, with the estimates that Hartigan's rule needs before the pass ends.

    Attributes:
        centers: (K, D).
        masses: (K,) the expected total weight of each cluster.
        lengths: (K,) the expected length of each cluster's mean, which the cosine cost uses.
    """

    centers: Array
    masses: Array
    lengths: Array

    @classmethod
    def of(cls, objective: Objective, means: Array, masses: Array, dtype: np.dtype) -> Self:
        return cls(objective.centers(means).astype(dtype), masses, np.sqrt(row_squares(means)))


class BorderRows(NamedTuple):
    """Rows that are near to changing cluster, with their weights, labels and move ratios."""

    rows: Array
    weights: Array
    labels: Array
    move_ratios: Array

    def take(self, index: Array) -> "BorderRows":
        return BorderRows(*(field[index] for field in self))


class Survey(NamedTuple):
    """What a pass finds when each row takes its nearest centre.

    It sums the rows' offsets from their centres, as sums of the rows themselves would lose digits.

    Attributes:
        sse: Over all rows.
        offsets: (K, D) weighted sums of offsets, without the border rows.
        masses: (K,) sums of weights, without the border rows.
        border: The rows with the greatest move ratios.
    """

    sse: float
    offsets: Array
    masses: Array
    border: BorderRows

    @property
    def whole_masses(self) -> Array:
        """(K,) each cluster's weight, with its border rows."""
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
        move_ratios = _move_ratios(objective, assigner, X, weights, labels, squares, candidate, gap)
        chosen = _greatest(move_ratios, quota(size, place))
        summed_weights = weights.copy()
        summed_weights[chosen] = 0.0
        surveys.append(
            Survey(
                float(np.sum(weights * squares)),
                *offset_sums(X, summed_weights, labels, candidate.centers),
                BorderRows(X, weights, labels, move_ratios).take(chosen),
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
    """The survey with at most `n_kept` border rows. The others are added to the sums."""
    chosen = _greatest(survey.border.move_ratios, n_kept)
    rest = survey.border.take(np.delete(np.arange(len(survey.border.move_ratios)), chosen))
    offsets, masses = offset_sums(rest.rows, rest.weights, rest.labels, centers)
    return survey._replace(
        offsets=survey.offsets + offsets,
        masses=survey.masses + masses,
        border=survey.border.take(chosen),
    )


def _greatest(move_ratios: Array, n: int) -> Array:
    """The indices of the n greatest ratios above `LEAST_MOVE_RATIO`."""
    candidates = np.flatnonzero(move_ratios > LEAST_MOVE_RATIO)
    if len(candidates) <= n:
        return candidates
    # Ties go to the earlier row. A partition's own order varies with the processor.
    cutoff = np.partition(move_ratios[candidates], -n)[-n]
    above, tied = (
        candidates[move_ratios[candidates] > cutoff],
        np.flatnonzero(move_ratios == cutoff),
    )
    return np.concatenate([above, tied[: n - len(above)]])


def _gaps(centers: Array) -> Array:
    """(K,) the distance from each centre to the nearest other one."""
    if len(centers) == 1:
        return np.full(1, np.inf)
    pairs = Assigner(centers).top(centers, 2, Workers(1))
    return np.sqrt(np.max([row_squares(centers - centers[near]) for near in pairs.T], axis=0))


def _move_ratios(
    objective: Objective,
    assigner: Assigner,
    X: Array,
    weights: Array,
    labels: Array,
    squares: Array,
    candidate: Candidate,
    gaps: Array,
) -> Array:
    """(N,) each row's move ratio, or 0 where a bound shows it to be below `LEAST_MOVE_RATIO`."""
    centers, masses, lengths = candidate
    if not masses.all():  # Joining an empty cluster is free, so rank the rows by their cost.
        costs = weights * squares
        return np.where(costs > 0, 1 + np.log1p(costs), 0.0)
    move_ratios = np.zeros(len(X))
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        # Leaving a cluster is joining it with a negative weight.
        shares = np.minimum(weights / masses[labels], 1 - np.finfo(float).eps)
        savings = np.abs(objective.joining_costs(squares, -shares, lengths[labels]))
        # By the triangle inequality, no other centre is nearer than this.
        reach = np.maximum(gaps[labels] - np.sqrt(squares), 0.0)
        least_costs = objective.joining_costs(reach**2, weights / masses.min(), lengths.min())
        doubtful = np.flatnonzero(savings > LEAST_MOVE_RATIO * least_costs)
        for block in row_blocks(len(doubtful), max(_TABLE_CELLS // max(centers.shape), 256)):
            rows = doubtful[block]
            table = np.square(assigner.distances(X[rows], Workers(1)), dtype=np.float64)
            is_uniform = np.ptp(weights[rows]) == 0
            ratios = (weights[rows[0]] if is_uniform else weights[rows, None]) / masses
            costs = objective.joining_costs(table, ratios, lengths)
            costs[np.arange(len(rows)), labels[rows]] = np.inf
            move_ratios[rows] = savings[rows] / costs.min(axis=1)
    return move_ratios
