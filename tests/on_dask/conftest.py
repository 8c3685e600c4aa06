import dask
import pytest

from rechw import distributed


@pytest.fixture(scope="session")
def two_workers():
    """Two worker processes on loopback. Tests outside this folder must not find them current."""
    with (
        dask.config.set(scheduler=None),
        distributed.cluster(n_workers=2, memory_limit="640MiB") as client,
    ):
        dask.config.set(scheduler=None)
        yield client


@pytest.fixture
def client(two_workers):
    two_workers.wait_for_workers(2)
    with dask.config.set(scheduler=two_workers):
        yield two_workers


@pytest.fixture
def in_process():
    with dask.config.set(scheduler="synchronous"):
        yield
