"""The one table of method names and their options. It imports nothing, so help texts can use it."""

from typing import Any

EFFORTS = ("fast", "normal", "high")

METRICS = ("euclidean", "cosine")

# Each has kernels of its own. Other integers are clustered as float64.
INPUT_KINDS = ("float64", "float32", "sparse", "uint8", "int8", "float16")

SEEDINGS = (
    "random",
    "maximin",
    "k-means++",
    "k-means++1",
    "k-means++B",
    "global",
    "bradley-fayyad",
    "refine",
    "density-peaks",
)

LOCAL_SEARCHES = ("hartigan-wong", "voronoi-hartigan-wong", "lloyd", "nie")

SIZE_OPTIONS = ("min_size", "max_size", "balance")

_STOPPING = {"max_iter": None, "tol": 0.0}
_REPEATED = {"init": "k-means++", "n_candidates": None, "n_init": 1, **_STOPPING}

# Each method's options, with their defaults.
METHODS: dict[str, dict[str, Any]] = {
    "kmeans": {
        "metric": "euclidean",
        "trim": 0.0,
        **dict.fromkeys(SIZE_OPTIONS),
        "effort": "normal",
        "time_limit": None,
        "init": None,
        "n_init": "auto",
        **_STOPPING,
    },
    "rec-hw": {
        "population_size": 10,
        "n_recombinations": 30,
        "init": "refine",
        "recombination_init": "k-means++",
        "mutation": True,
        "weighted_pool": False,
        "local_search": "hartigan-wong",
        **_STOPPING,
    },
    **dict.fromkeys(LOCAL_SEARCHES, _REPEATED),
    "hartigan-wong": {**_REPEATED, "quick_transfer": True},
    "random-swap": {"init": "random", "n_swaps": 5000},
    "genetic-pnn": {"population_size": 10, "n_generations": 20, "init": "k-means++"},
}
