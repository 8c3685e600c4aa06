"""A child can work, whatever another thread of its parent was doing at the fork."""

import ast
from pathlib import Path

import pytest
from programs import PREDICT, posix_only, run

import rechw

pytestmark = posix_only

# Runs `busy` in a thread, forks once that has called `pause`, and prints what `work` gives there.
FORK = """
import os, signal, threading, time
under_way = threading.Event()
def pause():
    if not under_way.is_set():
        under_way.set()
        time.sleep(0.5)
def fork_during(busy, work):
    (thread := threading.Thread(target=busy, daemon=True)).start()
    assert under_way.wait(120)
    if os.fork() == 0:
        signal.alarm(120)
        print(work(), flush=True)
        os._exit(0)
    os.wait()
    thread.join(120)  # Exiting while it runs compiled code can abort the process.
"""


@pytest.mark.parametrize("safe", [0, 1])
def test_while_a_kernel_compiles(tmp_path, safe):
    program = f"""{FORK}{PREDICT}
def busy():
    with on_first_compile(pause):
        predict()
fork_during(busy, predict)
"""
    assert run(program, NUMBA_CACHE_DIR=tmp_path, RECHW_SAFE_NUMBA=safe) == "[1 1 0 0]\n"


@pytest.mark.parametrize(
    "lock",
    [
        "numba.core.compiler_lock.global_compiler_lock",
        "llvmlite.binding.ffi.lib._lock",
        "rechw.forks.state_lock",
    ],
)
def test_while_a_lock_is_held(lock):
    program = f"""{FORK}{PREDICT}
import llvmlite, numba
def busy():
    with {lock}:
        pause()
fork_during(busy, predict)
"""
    assert run(program) == "[1 1 0 0]\n"


@pytest.mark.parametrize("module", ["numba", "joblib", "sklearn", "scipy.optimize"])
def test_while_a_first_fit_imports(module):
    program = f"""{FORK}
import sys, rechw
class WatchesImports:
    def find_spec(self, name, *_):
        if name.startswith("{module}."):
            under_way.set()
sys.meta_path.insert(0, WatchesImports())
def fit():
    if "{module}" == "sklearn":
        return rechw.KMeans(2).fit([[0, 0], [1, 0], [10, 0], [11, 0]]).inertia_
    return rechw.kmeans([[0, 0], [1, 0], [10, 0], [11, 0]], 2, init=[[0, 0], [1, 0]]).inertia
fork_during(fit, fit)
"""
    assert run(program) == "1.0\n"


def test_while_a_cached_property_is_computed():
    program = f"""{FORK}
import functools, rechw.result
class Lazy:
    value = functools.cached_property(lambda self: pause() or 1)
rechw.result.Lazy = Lazy
fork_during(lambda: Lazy().value, lambda: Lazy().value)
"""
    assert run(program) == "1\n"


def test_while_blas_is_limited_the_child_gets_its_threads_back():
    program = f"""{FORK}{PREDICT}
from threadpoolctl import threadpool_info, threadpool_limits
from rechw.blas import single_threaded_blas
threadpool_limits(3)
before = threadpool_info()
fork_during(single_threaded_blas()(pause), lambda: threadpool_info() == before)
"""
    assert run(program) == "True\n"


def test_many_forks_during_predicts():
    program = """
import os, signal, threading, numpy as np, rechw
X = np.random.default_rng(0).random((300, 40))
model = rechw.KMeans(20, effort="fast").fit(X)
def busy():
    while True:
        model.predict(X)
threading.Thread(target=busy, daemon=True).start()
for _ in range(30):
    if os.fork() == 0:
        signal.alarm(60)
        rechw.kmeans(X, 20, effort="fast")
        os._exit(int((model.predict(X) != model.labels_).any()))
    assert os.wait()[1] == 0
print("all fitted", flush=True)
os._exit(0)
"""
    assert run(program) == "all fitted\n"


@pytest.mark.parametrize(
    ("module", "before", "work"),
    [
        ("numba", "metrics", "metrics.sse(X, labels) == 1"),
        ("numba", "metrics", "metrics.silhouette(X, labels) > 0.8"),
        ("numba", "metrics", "metrics.centroid_index(X, X) == 0"),
        ("scipy.sparse.csgraph", "metrics", "metrics.accuracy(labels, labels) == 1"),
        ("sklearn", "metrics", "metrics.ari(labels, labels) == 1"),
        ("sklearn", "metrics", "metrics.nmi(labels, labels) == 1"),
        ("rechw.search", "distributed", "distributed.fit(lazy(X), 2).inertia == 1"),
    ],
)
def test_while_an_index_or_a_dask_fit_imports(module, before, work):
    if before == "distributed":
        pytest.importorskip("dask.array")
    program = f"""{FORK}
import sys, numpy as np
from rechw import {before}
X, labels = np.array([[0.0, 0], [1, 0], [10, 0], [11, 0]]), [0, 0, 1, 1]
if "{before}" == "distributed":
    import dask
    from dask.array import from_array as lazy
    dask.config.set(scheduler="synchronous")
class WatchesImports:
    def find_spec(self, name, *_):
        if name.startswith("{module}."):
            under_way.set()
sys.meta_path.insert(0, WatchesImports())
fork_during(lambda: {work}, lambda: {work})
"""
    assert run(program) == "True\n"


@pytest.mark.parametrize(
    ("module", "work"),
    [
        ("scipy.sparse", "len(read_features(table).names) == 3"),
        ("sklearn", "read_features(table, text='plan').names == ['basic', 'plus']"),
        ("sklearn", "len(fit_pca([[0, 0], [1, 1], [2, 2]]).components) == 1"),
    ],
)
def test_while_a_table_is_prepared(module, work):
    # A forked child cannot use polars, so it only checks that the import was not cut short.
    program = f"""{FORK}
import sys, polars as pl
from rechw.preprocessing import fit_pca
from rechw.tables.features import read_features
table = pl.DataFrame({{"age": [1.5, 2, 3, 4], "plan": ["basic", "plus"] * 2}})
class WatchesImports:
    def find_spec(self, name, *_):
        if name.startswith("{module}."):
            under_way.set()
sys.meta_path.insert(0, WatchesImports())
fork_during(lambda: {work}, lambda: not sys.modules["{module}"].__spec__._initializing)
"""
    assert run(program) == "True\n"


@pytest.mark.parametrize("part", ["analysis/*", "io/*", "model/*", "tables/*", "preprocessing"])
def test_every_import_in_a_function_delays_forks(part):
    def imports(nodes):
        found = (inner for node in nodes for inner in ast.walk(node))
        return {node.lineno for node in found if isinstance(node, ast.Import | ast.ImportFrom)}

    paths = list(Path(rechw.__file__).parent.glob(f"{part}.py"))
    assert paths
    for path in paths:
        nodes = list(ast.walk(ast.parse(path.read_text("utf-8"))))
        blocks = [node for node in nodes if isinstance(node, ast.With)]
        guards = [each for each in blocks if ast.unparse(each.items[0]) == "delaying_forks()"]
        functions = [node for node in nodes if isinstance(node, ast.FunctionDef)]
        assert imports(functions) == imports(guards), path
