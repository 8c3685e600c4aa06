"""A distributed fit: summarise the blocks, search the summary, finish on all rows."""

import sys
import time
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from rechw._numba import search_clock
from rechw.api.numbering import by_falling_size, like
from rechw.api.options import checked_options, objective_of, require_plain
from rechw.api.predicting import Predictor
from rechw.api.summarized import search_summary
from rechw.distributed.assigning import lazy_labels
from rechw.distributed.blocks import Blocks
from rechw.distributed.budgets import GATHERED_BYTES, Border, Limits
from rechw.distributed.passes import passes, weighed
from rechw.distributed.summaries import summarize_blocks
from rechw.errors import FewDistinctRowsWarning
from rechw.limits import require_memory
from rechw.local.stopping import Stopping
from rechw.result import Result, Step
from rechw.summaries.summary import summary_size
from rechw.validation import as_cluster_count, as_generator
from rechw.workers import Workers

Progress = Callable[[float, float], None]

# The summary is searched for as long as data of this many times its size would be, at most. That
# costs little beside a pass.
_MOST_ROWS_A_SUMMARY_ROW = 4


def fit_blocks(
    X: Any,
    k: int,
    sample_weight: Any,
    n_jobs: int | None,
    random_state: Any,
    progress: Progress | None,
    options: dict[str, Any],
) -> Result:
    """As `distributed.fit`."""
    started, search_started = time.perf_counter(), search_clock()
    blocks = Blocks(X, sample_weight)
    # A pass may take hours, so everything that can be refused is refused before the first.
    n_rows, n_columns = blocks.array.shape
    k = as_cluster_count(k, n_rows if n_rows > 0 else sys.maxsize)  # NaN if it is unknown.
    options = checked_options("kmeans", options, k, n_columns)
    require_plain(options, "Dask data")
    objective = blocks.objective = objective_of(options)
    rng = as_generator(random_state)
    deadline = np.inf if options["time_limit"] is None else search_started + options["time_limit"]
    given = options["init"] if isinstance(options["init"], np.ndarray) else None
    size = summary_size(k, options["effort"], GATHERED_BYTES // (8 * n_columns))
    require_memory(48 * size * (n_columns + 4), f"A summary for {k:,} clusters")
    history: list[Step] = []

    def report(done: float, inertia: float) -> None:
        history.append(Step(time.perf_counter() - started, inertia + fixed_cost))
        if progress:
            progress(done, history[-1].inertia)

    with Workers(n_jobs) as workers:
        n_rows, (rows, weights), fixed_cost = summarize_blocks(
            blocks, size, int(rng.integers(2**63))
        )
        k = as_cluster_count(k, n_rows)
        # Keep back time for two finishing passes, each taken to last as long as the first pass.
        now = search_clock()
        stopping = Stopping(deadline=now + 0.9 * (deadline - now - 2 * (now - search_started)))
        centers, outcome = search_summary(
            rows,
            weights,
            k,
            options,
            stopping,
            min(n_rows / len(rows), _MOST_ROWS_A_SUMMARY_ROW),
            rng,
            workers,
            lambda done, inertia: report(0.25 + 0.25 * done, inertia),
        )
        if given is not None:
            centers = centers[like(given.astype(np.float64), centers, workers)]

        # What is better on the summary may be worse on the data, so given centres are tried too.
        starts = [
            weighed(objective, each.astype(blocks.array.dtype), rows, weights)
            for each in (centers, given)
            if each is not None
        ]
        border = Border.of(size, n_rows, n_columns)
        limits = Limits.of(options, border.most / n_rows, deadline)
        pass_started = search_clock()
        for n_passes, latest in enumerate(passes(blocks, starts, border, workers), start=1):
            now = search_clock()
            report(1 - 0.5 ** (n_passes + 1), objective.cost_unit * latest.sse)
            is_over = limits.are_reached(n_passes, latest.gain, latest.sse, now - pass_started)
            if is_over and latest.masses.all():
                break
            pass_started = now
    if progress:
        progress(1.0, history[-1].inertia)

    if not latest.masses.all():
        warnings.warn(FewDistinctRowsWarning.about(int((latest.masses > 0).sum()), k), stacklevel=3)
    order = by_falling_size(latest.centers, latest.masses)
    order = order if given is None else np.arange(k)
    centers = latest.centers[order]
    return Result(
        centers,
        lazy_labels(blocks.array, Predictor(centers, objective)),
        history[-1].inertia,
        n_passes,
        latest.converged,
        tuple(history),
        masses=latest.masses[order],
        n_searches=outcome.n_searches,
        n_agreeing=outcome.n_agreeing,
        route=f"a summary of {len(rows):,} rows, then {outcome.route or 'its rows'}",
    )
