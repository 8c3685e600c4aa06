"""BLAS runs on one thread inside our work, and is left as the caller set it."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pytest
from contract import assert_same_bits
from threadpoolctl import threadpool_info, threadpool_limits

from rechw import KMeans, blas, metrics, preprocessing
from rechw.blas import single_threaded_blas
from rechw.workers import Workers


def blas_threads():
    return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}


@pytest.fixture(autouse=True)
def three_threads():
    """The main thread sets a limit, which threadpoolctl lets no other thread change."""
    with threadpool_limits(3, "blas"):
        if blas_threads() != {3}:
            pytest.skip("this BLAS has no threads to limit")
        yield


def in_another_thread(function):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(function).result()


@contextmanager
def held_by_another_thread():
    """Yields a function that makes the thread let go."""
    limit = single_threaded_blas()
    with ThreadPoolExecutor(1) as thread:
        thread.submit(limit.__enter__).result()
        yield lambda: thread.submit(limit.__exit__, None, None, None).result()


def test_the_last_to_leave_restores_what_the_first_found():
    with held_by_another_thread() as let_go, single_threaded_blas():
        let_go()
        assert blas_threads() == {1}
    assert blas_threads() == {3}


def test_the_limit_holds_in_any_thread():
    assert in_another_thread(single_threaded_blas()(blas_threads)) == {1}


def test_a_limit_that_the_caller_sets_meanwhile_stays():
    with held_by_another_thread() as let_go:
        threadpool_limits(2, "blas")
        let_go()
    assert blas_threads() == {2}


def test_concurrent_fits_and_predicts_leave_the_limits_working():
    X = np.random.default_rng(0).random((2000, 40))
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda _: KMeans(60, effort="fast").fit(X).predict(X), range(24)))
    assert blas_threads() == {3}
    with threadpool_limits(2, "blas"):
        assert blas_threads() == {2}


class PerThreadLibrary(threading.local):
    """Behaves as MKL does: each thread may replace the setting of the process, and 0 undoes it."""

    internal_api = filepath = "mkl"
    own_threads = 0

    def get_num_threads(self):
        return self.own_threads or 8

    def set_num_threads(self, n_threads):
        previous, self.own_threads = self.own_threads, n_threads
        return previous


def test_a_limit_by_thread_reaches_the_pool_and_is_lifted_in_each_thread(monkeypatch):
    library, both_started = PerThreadLibrary(), threading.Barrier(2)
    monkeypatch.setattr(blas, "_libraries", lambda _: [library])

    def threads(_):
        both_started.wait(60)
        return library.own_threads

    with held_by_another_thread() as let_go, Workers(2) as workers:
        with single_threaded_blas():
            assert workers.map(threads, range(2)) == [1, 1]
        assert workers.map(threads, range(2)) == [0, 0]
        let_go()


def test_a_wide_fit_has_the_same_bits_in_any_thread():
    X = np.random.default_rng(0).random((3000, 2000), np.float32)

    def fit():
        return KMeans(10, random_state=0).fit(X)

    with threadpool_limits(2, "blas"):
        assert_same_bits(fit(), in_another_thread(fit))


@pytest.mark.parametrize(
    "measure",
    [
        lambda X, w: metrics.calinski_harabasz(X, np.arange(len(X)) // 2, sample_weight=w),
        lambda X, w: preprocessing.fit_pca(X, 5).transform(X),
    ],
)
def test_other_results_do_not_depend_on_the_callers_blas_threads(measure):
    rng = np.random.default_rng(0)
    X, weights = rng.random((30_001, 101)), rng.random(30_001)
    on_three = measure(X, weights)
    with threadpool_limits(1, "blas"):
        np.testing.assert_array_equal(measure(X, weights), on_three)
