"""Runs each tool in a process of its own, scores its centres, and prints tables."""

import multiprocessing
import os
import platform
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from importlib.metadata import version
from pathlib import Path
from statistics import fmean
from typing import NamedTuple
from unittest import mock

import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_limits
from tools import TOOLS

# BLAS and OpenMP threads spin for a while after their work, on the cores that the next tool needs.
SETTLE_SECONDS = 0.15


class Outcome(NamedTuple):
    """One tool on one instance: means over the seeds."""

    sse: float
    seconds: float


def thread_environment(threads):
    names = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
    return {**os.environ, **dict.fromkeys(names, str(threads))}


def new_process(threads):
    """An executor of one fresh process, whose libraries use that many threads."""
    process = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
    with mock.patch.dict(os.environ, thread_environment(threads)):
        process.submit(int).result()
    return process


def neutral_sse(X, centers):
    """The float64 SSE of X about its nearest centres, by no tool's code."""
    centers = np.asarray(centers, np.float64)
    origin = 0.0 if sparse.issparse(X) else centers.mean(axis=0)
    centers = centers - origin
    norms = (centers**2).sum(axis=1)
    total = 0.0
    with threadpool_limits(1):
        for start in range(0, X.shape[0], 4096):
            rows = X[start : start + 4096].astype(np.float64)
            if sparse.issparse(X):
                total += (rows.data**2).sum() + (norms - 2 * (rows @ centers.T)).min(axis=1).sum()
            else:
                rows -= origin
                total += (
                    (rows - centers[(norms - 2 * rows @ centers.T).argmin(axis=1)]) ** 2
                ).sum()
    return float(total)


def _warm_fits(name, X, k, seeds):
    tool = TOOLS[name]
    # Which kernels rechw loads depends on the shape. A rival only has to start its threads.
    stride = 1 if tool.needs == "rechw" else max(1, X.shape[0] // max(2000, 4 * k))
    tool.fit(X[::stride].copy() if stride > 1 else X, k, max(seeds) + 1)
    return [tool.fit(X, k, seed) for seed in seeds]


class Arena(ExitStack):
    """Keeps one warm process for each tool. Only one of them works at a time."""

    def __init__(self, threads=2):
        super().__init__()
        self.threads = threads
        self._processes = {}

    def run(self, name, X, k, n_seeds):
        """Each seed's SSE and seconds, or a word that says why there are none."""
        if not TOOLS[name].is_installed:
            return "missing"
        if name not in self._processes:
            self._processes[name] = self.enter_context(new_process(self.threads))
        time.sleep(SETTLE_SECONDS)
        try:
            fits = self._processes[name].submit(_warm_fits, name, X, k, range(n_seeds)).result()
        except Exception as error:
            print(f"{name} failed: {error!r}", file=sys.stderr)
            self._processes.pop(name).shutdown()
            return "failed"
        return {
            "sse": [neutral_sse(X, centers) for centers, _ in fits],
            "seconds": [seconds for _, seconds in fits],
        }


def outcome(record):
    """The means of what `Arena.run` returned, or None if the tool did not run."""
    if not isinstance(record, dict):
        return None
    return Outcome(fmean(record["sse"]), fmean(record["seconds"]))


def describe_machine(threads):
    processor = platform.machine()
    if (info := Path("/proc/cpuinfo")).exists():
        names = [line for line in info.read_text().splitlines() if line.startswith("model name")]
        processor = names[0].partition(": ")[2] if names else processor
    libraries = ", ".join(f"{name} {version(name)}" for name in ("numpy", "numba", "scikit-learn"))
    return f"{processor}, {threads} threads, Python {platform.python_version()}, {libraries}"


def verdict(is_met):
    return "met" if is_met else "**missed**"


def print_table(title, header, rows):
    """A Markdown table. Rows are printed as they arrive."""
    print(f"\n### {title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
