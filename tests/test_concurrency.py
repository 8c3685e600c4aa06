"""Fits from several threads and after a fork, lazy imports, and Ctrl-C."""

import multiprocessing
import re
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from contract import FORMS, assert_same_bits, blobs
from programs import output, posix_only, run, started
from threadpoolctl import threadpool_info

from rechw import KMeans, kmeans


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


def test_importing_compiles_nothing_and_the_function_needs_no_scikit_learn(tmp_path):
    program = """
import sys, rechw
print([name for name in ("numpy", "numba") if name in sys.modules])
from rechw._numba import on_first_compile
with on_first_compile(lambda: print("compiled")):
    rechw.kmeans
    print("sklearn" in sys.modules)
    [getattr(rechw, name) for name in rechw.__all__]
"""
    assert run(program, NUMBA_CACHE_DIR=tmp_path) == "[]\nFalse\n"


def test_every_documented_name_is_there_after_a_plain_import():
    root = Path(__file__).parents[1]
    text = " ".join(
        page.read_text("utf-8") for page in [root / "README.md", *root.glob("docs/*.md")]
    )
    names = sorted(set(re.findall(r"(?<![\w./-])rechw\.([A-Za-z]\w*)", text)))
    assert {"errors", "distributed", "report"} <= set(names)
    # Each is removed first, as one submodule's import may have attached another.
    program = f"""
import rechw
for name in {names}:
    vars(rechw).pop(name, None)
    getattr(rechw, name)
print([hasattr(rechw, name) for name in ("nothing", "a.b", "", "__main__")])
"""
    assert run(program) == "[False, False, False, False]\n"


@posix_only
def test_ctrl_c_ends_a_long_fit():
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
    with started(program) as process:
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
