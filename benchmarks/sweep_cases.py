"""The random cases of `sweep.py`. A seed and a number always give the same case."""

from typing import Any, NamedTuple

import numpy as np
from instances import KINDS, blobs
from scipy import sparse

from rechw.methods import LOCAL_SEARCHES, SEEDINGS

# One case in this many has more than 10,000 rows.
LARGE_EVERY = 10

VALUES = {
    **KINDS,
    "normal": lambda rng, n, d: rng.normal(size=(n, d)),
    "separate": lambda rng, n, d: blobs(rng, n, d, int(rng.integers(2, 60)), 0.01),
    "ties": lambda rng, n, d: rng.integers(0, rng.integers(2, 6), (n, d)),
    "line": lambda rng, n, d: (rng.integers(2000) + np.arange(n))[:, None] * rng.normal(size=d),
    "cauchy": lambda rng, n, d: rng.standard_cauchy((n, d)),
    "mostly_zero": lambda rng, n, d: rng.random((n, d)) * (rng.random((n, d)) < 2 / (d + 2)),
    "last_bits": lambda rng, n, d: rng.normal(size=d) * (1 + 2e-16 * rng.integers(0, 3, (n, d))),
    "far_groups": lambda rng, n, d: rng.normal(size=(n, d)) + 1e5 * rng.integers(0, 3, (n, 1)),
}
WEIGHTS = {
    "counts": lambda rng, n: np.r_[1, rng.integers(0, 4, n - 1)],
    "uneven": lambda rng, n: rng.lognormal(0, 3, n),
    "extreme": lambda rng, n: 10 ** rng.uniform(-15, 15, n),
}
# The searches of the papers' methods are kept short, which makes them no easier to get right.
OTHER_ESTIMATORS = {
    "RecHW": {"population_size": 3, "n_recombinations": 3},
    "GeneticPNN": {"population_size": 3, "n_generations": 2},
    "HartiganWong": {},
    "Lloyd": {},
    "NieKMeans": {},
    "RandomSwap": {"n_swaps": 20},
}


class Case(NamedTuple):
    X: Any
    weights: Any
    k: int
    estimator: str
    options: dict
    description: str

    @property
    def is_default(self):
        return self.estimator == "KMeans" and self.options.keys() == {"random_state"}

    @property
    def is_streamed(self):
        """Whether `partial_fit` is tried too."""
        is_plain = self.options.keys() <= {"random_state", "effort", "init", "max_iter"}
        return self.estimator == "KMeans" and is_plain and self.options["random_state"] % 6 == 0


def draw_case(seed, number):
    rng = np.random.default_rng([seed, number])
    is_large = number % LARGE_EVERY == 0
    n_rows = _log_uniform(rng, 10_001, 30_000) if is_large else _log_uniform(rng, 1, 1500)
    X, about = _draw_rows(rng, n_rows, _log_uniform(rng, 1, 40 if is_large else 200))
    weighting = _pick(rng, WEIGHTS) if rng.random() < 0.3 else None
    weights = WEIGHTS[weighting](rng, n_rows) if weighting else None
    k = _log_uniform(rng, 1, min(n_rows, 40))
    if rng.random() < 0.1:  # Up to N, but for what a brute-force check of large cases can afford.
        k = _log_uniform(rng, 40, 400) if is_large else int(rng.integers(n_rows)) + 1
    estimator, options = _draw_method(rng, X, k)
    if estimator == "KMeans" and "trim" not in options and rng.random() < 0.3:
        options |= _draw_limits(rng, X, weights, k, options.get("metric"))
    shown = {name: "array" if np.ndim(value) else value for name, value in options.items()}
    description = f"{about}, weights {weighting}, {estimator}({k}, {shown})"
    return Case(X, weights, k, estimator, options, description)


def _draw_rows(rng, n_rows, n_columns):
    kind = _pick(rng, VALUES)
    X = np.asarray(VALUES[kind](rng, n_rows, n_columns), np.float64)
    dtype = _pick(rng, ["float64"] * 5 + ["float32"] * 4 + ["int32"])
    if X.shape[1] > 32 and rng.random() < 0.3:
        dtype = _pick(rng, ["uint8", "int8", "float16"])
        X = (10 * X).clip(0 if dtype == "uint8" else -127, 127).astype(dtype)
        return X, f"{kind} {X.shape} {dtype}"
    offset = 10.0 ** rng.integers(2, 8) if rng.random() < 0.15 else 0
    unit = 10.0 ** rng.integers(-20, 21) if rng.random() < 0.1 and dtype != "int32" else 1
    X = ((X + offset) * unit).clip(-2e9 * unit, 2e9 * unit).astype(dtype)
    is_sparse = rng.random() < 0.25
    about = f"{kind} {X.shape} {dtype}{' sparse' * is_sparse}, offset {offset:g}, unit {unit:g}"
    return sparse.csr_array(X) if is_sparse else X, about


def _draw_method(rng, X, k):
    estimator = "KMeans" if rng.random() < 0.6 else _pick(rng, OTHER_ESTIMATORS)
    options = {"random_state": int(rng.integers(2**31)), **OTHER_ESTIMATORS.get(estimator, {})}
    is_small = X.shape[0] <= 1500

    def sometimes(share, name, *values):
        if rng.random() < share:
            options[name] = _pick(rng, values)

    if estimator == "KMeans":
        sometimes(0.2, "effort", *["fast"] * 9, "high" if X.shape[0] * k < 5000 else "fast")
        sometimes(0.2, "metric", "cosine")
        sometimes(0.15, "trim", 0.01, 0.05, 0.3)
        sometimes(0.05, "n_init", 3)
        sometimes(0.03, "time_limit", 0, 0.01)
    if estimator == "HartiganWong":
        sometimes(0.4, "voronoi", True)
        sometimes(0.4, "quick_transfer", False)
    if estimator == "RecHW":
        sometimes(0.3, "local_search", *LOCAL_SEARCHES)
        sometimes(0.2, "weighted_pool", True)
    if estimator not in ("GeneticPNN", "RandomSwap"):
        sometimes(0.04, "max_iter", 1, 3)
        sometimes(0.04, "tol", 0.01)
    sometimes(0.2, "init", *(name for name in SEEDINGS if is_small or name != "global"))
    if rng.random() < 0.08:
        start = X[rng.integers(X.shape[0], size=k)]
        options["init"] = start.toarray() if sparse.issparse(start) else start
    # Rows of zeros have no direction, and as centres or as all the data they are refused.
    rows = options["init"] if np.ndim(options.get("init")) else X[:1]
    if not (rows != 0).sum(axis=1).all():
        options.pop("metric", None)
    return estimator, options


def _draw_limits(rng, X, weights, k, metric):
    """Size limits that can be met: uneven weights get room for the heaviest row."""
    weights = np.ones(X.shape[0]) if weights is None else weights[weights > 0]
    if len(weights) < k or (metric and not np.asarray(abs(X).sum(axis=1)).all()):
        return {}
    mean, room = weights.sum() / k, weights.max() * (np.ptp(weights) > 0)
    if not room and weights[0] != 1:
        return {"balance": 0}
    parts = np.bincount(rng.permutation(len(weights)) % k, weights)
    return _pick(
        rng,
        [
            {"balance": 0},
            {"balance": rng.random() + room / mean},
            {"max_size": np.ceil(mean * rng.uniform(1, 2)) + room},
            {"min_size": max(0, np.floor(mean * rng.random()) - room)},
            {"max_size": np.ceil(parts * rng.uniform(1, 2, k)) + room},
        ],
    )


def _pick(rng, choices):
    return list(choices)[rng.integers(len(choices))]


def _log_uniform(rng, low, high):
    return int(np.exp(rng.uniform(np.log(low), np.log(high + 1))))
