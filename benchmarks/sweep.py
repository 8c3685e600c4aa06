"""Fit random cases with every estimator, and check each by brute force.

It lists each hang, crash and broken promise, and each case where the default ends above one run of
scikit-learn or takes over five times as long. The exit status is 1 if there is any of the first.

python benchmarks/sweep.py --cases 10000
python benchmarks/sweep.py --only 417 --seed 3
"""

import argparse
import multiprocessing
import sys
import time
import traceback
import warnings
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import sklearn.cluster
from standings import FLOOR_SECONDS
from sweep_cases import LARGE_EVERY, draw_case
from threadpoolctl import threadpool_limits

import rechw
from rechw._numba import search_clock

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
import contract
import naive

FAULTS = ("hang", "crash", "broken")
MOST_TIME_RATIO = 5


def check(case):
    """The findings of one case, as (kind, detail) pairs."""
    model = getattr(rechw, case.estimator)(case.k, n_jobs=1, **case.options)
    try:
        with warnings.catch_warnings(record=True, action="always") as caught:
            # Processor time, less compiling, so that other work on the machine does not count.
            began = time.thread_time() - (time.perf_counter() - search_clock())
            model.fit(case.X, sample_weight=case.weights)
            seconds = time.thread_time() - (time.perf_counter() - search_clock()) - began
        contract.assert_contract(model, case.X, case.weights, caught)
        if case.is_streamed:
            _check_stream(sklearn.clone(model), case)
    except Exception as error:
        place = [
            frame
            for frame in traceback.extract_tb(error.__traceback__)
            if "numpy" not in frame.filename
        ][-1]
        kind = "broken" if isinstance(error, AssertionError) else "crash"
        return [(kind, f"{place.line} ({type(error).__name__}: {str(error).strip()[:80]!r})")]
    return _against_scikit_learn(case, model.inertia_, seconds) if case.is_default else []


def _check_stream(model, case):
    """Three passes in batches of random sizes. Each batch's labels must be the nearest centres'."""
    rng, n_rows = np.random.default_rng(0), case.X.shape[0]
    weights = np.ones(n_rows) if case.weights is None else case.weights
    for _ in range(3):
        for rows in np.split(np.arange(n_rows), np.unique(rng.integers(n_rows, size=5))):
            if weights[rows].any():
                batch = case.X[rows]
                model.partial_fit(batch, sample_weight=weights[rows])
                if rng.random() < 0.3:
                    distances = naive.squared_distances(
                        contract.dense(batch), model.cluster_centers_
                    )
                    own = distances[np.arange(len(rows)), model.labels_]
                    assert (own <= distances.min(axis=1) * (1 + 1e-9)).all()
    assert np.isfinite(model.cluster_centers_).all()
    assert len(model.cluster_centers_) == case.k


def _against_scikit_learn(case, inertia, seconds):
    rival = sklearn.cluster.KMeans(case.k, n_init=1, random_state=case.options["random_state"])
    with warnings.catch_warnings(action="ignore"):
        began = time.thread_time()
        try:
            rival.fit(case.X, sample_weight=case.weights)
        except (ValueError, IndexError):
            return []
        ratio = seconds / max(time.thread_time() - began, FLOOR_SECONDS)
    X, findings = contract.dense(case.X), []
    weights = np.ones(len(X)) if case.weights is None else case.weights
    theirs = weights @ naive.squared_distances(X, rival.cluster_centers_).min(axis=1)
    if inertia > theirs * (1 + 1e-6):
        findings.append(("above scikit-learn", f"{inertia:.8g} against {theirs:.8g}"))
    if ratio > MOST_TIME_RATIO:
        findings.append(("slow", f"{seconds:.2f} s, {ratio:.1f} times scikit-learn's"))
    return findings


def _serve(connection, seed):
    with threadpool_limits(1):
        while True:
            connection.send(check(draw_case(seed, connection.recv())))


def check_all(numbers, seed, patience):
    """Check cases in a child process, which is replaced when it hangs or dies."""
    context, process, findings = multiprocessing.get_context("spawn"), None, []
    for number in numbers:
        if process is None:
            connection, theirs = context.Pipe()
            process = context.Process(target=_serve, args=(theirs, seed), daemon=True)
            process.start()
            theirs.close()
        connection.send(number)
        try:
            found = connection.recv() if connection.poll(patience) else None
            ending = "hang", f"no answer in {patience} s"
        except (EOFError, ConnectionError):
            found, ending = None, ("crash", "the process died")
        if found is None:
            process.kill()
            process, found = None, [ending]
        for kind, detail in found:
            print(
                f"{kind} {number}: {detail}\n    {draw_case(seed, number).description}", flush=True
            )
            findings.append(kind)
    if process:
        process.kill()
    return findings


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--cases", type=int, default=1000)
    parser.add_argument("--only", type=int, nargs="+", metavar="NUMBER", help="just these cases")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=2, help="cases at a time")
    parser.add_argument("--patience", type=int, default=120, help="seconds, with any compiling")
    options = parser.parse_args()
    numbers = options.only or range(options.cases)
    shares = np.array_split(np.random.default_rng(0).permutation(numbers), options.jobs)
    with ThreadPoolExecutor(options.jobs) as threads:
        found = threads.map(
            lambda share: check_all(share.tolist(), options.seed, options.patience), shares
        )
        counts = Counter(kind for findings in found for kind in findings)
    n_large = sum(number % LARGE_EVERY == 0 for number in numbers)
    print(f"\n{len(numbers):,} cases, {n_large:,} of them above 10,000 rows")
    for kind in (*FAULTS, "above scikit-learn", "slow"):
        print(f"{kind}: {counts[kind]}")
    sys.exit(any(counts[kind] for kind in FAULTS))


if __name__ == "__main__":
    main()
