"""Large and sparse data, beside the tools that people use for it. Slow rivals take minutes.

python benchmarks/large.py                      # every case
python benchmarks/large.py faiss predict --scale 0.1
"""

import argparse
import tempfile
import timeit
import tracemalloc
from functools import cache, partial
from pathlib import Path

import instances
import numpy as np
from harness import (
    Arena,
    describe_machine,
    neutral_sse,
    new_process,
    outcome,
    print_table,
    verdict,
)
from tools import TOOLS, timed


class Cases:
    """Each public method is a case, and yields rows of (case, measured, target, verdict)."""

    def __init__(self, arena, options):
        self._arena, self._options = arena, options
        self._k = max(2, round(1000 * options.scale**0.5))
        patches = partial(instances.patches, self._rows(200_000))
        self._data = {
            "patches": (cache(patches), self._k),
            "small patches": (cache(partial(patches, 4, 4)), max(2, self._k // 4)),
            "large patches": (cache(partial(instances.patches, self._rows(50_000), 16, 16)), 100),
            "pixels": (cache(lambda: instances.pixels()[:: max(1, round(1 / options.scale))]), 64),
            "text": (cache(partial(instances.tfidf, self._rows(20_000))), 30),
        }
        self._record = cache(self._run)

    def _rows(self, full_size):
        return round(full_size * self._options.scale)

    def _run(self, tool, data):
        load, k = self._data[data]
        return self._arena.run(tool, load(), k, self._options.seeds)

    def _alone(self, function, *arguments):
        with new_process(self._arena.threads) as process:
            return process.submit(function, *arguments).result()

    def _duel(self, data, effort, rivals, speedup=None):
        """Our effort against the fastest of these rivals."""
        load, k = self._data[data]
        case = "{}, {:,} x {:,}, K = {:,}: {} against ".format(data, *load().shape, k, effort)
        results = {tool: outcome(self._record(tool, data)) for tool in (effort, *rivals)}
        for tool in results:
            if results[tool] is None:
                yield case + TOOLS[tool].label, self._record(tool, data), "", "not measured"
        if results[effort] and (present := [tool for tool in rivals if results[tool]]):
            rival = min(present, key=lambda tool: results[tool].seconds)
            ours, theirs = results[effort], results[rival]
            faster = theirs.seconds / ours.seconds
            yield (
                case + TOOLS[rival].label,
                f"SSE {ours.sse / theirs.sse - 1:+.2%}, {faster:.1f}x faster "
                f"({ours.seconds:.2f} s against {theirs.seconds:.2f} s)",
                f"lower SSE, {speedup}x faster" if speedup else "",
                verdict(ours.sse < theirs.sse and faster >= speedup) if speedup else "",
            )

    def faiss(self):
        return self._duel("patches", "fast", ["faiss"], 5)

    def superkmeans(self):
        return self._duel("patches", "fast", ["superkmeans"], 2)

    def intelex(self):
        rivals = ["intelex"] if self._options.skip_sklearn else ["intelex", "sklearn"]
        return self._duel("patches", "normal", rivals, 4)

    def shapes(self):
        for data in ("small patches", "large patches", "pixels"):
            yield from self._duel(data, "fast", ["faiss"])
            yield from self._duel(data, "normal", ["intelex"])

    def sparse(self):
        return self._duel("text", "normal", ["sklearn10"], 3)

    def predict(self):
        sizes = [1, 100, 10_000, max(20_000, self._rows(1_000_000))]
        for n_columns, k, dtype in [(2, 50, "float64"), (16, 8, "float64"), (192, 256, "float32")]:
            ours, theirs = (
                self._alone(predict_seconds, module, sizes, n_columns, k, dtype)
                for module in ("rechw", "sklearn.cluster")
            )
            for n_rows, our_time, their_time in zip(sizes, ours, theirs, strict=True):
                yield (
                    f"predict, {n_rows:,} x {n_columns} {dtype}, K = {k}",
                    f"{our_time / their_time:.2f}x scikit-learn's time ({1000 * our_time:.3f} ms)",
                    "at most 1x",
                    verdict(our_time <= their_time),
                )

    def mapped(self):
        n_rows, limit = self._rows(1_000_000), 60 * self._options.scale
        case = f"{n_rows:,} x 384 memory-mapped, K = {self._k:,}, time_limit={limit:g}"
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "patches.npy"
            X = np.lib.format.open_memmap(path, "w+", np.float32, (n_rows, 384))
            instances.patches(n_rows, 8, 16, out=X).flush()
            result, seconds, peak = self._alone(mapped_fit, path, self._k, limit)
            error = abs(result.inertia / neutral_sse(X, result.centers) - 1)
        share, n_filled = peak / X.nbytes, np.count_nonzero(result.sizes)
        yield case, f"allocates {share:.2f}x the data", "under 0.5x", verdict(share < 0.5)
        yield (
            case,
            f"{seconds:.1f} s, {n_filled:,} clusters, inertia off by {error:.0e}",
            "valid, within 10% of the limit",
            verdict(abs(seconds / limit - 1) <= 0.1 and n_filled == self._k and error < 1e-6),
        )

    def growth(self):
        for n_rows, side, k in [(100_000, 1, 100), (40_000, 8, max(2, self._k // 4))]:
            n_rows = self._rows(n_rows)
            small, large = (self._alone(fit_cost, size, side, k) for size in (n_rows, 10 * n_rows))
            time, memory = np.divide(large, small)
            yield (
                f"10x the rows of {n_rows:,} x {3 * side * side}, K = {k}",
                f"{time:.1f}x the time, {memory:.1f}x the memory",
                "at most 12x and 11x",
                verdict(time <= 12 and memory <= 11),
            )


def predict_seconds(module, sizes, n_columns, k, dtype):
    from importlib import import_module

    X = np.random.default_rng(0).standard_normal((max(sizes), n_columns), dtype)
    model = import_module(module).KMeans(k, random_state=0).fit(X[:k])
    model.cluster_centers_ = X[:k] / 2
    repeats = [max(1, 300 // size) for size in sizes]
    return [
        min(timeit.repeat(partial(model.predict, X[:size]), number=number, repeat=5)) / number
        for size, number in zip(sizes, repeats, strict=True)
    ]


def traced(function, *arguments, **options):
    """The function's result, its seconds, and the most bytes that it held at once."""
    tracemalloc.start()
    try:
        return *timed(function, *arguments, **options), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def mapped_fit(path, k, time_limit):
    from rechw import kmeans

    X = np.load(path, mmap_mode="r")
    kmeans(X[: len(X) // 10], k, effort="fast", random_state=0)
    return traced(kmeans, X, k, time_limit=time_limit, random_state=0)


def fit_cost(n_rows, side, k):
    """The seconds and the bytes of a warm fit. Tracing is slow, so they are separate fits."""
    from rechw import kmeans

    X = instances.patches(n_rows, side, side)
    # Equal rows are merged, and their share would differ between the two sizes.
    X += np.random.default_rng(0).normal(0, 0.01, X.shape).astype(X.dtype)
    fit = partial(kmeans, X, k, random_state=0)
    fit()
    return timed(fit)[1], traced(fit)[2]


def main():
    names = [name for name in vars(Cases) if not name.startswith("_")]
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("cases", nargs="*", help=f"any of {', '.join(names)}; default: all")
    parser.add_argument("--scale", type=float, default=1.0, help="shrink the data, for a quick try")
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--skip-sklearn", action="store_true", help="race intelex alone")
    options = parser.parse_args()
    if unknown := set(options.cases) - set(names):
        parser.error(f"unknown cases {sorted(unknown)}")
    with Arena(options.threads) as arena:
        cases = Cases(arena, options)
        print_table(
            f"Large and sparse data ({describe_machine(options.threads)})",
            ["Case", "Measured", "Target", "Verdict"],
            (row for name in options.cases or names for row in getattr(cases, name)()),
        )


if __name__ == "__main__":
    main()
