"""Fits on two real worker processes."""

import os
import signal
import socket

import dask
import dask.array as da
import numpy as np
import psutil
import pytest
from sklearn.datasets import load_sample_image

import rechw
from rechw import InputError, KMeans, distributed


def assert_near_the_in_memory_fit(X, k):
    reference = rechw.kmeans(X, k, random_state=0)
    by_cluster = np.argsort(reference.labels, kind="stable")
    for order in (by_cluster, np.random.default_rng(0).permutation(len(X))):
        lazy = da.from_array(X[order], (len(X) // 10, -1))
        assert KMeans(k, random_state=0).fit(lazy).inertia_ <= 1.005 * reference.inertia


@pytest.mark.parametrize(("name", "k"), [("birch3", 100), ("shuttle", 25), ("letter", 26)])
def test_benchmark_sets_sorted_or_shuffled(client, benchmark_set, name, k):
    assert_near_the_in_memory_fit(benchmark_set(name)["X"], k)


def test_image_patches_sorted_or_shuffled(client):
    windows = np.lib.stride_tricks.sliding_window_view(load_sample_image("china.jpg"), (4, 4, 3))
    assert_near_the_in_memory_fit(windows[::3, ::3].reshape(-1, 48).astype(np.float32), 12)


def test_the_workers_settings_stay_out_of_the_caller(client):
    assert all(client.run(os.getenv, "MALLOC_MMAP_THRESHOLD_").values())
    assert "MALLOC_MMAP_THRESHOLD_" not in os.environ


def test_data_of_four_times_the_workers_memory(client):
    workers = client.scheduler_info()["workers"]
    limits = {address: worker["memory_limit"] for address, worker in workers.items()}
    n_rows, n_columns = 2**15, 64
    corners = 50 * np.eye(4, n_columns)

    def generate(block_id):
        # Shifted copies of a little noise: drawing gigabytes would take most of the test's time.
        noise = np.random.default_rng(block_id[0]).uniform(-1, 1, (1024, n_columns))
        return np.tile(noise - noise.mean(axis=0) + corners[block_id[0] % 4], (n_rows // 1024, 1))

    n_blocks = 4 * sum(limits.values()) // (8 * n_rows * n_columns)
    X = da.map_blocks(generate, chunks=((n_rows,) * n_blocks, (n_columns,)), meta=np.empty((0, 0)))
    assert X.nbytes >= 4 * sum(limits.values())
    model = KMeans(4, effort="fast", max_iter=1, random_state=0)
    with dask.config.set(scheduler="synchronous"):
        model.fit(X.blocks[:4])  # Compiling takes memory too, so it is done here.

    model.fit(X)

    assert model.inertia_ == pytest.approx(X.size / 3, rel=0.01)
    assert sorted(model.cluster_centers_.argmax(axis=1)) == [0, 1, 2, 3]
    peaks = client.run(lambda dask_worker: max(dask_worker.monitor.quantities["memory"]))
    assert peaks.keys() == limits.keys(), "a worker was restarted"
    assert all(peaks[address] < limits[address] for address in limits)


def test_a_worker_killed_in_mid_fit_changes_nothing(client, tmp_path):
    X = da.random.default_rng(0).standard_t(3, (32_000, 3), chunks=(2000, 3))
    with dask.config.set(scheduler="synchronous"):
        expected = KMeans(10, random_state=0).fit(X)

    def die_at_second_reading(block, block_id):
        if block_id[0] == 13:
            with (tmp_path / "readings").open("a") as readings:
                readings.write("x")
            if (tmp_path / "readings").read_text() == "xx":
                os.kill(os.getpid(), signal.SIGKILL)
        return block

    before = set(client.run(os.getpid).values())
    model = KMeans(10, random_state=0).fit(X.map_blocks(die_at_second_reading, meta=X._meta))
    client.wait_for_workers(2, timeout=60)

    assert len(before - set(client.run(os.getpid).values())) == 1
    assert model.inertia_ == expected.inertia_
    np.testing.assert_array_equal(model.cluster_centers_, expected.cluster_centers_)


def test_the_local_cluster_listens_on_loopback_alone(client):
    processes = map(psutil.Process, [os.getpid(), *client.run(os.getpid).values()])
    sockets = [each for process in processes for each in process.net_connections()]
    assert {each.laddr.ip for each in sockets if each.status == "LISTEN"} == {"127.0.0.1"}


def test_a_joined_cluster_is_left_running(client):
    with distributed.cluster(client.scheduler.address) as joined:
        assert len(joined.nthreads()) == 2
    assert client.submit(abs, -1).result() == 1


def test_an_address_with_no_scheduler():
    with socket.socket() as unused, dask.config.set({"distributed.comm.timeouts.connect": "0.2s"}):
        unused.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unused.getsockname()[1]}"
        with pytest.raises(InputError, match="no Dask scheduler"), distributed.cluster(address):
            pass
