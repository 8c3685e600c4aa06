"""Hartigan's method over all blocks, a survey at a time."""

import warnings
from collections.abc import Iterator
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from rechw.api.function import kmeans
from rechw.blas import single_threaded_blas
from rechw.distributed.blocks import Blocks
from rechw.distributed.budgets import Border
from rechw.distributed.survey import Candidate, Survey, survey_blocks
from rechw.errors import FewDistinctRowsWarning
from rechw.points.sums import offset_sums
from rechw.result import Array, Result

# Rounding the centres can undo a gain, and so keep a tie going back and forth.
MOST_STALLS = 3


class Pass(NamedTuple):
    """Centres with their exact SSE and masses, and the SSE that one more pass is sure to save."""

    centers: Array
    sse: float
    masses: Array
    gain: float
    converged: bool


def cluster_rows(rows: Array, weights: Array, k: int, **options: Any) -> Result:
    """`kmeans` on rows that stand for the data. Whether the data has too few is judged later."""
    padding = max(0, k - len(rows))
    rows, weights = np.pad(rows, ((0, padding), (0, 0)), "edge"), np.pad(weights, (0, padding))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FewDistinctRowsWarning)
        return kmeans(rows, k, sample_weight=weights, **options)


def passes(
    blocks: Blocks, starts: list[Candidate], border: Border, n_jobs: int | None
) -> Iterator[Pass]:
    """Improve the best of `starts`, one pass an item, until no pass can lower the SSE."""
    surveys = survey_blocks(blocks, starts, border.at(1))
    candidate, survey = min(zip(starts, surveys, strict=True), key=lambda pair: pair[1].sse)
    lowest, n_stalls = np.inf, 0
    for next_pass in count(2):
        n_stalls += survey.sse >= lowest
        lowest = min(lowest, survey.sse)
        improved, gain, converged = _improve(candidate, survey, n_jobs)
        yield Pass(candidate.centers, survey.sse, survey.whole_masses, gain, converged)
        if converged or n_stalls == MOST_STALLS:
            return
        candidate, (survey,) = improved, survey_blocks(blocks, [improved], border.at(next_pass))


def _improve(
    candidate: Candidate, survey: Survey, n_jobs: int | None
) -> tuple[Candidate, float, bool]:
    """Sweep the lumps and border rows: the next candidate, its gain, and whether none moved."""
    centers, k, border = candidate.centers, len(candidate.centers), survey.border
    if survey.sse == 0:
        return candidate, 0.0, True
    held = np.flatnonzero(survey.masses)
    lumps = centers[held] + survey.offsets[held] / survey.masses[held, None]
    rows = np.concatenate([lumps, border.rows])
    weights = np.concatenate([survey.masses[held], border.weights])
    labels = np.concatenate([held, border.labels])

    start = centers.astype(np.float64)
    swept = cluster_rows(
        rows,
        weights,
        k,
        method="hartigan-wong",
        quick_transfer=False,
        init=start,
        n_jobs=n_jobs,
        random_state=0,
    )
    new_labels = swept.labels[: len(rows)]
    means, masses = _means(rows, weights, new_labels, swept.centers)
    means = means.astype(centers.dtype)

    rounding = 2 * np.spacing(np.abs(centers)) + 1e-12 * np.sqrt(survey.sse / masses.sum())
    converged = (
        # Moves that leave the rounded centres as they were gain no more than rounding.
        (np.array_equal(new_labels, labels) or np.array_equal(means, centers))
        and masses.all()
        and (np.abs(_means(rows, weights, labels, start)[0] - centers) <= rounding).all()
        # The border rows were the most eager to move only if the survey knew the true weights.
        and np.allclose(masses, candidate.masses, rtol=1e-9, atol=0.0)
    )
    with single_threaded_blas():
        gain = weights @ np.square(rows - start[labels]).sum(axis=1) - swept.inertia
    return Candidate(means, masses), float(gain), bool(converged)


def _means(rows: Array, weights: Array, labels: Array, near: Array) -> tuple[Array, Array]:
    """Each cluster's mean and weight. An empty one stays at `near`."""
    offsets, masses = offset_sums(rows, weights, labels, near)
    return near + offsets / np.where(masses > 0, masses, 1.0)[:, None], masses
