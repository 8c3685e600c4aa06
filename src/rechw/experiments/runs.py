"""One run: a method on a data set with a seed, timed and scored."""

import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from rechw import metrics
from rechw._numba import timing_preparation
from rechw.api.function import kmeans
from rechw.errors import InputError
from rechw.experiments.dataset import Dataset
from rechw.experiments.journal import digest
from rechw.methods import METHODS
from rechw.result import Result
from rechw.validation import as_choice

TRUE_CENTERS = "truth"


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
    if not np.isfinite(result.inertia):
        raise InputError("the SSE is too large for float64; scale the data first")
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
        **{name: data.agreement(index, result.labels) for name, index in indices.items()},
    }
