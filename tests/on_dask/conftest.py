import dask
import pytest

from rechw import distributed


@pytest.fixture(scope="session")
def two_workers():
    """Two worker processes on loopback, which Dask kills if they near their memory limit."""
    # A paused worker would hang a test where a killed one fails it.
    settings = {"scheduler": None, "distributed.worker.memory.pause": False}
    with (
        dask.config.set(settings),
        distributed.cluster(n_workers=2, memory_limit="512MiB") as client,
    ):
        dask.config.set(scheduler=None)  # Only the tests that ask for the cluster run on it.
        yield client


@pytest.fixture
def client(two_workers):
    two_workers.wait_for_workers(2, timeout=60)
    with dask.config.set(scheduler="dask.distributed"):
        yield two_workers


@pytest.fixture
def in_process():
    with dask.config.set(scheduler="synchronous"):
        yield
