"""A method from outside rechw: the caller's function, or a scikit-learn style estimator."""

import inspect
from collections.abc import Collection, Mapping
from copy import deepcopy
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from rechw.errors import InputError
from rechw.experiments.builtin import method_text
from rechw.experiments.dataset import Dataset
from rechw.experiments.journal import digest
from rechw.experiments.starting_centers import custom_seeding, with_starting_centers
from rechw.experiments.user_code import SEED_PARAMETERS, call, failures_explained, takes
from rechw.result import Array
from rechw.validation import as_matrix, is_sparse

# In order of preference: SpectralClustering has n_components too, with another meaning.
K_PARAMETERS = ("n_clusters", "n_components", "k")
_CANNOT_WEIGH = "the rows have weights, but the method has no sample_weight parameter"


class ExternalResult(NamedTuple):
    """(N,) labels of any kind, and what the method says of its iterations, if anything."""

    labels: Array
    n_iter: int | None
    converged: bool | None


@dataclass(frozen=True)
class ExternalMethod:
    """A function `(X, k, seed)`, an estimator or an estimator class, with keyword options."""

    name: str
    code: Any
    options: Mapping[str, Any] = field(default_factory=dict)

    runs_user_code = True

    def __post_init__(self) -> None:
        is_class = inspect.isclass(self.code)
        if not hasattr(self.code, "fit") and (is_class or not callable(self.code)):
            raise InputError(f"{self.name} is neither a function nor an estimator with fit(X)")
        custom_seeding(self.options)  # A wrong import path fails now, before any run.
        reserved = list(SEED_PARAMETERS)
        if hasattr(self.code, "fit"):
            reserved += _k_parameter(self.code)
        for option in self.options.keys() & reserved:
            raise InputError(f"leave {option} out of {self}: the comparison sets K and the seed")

    def __str__(self) -> str:
        return method_text(self.name, self.options)

    @property
    def fingerprint(self) -> str:
        """Of the name and the options. It cannot see into the code."""
        return digest([self.name, dict(self.options)])

    def fit(self, data: Dataset, seed: int, n_jobs: int | None) -> ExternalResult:
        """Cluster `data`, whose rows the code may change. `timed_fit` applies `n_jobs`."""
        options = with_starting_centers(self.options, data, seed)
        if hasattr(self.code, "fit"):
            return _fit_estimator(self.code, options, data, seed)
        if data.weights is not None and not takes(self.code, "sample_weight"):
            raise InputError(_CANNOT_WEIGH)
        return _result(call(self.code, data.X, data.k, seed, data.weights, **options), data)


def _parameter_names(estimator: Any) -> Collection[str]:
    """What can be set on an estimator, or passed to an estimator class."""
    if not inspect.isclass(estimator):
        return _declared_parameters(estimator).keys() | vars(estimator).keys()
    names: set[str] = set()
    for owner in estimator.__mro__[:-1]:
        parameters = inspect.signature(owner).parameters
        names.update(parameters)
        # A subclass with **kwargs, such as bkmeans', passes them on to its parent.
        if all(each.kind != each.VAR_KEYWORD for each in parameters.values()):
            break
    return names


def _declared_parameters(estimator: Any) -> dict[str, Any]:
    return estimator.get_params() if hasattr(estimator, "get_params") else {}


def _last_step(estimator: Any) -> tuple[str, Any]:
    """The part of `estimator` that clusters, and the prefix of that part's parameters."""
    if isinstance(estimator, Pipeline):
        name, step = estimator.steps[-1]
        return f"{name}__", step
    return "", estimator


def _k_parameter(estimator: Any) -> list[str]:
    """The one parameter that sets the number of clusters, or none."""
    prefix, step = _last_step(estimator)
    return [prefix + name for name in K_PARAMETERS if name in _parameter_names(step)][:1]


def _configured(estimator: Any, options: dict[str, Any], k: int, seed: int) -> Any:
    """A new estimator with these options, K and seed. The caller's own is not changed."""
    names = _parameter_names(estimator)
    seeded = [name for name in names if name.rpartition("__")[2] in SEED_PARAMETERS]
    settings = options | dict.fromkeys(_k_parameter(estimator), k) | dict.fromkeys(seeded, seed)
    if inspect.isclass(estimator):
        return estimator(**settings)
    if unknown := options.keys() - names:
        raise TypeError(f"it has no parameter {', '.join(sorted(unknown))}")
    if settings and settings.keys() <= _declared_parameters(estimator).keys():
        return clone(estimator).set_params(**settings)
    fresh = deepcopy(estimator)
    vars(fresh).update(settings)
    return fresh


def _fit_estimator(
    estimator: Any, options: dict[str, Any], data: Dataset, seed: int
) -> ExternalResult:
    with failures_explained("the estimator cannot be set up"):
        estimator = _configured(estimator, options, data.k, seed)
    prefix, step = _last_step(estimator)
    weighting = {} if data.weights is None else {f"{prefix}sample_weight": data.weights.copy()}
    if weighting and not takes(step.fit, "sample_weight"):
        raise InputError(_CANNOT_WEIGH)
    with failures_explained(f"the fit failed with seed {seed}"):
        estimator.fit(data.X, **weighting)
        step = _last_step(estimator)[1]  # A pipeline may have replaced its steps with copies.
        has_to_predict = _attribute(step, "labels") is None and hasattr(estimator, "predict")
        predicted = estimator.predict(data.X) if has_to_predict else None
    return _result(step, data, predicted)


def _attribute(source: Any, *names: str) -> Any:
    """The first of these attributes that `source` has, with or without a final underscore."""
    values = (getattr(source, name + end, None) for name in names for end in ("_", ""))
    return next((value for value in values if value is not None), None)


def _result(returned: Any, data: Dataset, predicted: Any = None) -> ExternalResult:
    """From labels, centres, a tuple that holds either, or an object that has either."""
    found = _attribute(returned, "labels", "cluster_centers", "centers")
    if predicted is not None:
        candidates = [predicted]
    elif found is not None:
        candidates = [found]
    else:
        candidates = list(returned) if isinstance(returned, tuple) and returned else [returned]
    n_iter, converged = (getattr(returned, name, None) for name in ("n_iter_", "converged_"))
    return ExternalResult(
        _labels(candidates, data),
        int(n_iter) if isinstance(n_iter, Integral) else None,
        bool(converged) if isinstance(converged, bool | np.bool_) else None,
    )


def _labels(candidates: list[Any], data: Dataset) -> Array:
    """The candidate that has one value for each row, or else the nearest of K centres."""
    n_rows, n_columns = data.X.shape
    with failures_explained("the result is not an array"):
        arrays = [each.toarray() if is_sparse(each) else np.asarray(each) for each in candidates]
    for array in arrays:
        if array.shape == (n_rows,):
            return array
    for array in arrays:
        if array.shape == (data.k, n_columns):
            return data.assign(as_matrix(array, "the method's centres"))
    got = f"shape {arrays[0].shape}" if arrays[0].ndim else type(candidates[0]).__name__
    raise InputError(
        f"the method must give labels of shape {(n_rows,)} or centres of shape "
        f"{(data.k, n_columns)}; got {got}"
    )
