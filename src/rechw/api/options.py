"""Checks a method's options and turns them into the search that they describe."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from rechw import seeding
from rechw.errors import InputError
from rechw.limits import require_memory
from rechw.local import LocalSearch
from rechw.local.stopping import Stopping
from rechw.methods import EFFORTS, LOCAL_SEARCHES, METHODS, SEEDINGS
from rechw.result import Array
from rechw.search.effort import best_effort
from rechw.search.genetic import genetic_pnn
from rechw.search.random_swap import random_swap
from rechw.search.recombinator import rec_hw
from rechw.search.restarts import restarts
from rechw.search.task import Outcome, Task
from rechw.seeding.plus_plus import plus_plus
from rechw.validation import as_amount, as_choice, as_count, as_matrix, is_sparse

# One kernel call rates them all, and cannot be interrupted.
MAX_CANDIDATES = 1000


def _as_switch(value: Any, name: str) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{name} must be True or False; got {value!r}")
    return bool(value)


_CHECKS: dict[str, Callable[[Any, str], Any]] = {
    "effort": partial(as_choice, choices=EFFORTS),
    "init": partial(as_choice, choices=SEEDINGS),
    "local_search": partial(as_choice, choices=LOCAL_SEARCHES),
    "max_iter": as_count,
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
    "weighted_pool": _as_switch,
}


def checked_options(method: str, given: dict[str, Any], k: int, n_columns: int) -> dict[str, Any]:
    """All of the method's options. `init` is a seeding's name, None or a (k, D) array."""
    defaults = METHODS[as_choice(method, "method", METHODS)]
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
    if options.get("n_candidates") and str(options["init"]) != "k-means++":
        raise InputError("n_candidates applies only to init='k-means++'")
    if (options.get("n_candidates") or 0) > MAX_CANDIDATES:
        raise InputError(f"n_candidates is more than the limit of {MAX_CANDIDATES:,}")
    if options.get("weighted_pool") and options["recombination_init"] != "k-means++":
        raise InputError("weighted_pool applies only to recombination_init='k-means++'")
    _require_room(options, k, n_columns)
    return options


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


def hartigan_finish(method: str, options: dict[str, Any], started: float) -> LocalSearch | None:
    """Hartigan's rule within the caller's limits, if the method promises an optimum of it."""
    rule = options.get("local_search", method)
    if rule in LOCAL_SEARCHES and rule != "hartigan-wong":
        return None
    time_limit = options.get("time_limit")
    deadline = np.inf if time_limit is None else started + time_limit
    stopping = Stopping(options.get("max_iter"), options.get("tol", 0.0), deadline)
    return LocalSearch("hartigan-wong", stopping)


def run_method(task: Task, method: str, options: dict[str, Any]) -> Outcome:
    """Run a method with checked options, whose `init` array is in the units of the task."""
    options = dict(options)
    init, n_candidates = options.pop("init"), options.pop("n_candidates", None)
    if n_candidates:
        init = partial(plus_plus, n_candidates=n_candidates)
    elif isinstance(init, str):
        init = seeding.BY_NAME[init]
    elif init is not None:
        init = seeding.Given(init)
    if method == "random-swap":
        return random_swap(task, init=init, **options)
    if method == "genetic-pnn":
        return genetic_pnn(task, init=init, **options)
    stopping = Stopping(options.pop("max_iter"), options.pop("tol"))
    if method == "kmeans":
        return best_effort(task, init=init, stopping=stopping, **options)
    if method == "rec-hw":
        options["recombination_init"] = seeding.BY_NAME[options["recombination_init"]]
        options["local_search"] = LocalSearch(options["local_search"], stopping)
        return rec_hw(task, init=init, **options)
    local_search = LocalSearch(method, stopping, options.pop("quick_transfer", False))
    return restarts(task, init, local_search, **options)
