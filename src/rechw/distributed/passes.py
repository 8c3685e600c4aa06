"""Hartigan's method over all blocks: survey them, move the border rows, and repeat."""

from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

import numpy as np

from rechw.api.finishing import label_rows, one_center_for_each
from rechw.assign import Assigner
from rechw.distributed.blocks import Blocks
from rechw.distributed.budgets import Border
from rechw.distributed.survey import Candidate, Survey, survey_blocks
from rechw.lengths import row_squares
from rechw.local import LocalSearch
from rechw.objective import Objective
from rechw.points.reduction import Reduction
from rechw.points.sums import cluster_means
from rechw.result import Array
from rechw.workers import Workers

# Rounding the centres can undo a gain, and so keep a tie going back and forth.
MOST_STALLS = 3


class Pass(NamedTuple):
    """Centres with their exact SSE and masses, and the SSE that one more pass is sure to save."""

    centers: Array
    sse: float
    masses: Array
    gain: float
    converged: bool


def weighed(objective: Objective, centers: Array, rows: Array, weights: Array) -> Candidate:
    """A `Candidate` for these centres, with its estimates taken from a summary of the data."""
    labels = Assigner(centers).labels(rows, Workers(1))
    means, masses = cluster_means(rows, weights, labels, centers)
    return Candidate.of(objective, means, masses, centers.dtype)._replace(centers=centers)


def passes(
    blocks: Blocks, starts: list[Candidate], border: Border, workers: Workers
) -> Iterator[Pass]:
    """Improve the best of `starts`, yielding after each pass, until no pass can lower the SSE."""
    surveys = survey_blocks(blocks, starts, border.at(1))
    candidate, survey = min(zip(starts, surveys, strict=True), key=lambda pair: pair[1].sse)
    lowest, n_stalls = np.inf, 0
    for next_pass in count(2):
        n_stalls += survey.sse >= lowest
        lowest = min(lowest, survey.sse)
        improved, gain, converged = _improve(blocks.objective, candidate, survey, workers)
        yield Pass(candidate.centers, survey.sse, survey.whole_masses, gain, converged)
        if converged or n_stalls == MOST_STALLS:
            return
        candidate, (survey,) = improved, survey_blocks(blocks, [improved], border.at(next_pass))


def _improve(
    objective: Objective, candidate: Candidate, survey: Survey, workers: Workers
) -> tuple[Candidate, float, bool]:
    """Apply Hartigan's rule to the border rows and to the means of each cluster's other rows.

    Returns the next candidate, the SSE that it saves, and whether the fit has converged.
    """
    centers, k, border = candidate.centers, len(candidate.centers), survey.border
    if survey.sse == 0:
        return candidate, 0.0, True
    held = np.flatnonzero(survey.masses)
    inner_means = centers[held] + survey.offsets[held] / survey.masses[held, None]
    rows = np.concatenate([inner_means, border.rows])
    weights = np.concatenate([survey.masses[held], border.weights])
    labels = np.concatenate([held, border.labels])

    if not survey.whole_masses.all():
        return _refilled(objective, centers, rows, weights, workers), survey.sse, False

    reduction = Reduction(rows, weights, objective, merge_duplicates=False)
    points = reduction.frame.points
    swept = LocalSearch().improve(points, points.partition(labels, k, workers=workers), workers)
    improved = Candidate.of(
        objective, *cluster_means(rows, weights, swept.labels, centers), centers.dtype
    )
    unmoved = objective.centers(cluster_means(rows, weights, labels, centers)[0])

    rounding = 2 * np.spacing(np.abs(centers)) + 1e-12 * np.sqrt(survey.sse / weights.sum())
    converged = (
        # Moves that leave the rounded centres as they were gain no more than rounding.
        (np.array_equal(swept.labels, labels) or np.array_equal(improved.centers, centers))
        and (np.abs(unmoved - centers) <= rounding).all()
        # The survey chose the right border rows only if it was given the true masses.
        and np.allclose(improved.masses, candidate.masses, rtol=1e-9, atol=0.0)
    )
    after = reduction.outward(reduction.frame.outward(swept.centers))[swept.labels]
    gain = (weights * (row_squares(rows - centers[labels]) - row_squares(rows - after))).sum()
    return improved, float(gain), bool(converged)


def _refilled(
    objective: Objective, centers: Array, rows: Array, weights: Array, workers: Workers
) -> Candidate:
    """The centres, with those of empty clusters moved onto costly rows while there are any."""
    reduction = Reduction(rows, weights, objective, len(centers), merge_duplicates=False)
    if reduction.frame.rows.shape[0] <= len(centers):
        found = one_center_for_each(reduction.frame, len(centers))
    else:
        found = label_rows(reduction.frame, reduction.inward(centers), workers)
    moved = objective.centers(reduction.outward(found.centers)).astype(centers.dtype)
    return weighed(objective, moved, rows, weights)
