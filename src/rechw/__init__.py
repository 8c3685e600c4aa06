"""Near-optimal k-means in the time that other tools take to give a poor one."""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from rechw.forks import delaying_forks

if TYPE_CHECKING:
    from rechw import (  # noqa: F401
        datasets,
        distributed,
        errors,
        experiments,
        methods,
        metrics,
        plots,
        preprocessing,
        profiles,
        report,
    )
    from rechw.api.batch import BatchResult, kmeans_batch
    from rechw.api.compatible import MiniBatchKMeans, k_means, kmeans_plusplus
    from rechw.api.estimators import (
        GeneticPNN,
        HartiganWong,
        KMeans,
        Lloyd,
        NieKMeans,
        RandomSwap,
        RecHW,
    )
    from rechw.api.function import kmeans
    from rechw.certificate import certify
    from rechw.choosing import choose_k
    from rechw.errors import InputError
    from rechw.indexing import train_ivf
    from rechw.io.reading import read_table
    from rechw.model import Clustering, Model, cluster_table
    from rechw.result import Result

__all__ = [
    "BatchResult",
    "Clustering",
    "GeneticPNN",
    "HartiganWong",
    "InputError",
    "KMeans",
    "Lloyd",
    "MiniBatchKMeans",
    "Model",
    "NieKMeans",
    "RandomSwap",
    "RecHW",
    "Result",
    "certify",
    "choose_k",
    "cluster_table",
    "datasets",
    "experiments",
    "k_means",
    "kmeans",
    "kmeans_batch",
    "kmeans_plusplus",
    "metrics",
    "plots",
    "preprocessing",
    "read_table",
    "train_ivf",
]

# Names load on first use, so that the command starts without NumPy, Numba or scikit-learn.
_HOMES = {
    **dict.fromkeys(
        ["GeneticPNN", "HartiganWong", "KMeans", "Lloyd", "NieKMeans", "RandomSwap", "RecHW"],
        "api.estimators",
    ),
    **dict.fromkeys(["BatchResult", "kmeans_batch"], "api.batch"),
    **dict.fromkeys(["MiniBatchKMeans", "k_means", "kmeans_plusplus"], "api.compatible"),
    **dict.fromkeys(["Clustering", "Model", "cluster_table"], "model"),
    "InputError": "errors",
    "Result": "result",
    "certify": "certificate",
    "choose_k": "choosing",
    "kmeans": "api.function",
    "train_ivf": "indexing",
    "read_table": "io.reading",
}


def _imported(module: str) -> Any:
    with delaying_forks():
        return import_module(module)


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return _imported("importlib.metadata").version(__name__)
    if name in _HOMES:
        return getattr(_imported(f"{__name__}.{_HOMES[name]}"), name)
    if name.isidentifier() and not name.startswith("_") and find_spec(f"{__name__}.{name}"):
        return _imported(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
