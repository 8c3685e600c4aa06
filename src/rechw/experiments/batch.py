"""Every method on every data set with every seed, here or on a Dask cluster."""

from collections.abc import Callable, Generator, Iterable, Mapping
from contextlib import closing
from functools import partial
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import rechw
from rechw.errors import InputError
from rechw.experiments.comparison import Comparison
from rechw.experiments.dataset import Dataset
from rechw.experiments.journal import digest, open_journal
from rechw.experiments.runs import Method, measure
from rechw.limits import require_memory
from rechw.validation import as_count
from rechw.workers import thread_count

Finished = Generator[tuple[str, dict[str, Any]], None, None]


class _Job(NamedTuple):
    dataset: str
    method: str
    seed: int
    run: Callable[[Dataset], dict[str, Any]]
    key: str


def compare(
    datasets: Mapping[str, Dataset],
    methods: Iterable[str | Method] | Mapping[str, str | Method],
    seeds: int | Iterable[int] = 10,
    *,
    folder: str | PathLike[str] | None = None,
    client: Any = None,
    n_jobs: int | None = None,
    progress: Callable[[float], None] | None = None,
) -> Comparison:
    """Run each method on each data set with each seed.

    Args:
        datasets: The data sets, by name.
        methods: Each a `Method` or its text, such as "lloyd:init=random,n_init=10". A mapping
            gives them names.
        seeds: The seeds, or how many of 0, 1, 2 and so on.
        folder: Where each run is kept as it finishes. A kept run is reused only for the same
            data, truth, K, options, seed, `n_jobs` and version of rechw.
        client: A Dask client whose workers do the runs.
        n_jobs: Threads for each run.
        progress: Called with the finished share of the runs.
    """
    thread_count(n_jobs)
    jobs = _plan(_checked(datasets), _by_name(methods), seeds, n_jobs)
    with open_journal(None if folder is None else Path(folder)) as journal:
        measures = {job.key: kept for job in jobs if (kept := journal.get(job.key))}
        n_reused = sum(job.key in measures for job in jobs)
        waiting = list({job.key: job for job in jobs if job.key not in measures}.values())
        finished = _here(waiting, datasets) if client is None else _on(client, waiting, datasets)
        with closing(finished):
            for count, (key, measured) in enumerate(finished, 1):
                journal.add(key, measured)
                measures[key] = measured
                if progress:
                    progress((n_reused + count) / (n_reused + len(waiting)))
    records = [
        {
            "dataset": job.dataset,
            "method": job.method,
            "seed": job.seed,
            "k": datasets[job.dataset].k,
            **measures[job.key],
        }
        for job in jobs
    ]
    return Comparison(records, n_reused)


def _checked(datasets: Mapping[str, Dataset]) -> Mapping[str, Dataset]:
    values = list(datasets.values()) if isinstance(datasets, Mapping) else []
    if not values or not all(isinstance(data, Dataset) for data in values):
        raise InputError('datasets must map names to data sets, as in {"mine": Dataset(X, k=3)}')
    return datasets


def _by_name(methods: Iterable[str | Method] | Mapping[str, str | Method]) -> dict[str, Method]:
    if not isinstance(methods, Mapping):
        listed = [methods] if isinstance(methods, str | Method) else list(methods)
        methods = {str(method): method for method in listed}
        if len(methods) < len(listed):
            raise InputError("two methods have the same name")
    if not methods:
        raise InputError("there are no methods to compare")
    return {
        name: method if isinstance(method, Method) else Method.parse(str(method))
        for name, method in methods.items()
    }


def _plan(
    datasets: Mapping[str, Dataset], methods: dict[str, Method], seeds: Any, n_jobs: int | None
) -> list[_Job]:
    """Methods take turns, so a bad option fails early and a busy spell slows them all alike."""
    if isinstance(seeds, Integral) or not isinstance(seeds, Iterable):
        require_memory(2000 * as_count(seeds, "seeds") * len(datasets) * len(methods), "The plan")
        seeds = range(seeds)
    seeds = [as_count(seed, "each seed", least=0) for seed in seeds]
    if not seeds or len(set(seeds)) < len(seeds):
        raise InputError("seeds must hold at least one seed, and none twice")
    version = rechw.__version__
    return [
        _Job(
            data_name,
            method_name,
            seed,
            partial(measure, method, seed, n_jobs),
            digest([data.fingerprint, method.fingerprint, seed, n_jobs, version]),
        )
        for seed in seeds
        for data_name, data in datasets.items()
        for method_name, method in methods.items()
    ]


def _run(job: _Job, data: Dataset) -> tuple[str, dict[str, Any]]:
    try:
        return job.key, job.run(data)
    except InputError as error:
        raise InputError(f"{job.method} on {job.dataset}: {error}") from None


def _here(jobs: list[_Job], datasets: Mapping[str, Dataset]) -> Finished:
    return (_run(job, datasets[job.dataset]) for job in jobs)


def _on(client: Any, jobs: list[_Job], datasets: Mapping[str, Dataset]) -> Finished:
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
