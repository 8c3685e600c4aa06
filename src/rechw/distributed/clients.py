"""Dask clients: of a new private cluster, or of one that is already running."""

import logging
import os
import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from tempfile import TemporaryDirectory

import dask
from dask.utils import parse_timedelta
from distributed import Client, LocalCluster, Security
from distributed.system import MEMORY_LIMIT

from rechw import limits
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
_SECONDS_BETWEEN_CHECKS = 2.0

# By address, the keys of the clusters that this process runs, so that it can join them too.
_own_clusters: dict[str, Security] = {}


@contextmanager
def connected(address: str) -> Iterator[Client]:
    """A client of a running scheduler, once that has a worker.

    Raises:
        InputError: If no scheduler answers or no worker joins within Dask's timeout for
            connecting, or if the scheduler is lost inside the block.
    """
    try:
        client = Client(address, security=_own_clusters.get(address))
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers at {address}: {error}") from None
    with _quiet_once_disconnected(client), client:
        try:
            _await_first_worker(client, address)
            with _warning_of_no_workers(client, address):
                yield client
        except InputError:
            raise
        except Exception as error:
            if _is_reachable(client):
                raise
            raise InputError(f"lost the connection to the Dask scheduler at {address}") from error


def _await_first_worker(client: Client, address: str) -> None:
    if client.nthreads():
        return
    seconds = parse_timedelta(dask.config.get("distributed.comm.timeouts.connect"))
    _warn_of_no_workers(address)
    try:
        # An adaptive cluster starts a worker only when there is a task for it.
        client.submit(int, pure=False).result(timeout=seconds)
    except TimeoutError:
        if not client.nthreads():
            raise InputError(
                f"the Dask scheduler at {address} has no workers after {seconds:g} s; start one "
                f"with `dask worker {address}`, or set DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT "
                "to wait longer"
            ) from None


def _warn_of_no_workers(address: str) -> None:
    warnings.warn(f"the Dask scheduler at {address} has no workers; waiting for one", stacklevel=2)


@contextmanager
def _warning_of_no_workers(client: Client, address: str) -> Iterator[None]:
    """Say so if all workers leave. The work goes on when one joins, so this is no error."""
    ended = threading.Event()

    def watch() -> None:
        with suppress(Exception):  # The block itself finds out about a lost scheduler.
            while not ended.wait(_SECONDS_BETWEEN_CHECKS):
                if not client.nthreads():
                    _warn_of_no_workers(address)
                    return

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        ended.set()


def _is_reachable(client: Client) -> bool:
    if client.status != "running":
        return False
    try:
        client.nthreads(callback_timeout=5)
    except Exception:
        return False
    return True


@contextmanager
def _quiet_once_disconnected(client: Client) -> Iterator[None]:
    """Drop the tracebacks that Dask logs as it fails to reconnect. Our one error replaces them."""

    def is_connected(_: logging.LogRecord) -> bool:
        return client.status == "running"

    logger = logging.getLogger("distributed.client")
    logger.addFilter(is_connected)
    try:
        yield
    finally:
        logger.removeFilter(is_connected)


@contextmanager
def local(n_workers: int | None, memory_limit: str | int) -> Iterator[Client]:
    """A client of new worker processes, which take work from this process alone.

    `memory_limit` is for each worker. With "auto" they share all that this process may use.
    """
    n_workers = thread_count(n_workers)
    if memory_limit == "auto":
        memory_limit = int(min(limits.memory_limit(n_workers), MEMORY_LIMIT))
    with ExitStack() as stack:
        scratch = stack.enter_context(TemporaryDirectory(prefix="rechw-"))
        stack.enter_context(dask.config.set(temporary_directory=scratch))
        stack.enter_context(dask.config.set(SETTINGS))
        # Dask puts its workers' variables in our environment, where they would cost us our threads.
        restore = partial(_restore_variables, dict(os.environ))
        stack.callback(restore)
        security = Security.temporary()  # A new TLS key, which both ends of a connection need.
        cluster = LocalCluster(
            n_workers=n_workers,
            threads_per_worker=1,
            memory_limit=memory_limit,
            host=LOOPBACK,
            security=security,
            protocol="tls",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": f"{LOOPBACK}:0"},
            silence_logs=logging.CRITICAL,  # A failed task is raised in the caller anyway.
        )
        stack.enter_context(cluster)
        restore()
        _own_clusters[cluster.scheduler_address] = security
        stack.callback(_own_clusters.pop, cluster.scheduler_address)
        yield stack.enter_context(Client(cluster))


def _restore_variables(before: dict[str, str]) -> None:
    for name in {*dask.config.get(WORKER_VARIABLES), "PYTHONHASHSEED"} - before.keys():
        os.environ.pop(name, None)
