"""Checks a method's options and turns them into the search that they describe."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from rechw import seeding
from rechw.classic.genetic import genetic_pnn
from rechw.classic.random_swap import random_swap
from rechw.classic.recombinator import rec_hw
from rechw.classic.restarts import restarts
from rechw.errors import InputError
from rechw.limits import require_memory
from rechw.local import LocalSearch
from rechw.local.stopping import Stopping
from rechw.methods import EFFORTS, LOCAL_SEARCHES, METHODS, METRICS, SEEDINGS, SIZE_OPTIONS
from rechw.objective import BY_METRIC, Objective
from rechw.result import Array
from rechw.search.solve import solve
from rechw.search.task import Outcome, Task
from rechw.seeding.plus_plus import plus_plus
from rechw.sizes import as_sizes
from rechw.validation import as_amount, as_choice, as_count, as_matrix, is_sparse
from rechw.workers import Workers

# One kernel call rates them all, and cannot be interrupted.
MAX_CANDIDATES = 1000
# The options that say what to solve, and not how.
_PROBLEM = ("metric", "trim", *SIZE_OPTIONS)


def _as_switch(value: Any, name: str) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{name} must be True or False; got {value!r}")
    return bool(value)


def _as_share(value: Any, name: str) -> float:
    if as_amount(value, name) >= 1:
        raise InputError(f"{name} must be a share from 0 to below 1, such as 0.05; got {value!r}")
    return float(value)


_CHECKS: dict[str, Callable[[Any, str], Any]] = {
    "balance": as_amount,
    "effort": partial(as_choice, choices=EFFORTS),
    "init": partial(as_choice, choices=SEEDINGS),
    "local_search": partial(as_choice, choices=LOCAL_SEARCHES),
    "max_iter": as_count,
    "max_size": as_sizes,
    "min_size": as_sizes,
    "metric": partial(as_choice, choices=METRICS),
    "mutation": _as_switch,
    "n_candidates": as_count,
    "n_generations": partial(as_count, least=0),
    "n_init": lambda value, name: 1 if value == "auto" else as_count(value, name),
    "n_recombinations": partial(as_count, least=0),
    "n_swaps": partial(as_count, least=0),
    "population_size": as_count,
    "recombination_init": partial(as_choice, choices=SEEDINGS),
    "quick_transfer": _as_switch,
    "time_limit": as_amount,
    "tol": as_amount,
    "trim": _as_share,
    "weighted_pool": _as_switch,
}


def checked_options(method: str, given: dict[str, Any], k: int, n_columns: int) -> dict[str, Any]:
    """All of the method's options. `init` is a seeding's name, None or a (k, D) array."""
    defaults = METHODS[as_choice(method, "method", METHODS)]
    # Every method minimises the plain SSE, so any may be asked to.
    plain = {name: METHODS["kmeans"][name] for name in _PROBLEM if name not in defaults}
    for name in plain.keys() & given.keys():
        if given[name] is not plain[name] and _CHECKS[name](given[name], name) != plain[name]:
            raise InputError(
                f"method {method!r} cannot honour {name}={given[name]!r}; only 'kmeans' can"
            )
    given = {name: value for name, value in given.items() if name not in plain}
    for name in given:
        as_choice(name, f"option of method {method!r}:", defaults)
    options = {**defaults, **given}
    for name, value in options.items():
        if value is None and defaults[name] is None:
            continue
        if name == "init" and value is not None and not isinstance(value, str):
            options[name] = _as_centers(value, k, n_columns)
        else:
            options[name] = _CHECKS[name](value, name)
    for name in SIZE_OPTIONS:
        if options.get("trim") and options[name] is not None:
            raise InputError(f"trim cannot be used with {name}")
    if options.get("n_candidates") and str(options["init"]) != "k-means++":
        raise InputError("n_candidates applies only to init='k-means++'")
    if (options.get("n_candidates") or 0) > MAX_CANDIDATES:
        raise InputError(f"n_candidates is more than the limit of {MAX_CANDIDATES:,}")
    if options.get("weighted_pool") and options["recombination_init"] != "k-means++":
        raise InputError("weighted_pool applies only to recombination_init='k-means++'")
    if isinstance(options["init"], np.ndarray):
        options["init"], is_zero = objective_of(options).prepare(options["init"], Workers(1))
        if is_zero is not None:
            raise InputError(f"row {is_zero.argmax()} of init is all zeros, and has no direction")
    _require_room(options, k, n_columns)
    return options


def require_plain(options: dict[str, Any], way: str) -> None:
    """Refuse the checked options that a summary of the rows cannot honour."""
    for name in ("trim", *SIZE_OPTIONS):
        if options[name] != METHODS["kmeans"][name]:
            raise InputError(f"{name} needs the rows in memory, and cannot be used with {way}")


def _require_room(options: dict[str, Any], k: int, n_columns: int) -> None:
    """Refuse a count whose records cannot all be kept."""
    solution = 3000 + 24 * k * n_columns  # With its start, its `Run` and its random stream.
    bytes_for_each = {
        "n_init": solution,
        "population_size": solution,
        "n_recombinations": solution,
        "n_generations": solution * options.get("population_size", 0),
        "n_candidates": 32 * n_columns,
        "n_swaps": 32,
    }
    for name, size in bytes_for_each.items():
        if count := options.get(name):
            require_memory(count * size, f"{name}={count:,}")


def _as_centers(init: Any, k: int, n_columns: int) -> Array:
    centers = as_matrix(init, "init")
    if centers.shape != (k, n_columns):
        raise InputError(
            f"init has shape {centers.shape}, but {k} clusters of data with {n_columns} columns "
            f"need {(k, n_columns)}"
        )
    return centers.toarray() if is_sparse(centers) else centers


def objective_of(options: dict[str, Any]) -> Objective:
    """What checked options ask a fit to minimise."""
    return BY_METRIC[options.get("metric", "euclidean")](options.get("trim", 0.0))


def seeding_of(init: str | Array | None, n_candidates: int | None = None) -> Any:
    """The seeding for a checked `init`, or None if there is none."""
    if n_candidates:
        return partial(plus_plus, n_candidates=n_candidates)
    if isinstance(init, str):
        return seeding.BY_NAME[init]
    return None if init is None else seeding.Given(init)


def run_method(
    task: Task, method: str, options: dict[str, Any], started: float, origin: Array
) -> tuple[Outcome, LocalSearch]:
    """Run a method. Also returns the local search whose optimum it promises, within its limits.

    Args:
        options: Checked, with any `init` array in the units of the task.
        started: When the fit began, on `search_clock`.
        origin: What was subtracted from the task's rows.
    """
    options = {name: value for name, value in options.items() if name not in _PROBLEM}
    init = seeding_of(options.pop("init"), options.pop("n_candidates", None))
    time_limit = options.pop("time_limit", None)
    deadline = np.inf if time_limit is None else started + time_limit
    stopping = Stopping(options.pop("max_iter", None), options.pop("tol", 0.0), deadline)
    rule = options.pop("local_search", method if method in LOCAL_SEARCHES else "hartigan-wong")
    local_search = LocalSearch(rule, stopping, options.pop("quick_transfer", False), origin)
    if method == "kmeans":
        outcome = solve(task, init=init, stopping=stopping, **options)
    elif method == "random-swap":
        outcome = random_swap(task, init=init, **options)
    elif method == "genetic-pnn":
        outcome = genetic_pnn(task, init=init, **options)
    elif method == "rec-hw":
        options["recombination_init"] = seeding.BY_NAME[options["recombination_init"]]
        outcome = rec_hw(task, init=init, local_search=local_search, **options)
    else:
        outcome = restarts(task, init, local_search, **options)
    return outcome, local_search
