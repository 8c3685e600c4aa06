"""Threads, forks, processes that share a compile cache, locked-down machines and Ctrl-C."""

import multiprocessing
import os
import shutil
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pytest
from contract import FORMS, assert_same_bits, blobs
from threadpoolctl import threadpool_info

import rechw
from rechw import KMeans, kmeans

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs fork and POSIX signals")

# Compiling is slow, so the tests of the cache use the one kernel that prediction needs.
PREDICT = """
import numpy as np, rechw
from rechw._numba import on_first_compile
from rechw.points.nearest import nearest
from rechw.validation import as_matrix
from rechw.workers import Workers
with on_first_compile(lambda: print("compiled")), Workers() as workers:
    print(nearest(as_matrix([[0], [1], [10], [11]]), np.array([[9.0], [2.0]]), workers)[0])
"""


@pytest.fixture
def python():
    """Starts a Python program. Whatever is still running at the end of the test is killed."""
    with ExitStack() as cleanup:

        def start(program, **environment):
            process = subprocess.Popen(
                [sys.executable, "-c", program],
                env=os.environ | {name: str(value) for name, value in environment.items()},
                stdout=subprocess.PIPE,
                text=True,
            )
            cleanup.enter_context(process)
            cleanup.callback(process.kill)
            return process

        yield start


def output(process):
    text = process.communicate(timeout=300)[0]
    assert process.returncode == 0
    return text


def fit(form):
    return KMeans(9, n_jobs=2, random_state=0).fit(FORMS[form](blobs(0, 280, 4, 20)))


def test_fits_from_four_threads_are_as_serial():
    serial = [fit(form) for form in FORMS]
    blas_threads = [library["num_threads"] for library in threadpool_info()]
    with ThreadPoolExecutor(4) as pool:
        for model, expected in zip(pool.map(fit, [*FORMS] * 2), serial * 2, strict=True):
            assert_same_bits(model, expected)
    assert [library["num_threads"] for library in threadpool_info()] == blas_threads


@posix_only
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_fits_in_a_forked_pool_are_as_serial():
    serial = [fit(form) for form in FORMS]
    context = multiprocessing.get_context("fork")
    results = context.Queue()
    child = context.Process(target=lambda: results.put([fit(form) for form in FORMS]), daemon=True)
    child.start()
    for model, expected in zip(results.get(timeout=120), serial, strict=True):
        assert_same_bits(model, expected)
    child.join()


def test_four_processes_fill_one_empty_cache(python, tmp_path):
    racing = [python(PREDICT, NUMBA_CACHE_DIR=tmp_path) for _ in range(4)]
    texts = [output(process) for process in racing]
    assert all(text.endswith("[1 1 0 0]\n") for text in texts)
    assert any("compiled" in text for text in texts)
    assert output(python(PREDICT, NUMBA_CACHE_DIR=tmp_path)) == "[1 1 0 0]\n"


def test_it_works_with_nowhere_to_cache(python, tmp_path):
    # Permissions do not stop root, but a file in the place of a folder does.
    package = tmp_path / "rechw"
    shutil.copytree(Path(rechw.__file__).parent, package, ignore=lambda *_: ["__pycache__"])
    blocked = package / "kernels" / "__pycache__"
    blocked.touch()
    homes = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], blocked)
    assert output(python(PREDICT, PYTHONPATH=tmp_path, **homes)) == "compiled\n[1 1 0 0]\n"


def test_importing_compiles_nothing_and_the_function_needs_no_scikit_learn(python, tmp_path):
    program = """
import sys, rechw
print([name for name in ("numpy", "numba") if name in sys.modules])
from rechw._numba import on_first_compile
with on_first_compile(lambda: print("compiled")):
    rechw.kmeans
    print("sklearn" in sys.modules)
    [getattr(rechw, name) for name in rechw.__all__]
"""
    assert output(python(program, NUMBA_CACHE_DIR=tmp_path)) == "[]\nFalse\n"


@posix_only
def test_ctrl_c_ends_a_long_fit(python):
    program = """
import functools, signal, sys, numpy as np, rechw
signal.signal(signal.SIGINT, signal.default_int_handler)
announce = functools.cache(lambda: print("searching", flush=True))
X = np.random.default_rng(0).random((20_000, 4))
rechw.kmeans(X, 50, effort="fast")
try:
    rechw.kmeans(X, 50, time_limit=3600, n_jobs=2, progress=lambda *_: announce())
except KeyboardInterrupt:
    print("interrupted", "sklearn" in sys.modules)
"""
    process = python(program)
    assert process.stdout.readline() == "searching\n"
    process.send_signal(signal.SIGINT)
    assert output(process) == "interrupted False\n"


def test_an_error_in_the_progress_callback_leaves_no_thread_behind():
    def refuse(fraction, inertia):
        assert threading.current_thread() is threading.main_thread()
        raise LookupError

    before = set(threading.enumerate())
    with pytest.raises(LookupError):
        kmeans(blobs(0, 5000, 4, 20), 30, n_jobs=3, time_limit=3600, progress=refuse)
    assert set(threading.enumerate()) <= before
