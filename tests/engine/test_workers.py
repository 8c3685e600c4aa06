"""The thread pool: each task once, in order, and what happens when one fails."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from rechw.workers import Workers


@pytest.mark.parametrize("caller_fails", [True, False])
def test_an_error_in_one_thread_ends_the_other_and_reaches_the_caller(caller_fails):
    caller, both_started, finished = threading.current_thread(), threading.Barrier(2), []

    def task(item):
        both_started.wait(60)
        if (threading.current_thread() is caller) == caller_fails:
            raise LookupError
        for _ in range(2000):
            workers.checkpoint()
            threading.Event().wait(0.005)
        finished.append(item)

    with pytest.raises(LookupError), Workers(2) as workers:
        workers.map(task, range(2))
    assert finished == []


def test_nested_maps_keep_their_order():
    with Workers(3) as workers:
        table = workers.map(lambda a: workers.map(lambda b: (a, b), range(4)), range(9))
    assert table == [[(a, b) for b in range(4)] for a in range(9)]


def test_an_absurd_n_jobs_starts_few_threads():
    assert Workers(10**6).n_threads == Workers(10**7).n_threads < 10**6


def test_each_task_runs_once_also_when_two_threads_share_the_pool():
    runs = [[] for _ in range(20_000)]
    with Workers(4) as workers, ThreadPoolExecutor(2) as callers:
        halves = runs[::2], runs[1::2]
        list(callers.map(lambda half: workers.map(lambda run: run.append(1), half), halves))
    assert runs == [[1]] * len(runs)
