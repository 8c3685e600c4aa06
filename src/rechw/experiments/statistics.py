"""Intervals over runs, and rank tests over data sets."""

from collections.abc import Sequence
from itertools import combinations
from statistics import mean, stdev
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

from rechw.result import Array

# Two sums over one partition differ in their last bits. Costs that agree this far are a tie.
TIE_DECIMALS = 9


class Estimate(NamedTuple):
    """A mean, and the half-width of its 95% interval (None for a single value)."""

    mean: float
    margin: float | None


class PairTest(NamedTuple):
    """Wilcoxon's signed-rank test of two methods. `wins` and `losses` are the first one's."""

    first: str
    second: str
    wins: int
    losses: int
    p_value: float
    holm_p_value: float


class RankTests(NamedTuple):
    """How methods rank over data sets. A test that needs more methods or sets is left out.

    Attributes:
        mean_ranks: By method; 1 is the best on every set.
        friedman_p_value: For three or more methods on two or more sets.
        wilcoxon: Each pair of methods, on two or more sets.
    """

    mean_ranks: dict[str, float]
    friedman_p_value: float | None
    wilcoxon: tuple[PairTest, ...]


def margin(deviation: float, n: int) -> float:
    """The half-width of Student's 95% interval for the mean of n values."""
    return float(stats.t.ppf(0.975, n - 1) * deviation / np.sqrt(n))


def estimate(values: Any) -> Estimate:
    """The mean of `values` and its margin. Arithmetic is exact, so equal values give 0."""
    values = [float(value) for value in values]
    return Estimate(mean(values), margin(stdev(values), len(values)) if len(values) > 1 else None)


def rank_tests(costs: Any, methods: Sequence[str]) -> RankTests:
    """Rank `methods` by `costs`, (data sets, methods), where lower is better.

    Each row is divided by its largest absolute value, so that a set's units do not matter.
    """
    costs = np.asarray(costs, np.float64)
    sizes = np.abs(costs).max(axis=1, keepdims=True)
    costs = np.round(costs / np.where(sizes > 0, sizes, 1), TIE_DECIMALS)
    mean_ranks = dict(
        zip(methods, stats.rankdata(costs, axis=1).mean(axis=0).tolist(), strict=True)
    )
    if len(costs) < 2:
        return RankTests(mean_ranks, None, ())
    return RankTests(mean_ranks, _friedman(costs), _wilcoxon(costs, methods))


def _friedman(costs: Array) -> float | None:
    if costs.shape[1] < 3:
        return None
    return float(stats.friedmanchisquare(*costs.T).pvalue) if np.ptp(costs, axis=1).any() else 1.0


def _wilcoxon(costs: Array, methods: Sequence[str]) -> tuple[PairTest, ...]:
    pairs = list(combinations(range(len(methods)), 2))
    differences = [costs[:, a] - costs[:, b] for a, b in pairs]
    raw = [float(stats.wilcoxon(d[d != 0]).pvalue) if d.any() else 1.0 for d in differences]
    return tuple(
        PairTest(methods[a], methods[b], int((d < 0).sum()), int((d > 0).sum()), p, adjusted)
        for (a, b), d, p, adjusted in zip(pairs, differences, raw, _holm(raw), strict=True)
    )


def _holm(p_values: list[float]) -> list[float]:
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(np.sort(p_values) * np.arange(len(order), 0, -1))
    return adjusted.clip(max=1).tolist()
