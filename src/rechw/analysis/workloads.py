"""Size limits on the clusters of a table, and what each cluster holds against them."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from rechw.errors import InputError
from rechw.methods import SIZE_OPTIONS
from rechw.result import Array
from rechw.sizes import as_sizes, size_limits


class Workloads(NamedTuple):
    """(K,) each cluster's total weight, or rows, and the least and most allowed, if any are."""

    totals: Array
    least: Array | None = None
    most: Array | None = None

    @classmethod
    def of(
        cls, labels: Array, weights: Array | None, k: int, options: Mapping[str, Any]
    ) -> "Workloads":
        weights = np.ones(len(labels)) if weights is None else weights
        totals = np.bincount(labels + 1, weights, k + 1)[1:]
        limits = size_limits(weights, k, **options)
        return (
            cls(totals, limits.least, limits.most) if limits and limits.is_strict else cls(totals)
        )

    def total(self, cluster: int) -> str:
        return _shown(self.totals[cluster])

    def allowed(self, cluster: int) -> str:
        """A cluster's limits in words; nothing if there are none."""
        if self.least is None or self.most is None:
            return ""
        least, most = self.least[cluster], self.most[cluster]
        if most == np.inf:
            return f"at least {_shown(least)}"
        return f"{_shown(least)} to {_shown(most)}" if least else f"at most {_shown(most)}"


def _shown(size: float) -> str:
    return f"{size:,.0f}" if size >= 1e6 else f"{size:,.6g}"


def size_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """Those of a fit's options that limit sizes, checked and as plain numbers."""
    given = [name for name in SIZE_OPTIONS if options.get(name) is not None]
    return {name: as_sizes(options[name], name) for name in given}


def require_same_unit(options: Mapping[str, Any], were_weights: bool, are_weights: bool) -> None:
    """A refit may take its model's sizes only if they count what they counted then."""
    if options.keys() - {"balance"} or (options and were_weights):
        if were_weights and not are_weights:
            raise InputError("the model's size limits are on weights; give weights=... again")
        if are_weights and not were_weights:
            raise InputError(
                "the model's size limits count rows; with weights=..., give new limits"
            )
