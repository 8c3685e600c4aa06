"""Runs every method on every data set with every seed, here or on a Dask cluster."""

from collections.abc import Callable, Generator, Iterable, Mapping
from contextlib import closing
from functools import partial
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import rechw
from rechw.errors import InputError
from rechw.experiments.cases import named_datasets
from rechw.experiments.comparison import Comparison
from rechw.experiments.dataset import Dataset
from rechw.experiments.entrants import AnyMethod, named_methods
from rechw.experiments.journal import digest, open_journal
from rechw.experiments.runs import RECORD_FORMAT, record_run
from rechw.limits import require_memory
from rechw.validation import as_count
from rechw.workers import thread_count

# Each job's key and measurements, in the order in which they finish.
FinishedJobs = Generator[tuple[str, dict[str, Any]], None, None]


class _Job(NamedTuple):
    dataset: str
    method: str
    seed: int
    run: Callable[[Dataset], dict[str, Any]]
    key: str
    is_reusable: bool


def compare(
    datasets: Mapping[str, Any] | Iterable[str | PathLike[str]],
    methods: Any,
    seeds: int | Iterable[int] = 10,
    *,
    k: int | Iterable[int] | None = None,
    folder: str | PathLike[str] | None = None,
    code_version: str | None = None,
    client: Any = None,
    n_jobs: int | None = None,
    progress: Callable[[float], None] | None = None,
) -> Comparison:
    """Run each method on each data set with each seed, and return the records.

    Args:
        datasets: A list of files, or a mapping from names to a `Dataset`, a file or (N, D) rows.
        methods: A list, or a mapping that names them. Each is a `Method`; a text such as
            "lloyd:init=random" or "sklearn.cluster.KMeans:n_init=10"; a scikit-learn style
            estimator or its class; or a function `(X, k, seed)` that returns labels or centres.
        seeds: The seeds, or how many of 0, 1, 2 and so on.
        k: One or several numbers of clusters, each tried on every data set. Default: its own.
        folder: Where each run is stored as it finishes. A stored run is reused only for the same
            data, truth, K, options, seed, `n_jobs` and version of rechw.
        code_version: Any label for the present state of your functions and estimators. Their
            runs are stored and reused only under such a label.
        client: A Dask client whose workers do the runs.
        n_jobs: Threads for each run.
        progress: Called with the finished share of the runs.

    Raises:
        InputError: Also if a method fails, or gives more than K clusters.
    """
    thread_count(n_jobs)  # Refuses a bad value before any work.
    methods, data = named_methods(methods), named_datasets(datasets, k)
    seeds = _as_seeds(seeds, len(data) * len(methods))
    jobs = _plan(data, methods, seeds, n_jobs, code_version)
    reusable = {job.key for job in jobs if job.is_reusable}
    with open_journal(None if folder is None else Path(folder)) as journal:
        measurements = {key: stored for key in reusable if (stored := journal.get(key))}
        n_reused = sum(job.key in measurements for job in jobs)
        waiting = list({job.key: job for job in jobs if job.key not in measurements}.values())
        finished = _run_here(waiting, data) if client is None else _run_on(client, waiting, data)
        with closing(finished):
            for count, (key, measured) in enumerate(finished, 1):
                if key in reusable:
                    journal.add(key, measured)
                measurements[key] = measured
                if progress:
                    progress((n_reused + count) / (n_reused + len(waiting)))
    records = [
        {
            "dataset": job.dataset,
            "method": job.method,
            "seed": job.seed,
            "k": data[job.dataset].k,
            **measurements[job.key],
        }
        for job in jobs
    ]
    return Comparison(records, n_reused)


def _as_seeds(seeds: Any, n_runs_a_seed: int) -> list[int]:
    if isinstance(seeds, Integral) or not isinstance(seeds, Iterable):
        require_memory(2000 * as_count(seeds, "seeds") * n_runs_a_seed, "The list of runs")
        seeds = range(seeds)
    seeds = [as_count(seed, "each seed", least=0) for seed in seeds]
    if not seeds or len(set(seeds)) < len(seeds):
        raise InputError("seeds must hold at least one seed, and none twice")
    return seeds


def _plan(
    datasets: Mapping[str, Dataset],
    methods: dict[str, AnyMethod],
    seeds: list[int],
    n_jobs: int | None,
    code_version: str | None,
) -> list[_Job]:
    """Every run, seed by seed.

    In that order a faulty method fails early, and other load on the machine slows all alike.
    """
    # Two functions may have one fingerprint, so user code is also told apart by its given name.
    identities = {
        name: [method.fingerprint, [name, code_version] if method.runs_user_code else None]
        for name, method in methods.items()
    }
    setting = [n_jobs, rechw.__version__, RECORD_FORMAT]
    return [
        _Job(
            data_name,
            method_name,
            seed,
            partial(record_run, method, seed, n_jobs),
            digest([data.fingerprint, identities[method_name], seed, setting]),
            is_reusable=code_version is not None or not method.runs_user_code,
        )
        for seed in seeds
        for data_name, data in datasets.items()
        for method_name, method in methods.items()
    ]


def _run(job: _Job, data: Dataset) -> tuple[str, dict[str, Any]]:
    try:
        return job.key, job.run(data)
    except InputError as error:
        # The cause keeps the traceback of the caller's own code.
        raise InputError(f"{job.method} on {job.dataset}: {error}") from error.__cause__


def _run_here(jobs: list[_Job], datasets: Mapping[str, Dataset]) -> FinishedJobs:
    return (_run(job, datasets[job.dataset]) for job in jobs)


def _run_on(client: Any, jobs: list[_Job], datasets: Mapping[str, Dataset]) -> FinishedJobs:
    from distributed import as_completed

    needed = {job.dataset for job in jobs}
    if needed:
        client.wait_for_workers(1)
    # A copy on every worker, so that losing one loses no data.
    sent = {name: client.scatter(datasets[name], broadcast=True, hash=False) for name in needed}
    futures = [
        client.submit(partial(_run, job), sent[job.dataset], pure=False, priority=-position)
        for position, job in enumerate(jobs)
    ]
    try:
        for future in as_completed(futures):
            yield future.result()
    finally:
        client.cancel(futures)
