"""A distributed fit: summarise the blocks, search the summary, finish on all rows."""

import sys
import time
import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from rechw.api.finishing import by_falling_size
from rechw.api.options import checked_options
from rechw.distributed.assigning import lazy_labels
from rechw.distributed.blocks import Blocks
from rechw.distributed.budgets import Border, Limits, summary_size
from rechw.distributed.finishing import cluster_rows, passes
from rechw.distributed.summaries import summarize_blocks
from rechw.distributed.survey import Candidate
from rechw.errors import FewDistinctRowsWarning
from rechw.limits import require_memory
from rechw.points.nearest import nearest_labels
from rechw.result import Array, Result, Step
from rechw.validation import as_cluster_count, as_generator, as_matrix
from rechw.workers import Workers, thread_count

Progress = Callable[[float, float], None]

# A search's budget grows with its rows, so one round would spend less on the summary than the data
# deserves. Rounds cost little beside a pass.
ROUNDS = {"fast": 2, "normal": 4, "high": 2}


def fit_blocks(
    X: Any,
    k: int,
    sample_weight: Any,
    n_jobs: int | None,
    random_state: Any,
    progress: Progress | None,
    options: dict[str, Any],
) -> Result:
    started = time.monotonic()
    report = progress or (lambda fraction, inertia: None)
    blocks = Blocks(X, sample_weight)
    # A pass may take hours, so everything that can be refused is refused before the first.
    n_rows, n_columns = blocks.array.shape
    k = as_cluster_count(k, n_rows if n_rows > 0 else sys.maxsize)  # NaN if it is unknown.
    options = checked_options("kmeans", options, k, n_columns)
    n_jobs, rng = thread_count(n_jobs), as_generator(random_state)
    deadline = np.inf if options["time_limit"] is None else started + options["time_limit"]
    given = options["init"] if isinstance(options["init"], np.ndarray) else None

    size = summary_size(k, n_columns, options["effort"])
    require_memory(48 * size * (n_columns + 4), f"A summary for {k:,} clusters")
    n_rows, rows, weights = summarize_blocks(blocks, size, int(rng.integers(2**63)))
    k = as_cluster_count(k, n_rows)
    search_started = time.monotonic()
    if options["time_limit"] is not None:
        # Keep back time for two finishing passes, each taken to last as long as the first pass.
        spare = deadline - search_started - 2 * (search_started - started)
        options["time_limit"] = max(0.9 * spare, 1e-3)
    found = _search(rows, weights, k, n_jobs, rng, report, options)
    history = [Step(search_started - started + at, sse) for at, sse in found.history]

    # What is better on the summary may be worse on the data, so given centres stay in the race.
    starts = [
        _weighed(centers.astype(blocks.array.dtype), rows, weights)
        for centers in (found.centers, given)
        if centers is not None
    ]
    border = Border.of(size, n_rows, n_columns)
    limits = Limits.of(options, border.most / n_rows, deadline)
    pass_started = time.monotonic()
    for n_passes, latest in enumerate(passes(blocks, starts, border, n_jobs), start=1):
        now = time.monotonic()
        history.append(Step(now - started, latest.sse))
        report(1 - 0.5 ** (n_passes + 1), latest.sse)
        is_over = limits.are_reached(n_passes, latest.gain, latest.sse, now - pass_started)
        if is_over and latest.masses.all():
            break
        pass_started = now
    report(1.0, latest.sse)

    if not latest.masses.all():
        warnings.warn(FewDistinctRowsWarning.about(int((latest.masses > 0).sum()), k), stacklevel=3)
    order = by_falling_size(latest.centers, latest.masses)
    centers = latest.centers[order] if given is None else latest.centers
    return replace(
        found,
        centers=centers,
        labels=lazy_labels(blocks.array, centers),
        inertia=latest.sse,
        n_iter=n_passes,
        converged=latest.converged,
        history=tuple(history),
        runs=(),
    )


def _search(
    rows: Array,
    weights: Array,
    k: int,
    n_jobs: int,
    rng: np.random.Generator,
    report: Progress,
    options: dict[str, Any],
) -> Result:
    """Search the summary in rounds, each from the last one's centres."""
    n_rounds = ROUNDS[options["effort"]] if options["time_limit"] is None else 1

    def search(number: int, init: Any) -> Result:
        def progress(fraction: float, inertia: float) -> None:
            report(0.25 + 0.25 * (number + fraction) / n_rounds, inertia)

        settings = {**options, "init": init, "n_jobs": n_jobs, "random_state": rng}
        return cluster_rows(rows, weights, k, progress=progress, **settings)

    found = search(0, options["init"])
    for number in range(1, n_rounds):
        # Only the first round's starts were independent of each other.
        found = replace(found, centers=search(number, found.centers).centers)
    return found


def _weighed(centers: Array, rows: Array, weights: Array) -> Candidate:
    labels = nearest_labels(as_matrix(rows), centers, Workers(1))
    return Candidate(centers, np.bincount(labels, weights, len(centers)))
