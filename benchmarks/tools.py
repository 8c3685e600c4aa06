"""The programs that the benchmarks compare. Each maps (X, k, seed) to (centres, seconds)."""

import os
import shutil
import subprocess
import tempfile
import time
import warnings
from collections.abc import Callable
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rechw.methods import EFFORTS
from rechw.search import rules

WITHOUT_RULES = "RECHW_BENCHMARK_WITHOUT"

R_PROGRAM = """
arguments <- commandArgs(TRUE)
numbers <- as.integer(arguments[-1])
d <- numbers[1]; k <- numbers[2]
read <- function(name) {
  path <- file.path(arguments[1], name)
  matrix(readBin(path, "double", file.size(path) / 8), ncol = d, byrow = TRUE)
}
X <- read("X")
start <- if (file.exists(file.path(arguments[1], "start"))) read("start") else k
invisible(kmeans(matrix(runif(200), 100), 2, nstart = 2))
set.seed(numbers[3])
began <- Sys.time()
fit <- suppressWarnings(kmeans(X, start, iter.max = 100, nstart = numbers[4]))
seconds <- as.numeric(Sys.time() - began, units = "secs")
writeBin(c(seconds, t(fit$centers)), file.path(arguments[1], "result"))
"""


def timed(function, *args, **kwargs):
    """The function's result, and the seconds that it took."""
    began = time.perf_counter()
    return function(*args, **kwargs), time.perf_counter() - began


def estimator(module, name, X, k, seed, **options):
    if module == "rechw":  # Through the environment, as each tool runs in a process of its own.
        rules.RULES -= set(os.environ.get(WITHOUT_RULES, "").split())
    model = getattr(import_module(module), name)(n_clusters=k, random_state=seed, **options)
    with warnings.catch_warnings(action="ignore"):
        _, seconds = timed(model.fit, X)
    return np.asarray(model.cluster_centers_), seconds


def r_kmeans(X, k, seed, start=None):
    """R's Hartigan-Wong from ten random starts, or from the given one. R times itself."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "fit.R").write_text(R_PROGRAM)
        np.asarray(X, np.float64).tofile(folder / "X")
        if start is not None:
            np.asarray(start, np.float64).tofile(folder / "start")
        numbers = [X.shape[1], k, seed, 10 if start is None else 1]
        subprocess.run(["Rscript", folder / "fit.R", folder, *map(str, numbers)], check=True)
        result = np.fromfile(folder / "result")
    return result[1:].reshape(k, -1), float(result[0])


def faiss_kmeans(X, k, seed):
    model = import_module("faiss").Kmeans(
        X.shape[1], k, niter=25, seed=seed, min_points_per_centroid=1
    )
    _, seconds = timed(model.train, X)
    return model.centroids, seconds


def super_kmeans(X, k, seed):
    """Flat, on all rows."""
    model = import_module("superkmeans").SuperKMeans(
        k,
        X.shape[1],
        hierarchical=False,
        iters=25,
        sampling_fraction=1.0,
        max_points_per_cluster=len(X),
        seed=seed,
    )
    return timed(model.train, X)


class Tool(NamedTuple):
    label: str
    needs: str
    fit: Callable

    @property
    def is_installed(self):
        return bool(shutil.which(self.needs) if self.needs == "Rscript" else find_spec(self.needs))


def _estimator_tool(label, module, name="KMeans", **options):
    return Tool(label, module.partition(".")[0], partial(estimator, module, name, **options))


TOOLS = {
    **{effort: _estimator_tool(f"rechw {effort}", "rechw", effort=effort) for effort in EFFORTS},
    "rec-hw": _estimator_tool("RecHW", "rechw", "RecHW"),
    "sklearn": _estimator_tool("scikit-learn", "sklearn.cluster", n_init=1),
    "sklearn10": _estimator_tool("scikit-learn x10", "sklearn.cluster", n_init=10),
    "intelex": _estimator_tool("scikit-learn-intelex", "sklearnex.cluster", n_init=1),
    "bkmeans": _estimator_tool("bkmeans", "bkmeans", "BKMeans"),
    "flspp": _estimator_tool("flspp", "flspp", "FLSpp"),
    "R": Tool("R x10", "Rscript", r_kmeans),
    "faiss": Tool("faiss", "faiss", faiss_kmeans),
    "superkmeans": Tool("SuperKMeans", "superkmeans", super_kmeans),
}
