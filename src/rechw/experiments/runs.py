"""One run: a method on a data set with a seed, timed and scored."""

import hashlib
import json
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np

from rechw import metrics
from rechw.api.function import kmeans
from rechw.errors import InputError
from rechw.kernels.jit import timing_preparation
from rechw.methods import METHODS
from rechw.metrics.labels import as_labels
from rechw.points.nearest import nearest_labels
from rechw.points.sums import cluster_sums
from rechw.result import Array, Result
from rechw.validation import as_choice, as_cluster_count, as_matrix, as_weights, is_sparse
from rechw.workers import Workers

TRUE_CENTERS = "truth"


class Dataset:
    """Rows to cluster, with whatever is known of their true clusters.

    Args:
        X: (N, D) dense or sparse.
        k: The number of clusters. Default: as many as `centers` or `labels` has.
        labels: (N,) the true cluster of each row.
        centers: (K, D) the true centres. Without `labels`, each row belongs to its nearest.
        sample_weight: (N,) each row's weight in the SSE. The other indices count rows.
    """

    def __init__(
        self,
        X: Any,
        k: int | None = None,
        *,
        labels: Any = None,
        centers: Any = None,
        sample_weight: Any = None,
    ) -> None:
        self.X = as_matrix(X)
        n_rows, n_columns = self.X.shape
        self.weights = None if sample_weight is None else as_weights(sample_weight, n_rows)
        self.centers = None if centers is None else as_matrix(centers, "centers")
        self.labels = None if labels is None else as_labels(labels, n_rows).codes
        if self.centers is not None:
            if self.centers.shape[1] != n_columns:
                raise InputError(
                    f"the true centres have {self.centers.shape[1]} columns; X has {n_columns}"
                )
            k = len(self.centers) if k is None else k
            if self.labels is None:
                self.labels = self.assign(self.centers)
        if k is None:
            if self.labels is None:
                raise InputError("the number of clusters is needed where there are no true labels")
            k = int(self.labels.max()) + 1
        self.k = as_cluster_count(k, n_rows)

    @cached_property
    def fingerprint(self) -> str:
        return digest([self.X, self.k, self.labels, self.centers, self.weights])

    def assign(self, centers: Array) -> Array:
        """(N,) the nearest of `centers` to each row."""
        with Workers() as workers:
            return nearest_labels(self.X, centers, workers)

    def true_centers(self) -> Array:
        """The given centres, or else the mean of each true cluster."""
        if self.centers is not None:
            return self.centers
        if self.labels is None:
            raise InputError(f"init={TRUE_CENTERS} needs true labels or centres")
        return self.means(self.labels)

    def means(self, labels: Array) -> Array:
        """The plain mean of each cluster of `labels`."""
        weights = as_weights(None, len(labels))
        sums, sizes = cluster_sums(self.X, weights, labels, int(labels.max()) + 1)
        return sums / sizes.clip(1)[:, None]

    def centroid_index(self, centers: Array, labels: Array) -> int | None:
        """CI against the true centres, or else GCI against the true labels."""
        if self.centers is not None:
            return metrics.centroid_index(self.centers, centers)
        if self.labels is not None:
            return metrics.generalized_centroid_index(self.labels, labels)
        return None


@dataclass(frozen=True)
class Method:
    """A method of `rechw.kmeans` with its options. `init="truth"` starts at the true centres."""

    name: str = "kmeans"
    options: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        defaults = METHODS[as_choice(self.name, "method", METHODS)]
        for option in self.options:
            as_choice(option, f"{self.name} option", defaults)

    @classmethod
    def parse(cls, text: str) -> Self:
        """From `name` or `name:option=value,option=value`."""
        name, _, settings = text.partition(":")
        options = {}
        for setting in filter(None, settings.split(",")):
            option, equals, value = (part.strip() for part in setting.partition("="))
            option = option.replace("-", "_")
            if not equals or option in options:
                raise InputError(f"write each option once, as option=value; got {text!r}")
            options[option] = _parse_value(value)
        return cls(name.strip(), options)

    def __str__(self) -> str:
        settings = ",".join(
            f"{option}={value if np.ndim(value) == 0 else 'array'}"
            for option, value in self.options.items()
        )
        return f"{self.name}:{settings}" if settings else self.name

    @property
    def fingerprint(self) -> str:
        return digest([self.name, METHODS[self.name] | dict(self.options)])

    def fit(self, data: Dataset, seed: int, n_jobs: int | None) -> Result:
        options = dict(self.options)
        if isinstance(options.get("init"), str) and options["init"] == TRUE_CENTERS:
            options["init"] = data.true_centers()
        return kmeans(
            data.X,
            data.k,
            method=self.name,
            sample_weight=data.weights,
            n_jobs=n_jobs,
            random_state=seed,
            **options,
        )


def _parse_value(text: str) -> Any:
    for number in (int, float):
        with suppress(ValueError):
            return number(text)
    return {"true": True, "false": False, "none": None}.get(text.lower(), text)


def digest(value: Any) -> str:
    """A hash of plain values and arrays that is the same in every process."""

    def describe(item: Any) -> Any:
        if is_sparse(item):
            return [item.shape, item.data, item.indices, item.indptr]
        array = np.ascontiguousarray(item)
        return [array.dtype.str, array.shape, hashlib.sha256(array.data).hexdigest()]

    return hashlib.sha256(json.dumps(value, default=describe, sort_keys=True).encode()).hexdigest()


def timed_fit(method: Method, data: Dataset, seed: int, n_jobs: int | None) -> tuple[Result, float]:
    """A fit and its seconds. One that spent over 1% on compiling or loading kernels is redone."""
    for _ in range(3):  # Bounded, since another thread of a Dask worker may be the one compiling.
        compiling: list[float] = []
        with timing_preparation(compiling.append):
            start = time.perf_counter()
            result = method.fit(data, seed, n_jobs)
            seconds = time.perf_counter() - start
        if sum(compiling) <= 0.01 * seconds:
            break
    return result, seconds


def measure(method: Method, seed: int, n_jobs: int | None, data: Dataset) -> dict[str, Any]:
    """What a record says of one run. Indices that need the truth are None without it."""
    result, seconds = timed_fit(method, data, seed, n_jobs)
    indices = {
        "acc": metrics.accuracy,
        "nmi": metrics.nmi,
        "f_score": metrics.f_score,
        "ari": metrics.ari,
    }
    return {
        "sse": float(result.inertia),
        "n_iter": int(result.n_iter),
        "converged": bool(result.converged),
        "seconds": seconds,
        "ci": data.centroid_index(result.centers, result.labels),
        **{
            name: None if data.labels is None else index(data.labels, result.labels)
            for name, index in indices.items()
        },
    }
