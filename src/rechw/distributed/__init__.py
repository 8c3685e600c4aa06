"""K-means on Dask arrays and data frames. Importing this module does not import Dask.

`X` is a Dask array or data frame. `sample_weight` is None, a number, an array in memory, or a
Dask array or series. Work runs on the current Dask client, or on Dask's threads without one.
"""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from rechw.errors import InputError
from rechw.forks import delaying_forks
from rechw.result import Result

if TYPE_CHECKING:
    from rechw.api.predicting import Predictor


def is_dask(X: Any) -> bool:
    """Whether X is a Dask collection. If Dask was never imported, it cannot be."""
    dask = sys.modules.get("dask")
    return dask is not None and dask.is_dask_collection(X)


def require_dask(*also: str) -> None:
    """Raise an `InputError` that says what to install if Dask or a module of `also` is absent."""
    for module in ("dask", "distributed", *also):
        if find_spec(module) is None:
            raise InputError(
                f'this needs {module}; in your clone of rechw, run: pip install -e ".[dask]"'
            )


def fit(
    X: Any,
    k: int,
    *,
    sample_weight: Any = None,
    n_jobs: int | None = None,
    random_state: Any = None,
    progress: Callable[[float, float], None] | None = None,
    **options: Any,
) -> Result:
    """Cluster Dask data as `rechw.kmeans` does with its default method, and the same options.

    The result's `labels` are a lazy Dask array. `trim` and size limits are refused.
    """
    with delaying_forks():
        from rechw.distributed.fitting import fit_blocks

    return fit_blocks(X, k, sample_weight, n_jobs, random_state, progress, options)


def predict(X: Any, predictor: "Predictor") -> Any:
    """The nearest centre of each row, as a lazy (N,) Dask array."""
    with delaying_forks():
        from rechw.distributed.assigning import lazy_labels

    return lazy_labels(X, predictor)


def transform(X: Any, predictor: "Predictor") -> Any:
    """The distance from each row to each centre, as a lazy (N, K) Dask array."""
    with delaying_forks():
        from rechw.distributed.assigning import lazy_distances

    return lazy_distances(X, predictor)


def score(X: Any, predictor: "Predictor", sample_weight: Any = None) -> float:
    """Minus the inertia of X about its nearest centres, as in scikit-learn. It reads X once."""
    with delaying_forks():
        from rechw.distributed.assigning import total_cost

    return -total_cost(X, predictor, sample_weight)


@contextmanager
def cluster(
    address: str | None = None, *, n_workers: int | None = None, memory_limit: str | int = "auto"
) -> Iterator[Any]:
    """A Dask client, current inside the block.

    With an address it connects to that scheduler and leaves it running. Without one it starts
    `n_workers` single-threaded processes on loopback, with no dashboard, and stops them after.
    """
    require_dask(*([] if address else ["cryptography"]))
    with delaying_forks():
        from rechw.distributed.clients import connected, local

    with connected(address) if address else local(n_workers, memory_limit) as client:
        yield client
