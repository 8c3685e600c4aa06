"""Starts a private Dask cluster, or joins one that is running."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import TemporaryDirectory

import dask
from distributed import Client, LocalCluster

from rechw.errors import InputError
from rechw.workers import thread_count

LOOPBACK = "127.0.0.1"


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
    with (
        TemporaryDirectory(prefix="rechw-") as scratch,
        # Dask opens an HTTP port even without a dashboard, so leave it nothing to serve.
        dask.config.set(
            {
                "distributed.scheduler.http.routes": [],
                "distributed.worker.http.routes": [],
                "temporary-directory": scratch,
            }
        ),
        LocalCluster(
            n_workers=thread_count(n_workers),
            threads_per_worker=1,
            memory_limit=memory_limit,
            host=LOOPBACK,
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": f"{LOOPBACK}:0"},
            silence_logs=logging.CRITICAL,  # A failed task is raised in the caller anyway.
        ) as cluster,
        Client(cluster) as client,
    ):
        yield client
