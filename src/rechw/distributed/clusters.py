"""Starts a private Dask cluster, or joins one that is running."""

import logging
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from tempfile import TemporaryDirectory

import dask
from distributed import Client, LocalCluster

from rechw.errors import InputError
from rechw.workers import thread_count

LOOPBACK = "127.0.0.1"
WORKER_VARIABLES = "distributed.nanny.pre-spawn-environ"
SETTINGS = {
    # Dask opens an HTTP port even without a dashboard, so leave it nothing to serve.
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    # Under Dask's own setting, glibc gets fresh pages from the system for every scratch array.
    f"{WORKER_VARIABLES}.MALLOC_MMAP_THRESHOLD_": 2**25,
    f"{WORKER_VARIABLES}.MALLOC_TRIM_THRESHOLD_": 2**26,
}


@contextmanager
def connected(address: str) -> Iterator[Client]:
    try:
        client = Client(address)
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers at {address}: {error}") from None
    with client:
        yield client


@contextmanager
def local(n_workers: int | None, memory_limit: str | int) -> Iterator[Client]:
    with ExitStack() as stack:
        scratch = stack.enter_context(TemporaryDirectory(prefix="rechw-"))
        stack.enter_context(dask.config.set(temporary_directory=scratch))
        stack.enter_context(dask.config.set(SETTINGS))
        # Dask puts its workers' variables in our environment, where they would cost us our threads.
        restore = partial(_restore_variables, dict(os.environ))
        stack.callback(restore)
        cluster = LocalCluster(
            n_workers=thread_count(n_workers),
            threads_per_worker=1,
            memory_limit=memory_limit,
            host=LOOPBACK,
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": f"{LOOPBACK}:0"},
            silence_logs=logging.CRITICAL,  # A failed task is raised in the caller anyway.
        )
        stack.enter_context(cluster)
        restore()
        yield stack.enter_context(Client(cluster))


def _restore_variables(before: dict[str, str]) -> None:
    for name in {*dask.config.get(WORKER_VARIABLES), "PYTHONHASHSEED"} - before.keys():
        os.environ.pop(name, None)
