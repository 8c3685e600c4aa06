"""Who may use a local cluster, its memory, and schedulers that lack workers or go away."""

import subprocess
import sys
import threading
import time
from urllib.error import HTTPError
from urllib.request import ProxyHandler, build_opener

import dask
import dask.array as da
import pytest
from distributed import Client, LocalCluster, Security
from distributed.system import MEMORY_LIMIT

from rechw import InputError, KMeans, distributed, limits

NO_DASHBOARD = {"dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}


@pytest.fixture
def impatient():
    with dask.config.set({"distributed.comm.timeouts.connect": "1s"}):
        yield


@pytest.fixture
def open_cluster():
    """A cluster as a user would run it, without workers so far."""
    with LocalCluster(
        n_workers=0,
        threads_per_worker=1,
        processes=False,
        protocol="tcp",
        host="127.0.0.1",
        **NO_DASHBOARD,
    ) as cluster:
        yield cluster


def test_another_process_cannot_submit_work(client, tmp_path):
    program = f"""
from distributed import Client
Client({client.scheduler.address!r}, timeout=1).run_on_scheduler(open, {str(tmp_path / "x")!r}, "w")
"""
    assert subprocess.run([sys.executable, "-c", program], capture_output=True).returncode
    assert not (tmp_path / "x").exists()


@pytest.mark.parametrize("protocol", ["tcp", "tls"])
def test_the_scheduler_refuses_a_client_without_its_key(client, protocol):
    security = None
    if protocol == "tls":
        security = Security.temporary()
        security.tls_ca_file = client.security.tls_ca_file  # Only the scheduler objects.
    address = client.scheduler.address.replace("tls", protocol)
    with pytest.raises(OSError):
        Client(address, security=security, timeout=1, set_as_default=False)


def test_workers_and_their_nannies_speak_only_tls(client):
    workers = client.scheduler_info()["workers"]
    addresses = [*workers, *(worker["nanny"] for worker in workers.values())]
    assert [address[:6] for address in addresses] == ["tls://"] * 4


@pytest.mark.parametrize("route", ["", "health", "api/v1/get_workers", "json/identity.json"])
def test_the_http_port_serves_nothing(client, route):
    port = client.cluster.scheduler.http_server.port
    with pytest.raises(HTTPError, match="404"):
        build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{port}/{route}")


def test_one_worker_gets_all_the_memory():
    with distributed.cluster(n_workers=1) as client:
        [worker] = client.scheduler_info()["workers"].values()
    assert worker["memory_limit"] == min(limits.memory_limit(), MEMORY_LIMIT)


def test_a_scheduler_without_workers(open_cluster, impatient):
    with (
        pytest.warns(UserWarning, match="no workers; waiting"),
        pytest.raises(InputError, match="has no workers after 1 s"),
        distributed.cluster(open_cluster.scheduler_address),
    ):
        pass


def test_an_adaptive_cluster_is_made_to_start_a_worker(open_cluster):
    open_cluster.adapt(minimum=0, maximum=1, interval="100ms", wait_count=1000)
    with (
        pytest.warns(UserWarning, match="no workers; waiting"),
        distributed.cluster(open_cluster.scheduler_address) as client,
    ):
        assert len(client.nthreads()) == 1


def test_losing_every_worker_is_announced(open_cluster, recwarn):
    open_cluster.scale(1)
    open_cluster.wait_for_workers(1)
    with distributed.cluster(open_cluster.scheduler_address):
        open_cluster.scale(0)
        wait_until(lambda: any("no workers" in str(each.message) for each in recwarn))


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.fixture
def scheduler_process(tmp_path):
    """A scheduler with one worker, in a process that can be killed: (process, address)."""
    program = f"""
import sys, distributed
cluster = distributed.LocalCluster(
    n_workers=1, processes=False, protocol="tcp", host="127.0.0.1", **{NO_DASHBOARD}
)
print(cluster.scheduler_address, flush=True)
sys.stdin.read()
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", program], cwd=tmp_path, **pipes) as process:
        yield process, process.stdout.readline().strip()
        process.kill()


@pytest.mark.parametrize("status", ["running", "connecting", "closed"])
def test_a_lost_scheduler(scheduler_process, impatient, status):
    process, address = scheduler_process
    with (
        pytest.raises(InputError, match="lost the connection to the Dask scheduler"),
        distributed.cluster(address) as client,
    ):
        if status == "running":
            threading.Timer(0.3, process.kill).start()
            client.submit(time.sleep, 60).result()
        process.kill()
        wait_until(lambda: client.status in (status, "closed"))
        KMeans(2).fit(da.arange(10).reshape(5, 2))


def test_a_lost_scheduler_leaves_no_traceback(scheduler_process):
    _, address = scheduler_process
    program = f"""
import os, rechw
try:
    with rechw.distributed.cluster({address!r}) as client:
        client.submit(lambda: os._exit(1)).result()  # The worker shares the scheduler's process.
except rechw.InputError as error:
    print(error)
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stdout == f"lost the connection to the Dask scheduler at {address}\n"
    assert "Traceback" not in done.stderr


def test_other_errors_pass_through_a_joined_cluster(client):
    with pytest.raises(LookupError), distributed.cluster(client.scheduler.address):
        raise LookupError
