"""Limits on the sizes of clusters. A size is a number of rows or, with weights, their total."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rechw.errors import InputError
from rechw.result import Array
from rechw.validation import as_amount

# A sum of weights may pass a limit by this share, which is rounding.
ROUNDING = 1e-12
# With uneven weights, `balance=0` aims to come within this share of an average row's weight.
_EVEN_ENOUGH = 0.05


@dataclass(frozen=True, eq=False)
class SizeLimits:
    """The (K,) least and most that each cluster may hold.

    Attributes:
        is_strict: False if the nearest sizes that can be found will do.
    """

    least: Array
    most: Array
    is_strict: bool = True

    @property
    def are_alike(self) -> bool:
        """Whether all clusters have the same limits, so that their order is free."""
        return bool((self.least == self.least[0]).all() and (self.most == self.most[0]).all())

    def take(self, clusters: Array) -> "SizeLimits":
        return replace(self, least=self.least[clusters], most=self.most[clusters])

    def scaled(self, factor: float) -> "SizeLimits":
        return replace(self, least=self.least * factor, most=self.most * factor)

    def widened_to(self, step: float) -> "SizeLimits":
        """Out to whole multiples of a step."""
        least, most = np.floor(self.least / step + 1e-9), np.ceil(self.most / step - 1e-9)
        return SizeLimits(least, np.maximum(most, 1)).scaled(step)

    def for_rows(self, weights: Array) -> tuple[Array, "SizeLimits"]:
        """Each row's load, and finite limits on loads that leave no cluster empty.

        Rows of equal weight have a load of 1, and whole numbers as limits.
        """
        lightest = weights.min()
        least = np.maximum(self.least, lightest) * (1 - ROUNDING / 2)
        most = np.minimum(self.most, weights.sum()) * (1 + ROUNDING / 2)
        if lightest < weights.max():
            return weights, replace(self, least=least, most=most)
        return np.ones(len(weights)), SizeLimits(np.ceil(least / lightest), most // lightest)

    def breaches(self, sizes: Array) -> Array:
        """How far each size lies outside its limits."""
        under, over = self.least * (1 - ROUNDING) - sizes, sizes - self.most * (1 + ROUNDING)
        return np.maximum(np.maximum(under, over), 0)

    def nearest(self, sizes: Array, total: float, whole: bool) -> Array:
        """Sizes like these that meet finite limits and add up to the total; `whole` numbers."""
        sizes = sizes.clip(self.least, self.most)
        missing = total - sizes.sum()
        room = np.cumsum(self.most - sizes if missing > 0 else sizes - self.least)
        shares = room * (missing / room[-1]) if room[-1] > 0 else room
        return sizes + np.diff(shares.round() if whole else shares, prepend=0)

    def require_met(self, sizes: Array) -> None:
        """Raise an InputError that gives these sizes, if they break strict limits."""
        if self.is_strict and (breaches := self.breaches(sizes)).any():
            worst, shown = int(breaches.argmax()), ", ".join(map(_number, sizes[:50]))
            raise InputError(
                "found no way to share these weights within the size limits. The nearest has "
                f"the sizes {shown}{', ...' * (len(sizes) > 50)}, where cluster {worst} holds "
                f"{_number(sizes[worst])} and may hold {_number(self.least[worst])} to "
                f"{_number(self.most[worst])}. Widen the limits, or raise the effort"
            )


def as_sizes(value: Any, name: str) -> float | tuple[float, ...]:
    """One size, or one for each cluster. Infinity is no limit."""
    is_one = isinstance(value, str) or not np.iterable(value)
    sizes = [
        math.inf if isinstance(each, float) and each == math.inf else as_amount(each, name)
        for each in ([value] if is_one else value)
    ]
    return sizes[0] if is_one else tuple(sizes)


def size_limits(
    weights: Array, k: int, min_size: Any = None, max_size: Any = None, balance: float | None = None
) -> SizeLimits | None:
    """The limits that checked options set for rows of these weights, or None if they set none.

    Raises:
        InputError: With the arithmetic, if that alone shows that they cannot be met.
    """
    if min_size is None and max_size is None and balance is None:
        return None
    weights = weights[weights > 0]
    least = _for_each(min_size, 0.0, k, "min_size")
    most = _for_each(max_size, np.inf, k, "max_size")
    limits = SizeLimits(least, most)
    _require_possible(limits, weights)
    if balance is None:
        return limits
    low, high, is_strict = _balanced_range(weights, k, balance)
    if not is_strict and (min_size is not None or max_size is not None):
        raise InputError("with uneven weights, balance=0 cannot be used with min_size or max_size")
    limits = SizeLimits(np.maximum(least, low), np.minimum(most, high), is_strict)
    if is_strict:
        _require_possible(limits, weights, f" (balance allows {_number(low)} to {_number(high)})")
    return limits


def _for_each(sizes: Any, default: float, k: int, name: str) -> Array:
    if np.ndim(sizes) and len(sizes) != k:
        raise InputError(
            f"{name} has {len(sizes)} sizes; give one, or one for each of {k} clusters"
        )
    return np.full(k, default if sizes is None else sizes, np.float64)


def _balanced_range(weights: Array, k: int, balance: float) -> tuple[float, float, bool]:
    """The least and the most size, and whether they are strict."""
    if weights.min() == weights.max():
        mean = len(weights) / k
        low = min(math.ceil(max(0, 1 - balance) * mean - 1e-9), math.floor(mean))
        high = max(math.floor(min(k, 1 + balance) * mean + 1e-9), math.ceil(mean))
        return low * weights[0], high * weights[0], True
    mean = weights.sum() / k
    if balance:
        return max(0, 1 - balance) * mean, (1 + balance) * mean, True
    margin = _EVEN_ENOUGH * weights.mean()
    if (weights == weights.round()).all():
        return math.floor(mean - margin // 1), math.ceil(mean + margin // 1), False
    return mean - margin, mean + margin, False


def _require_possible(limits: SizeLimits, weights: Array, note: str = "") -> None:
    k, total, lightest, heaviest = len(limits.least), weights.sum(), weights.min(), weights.max()
    are_rows = lightest == heaviest == 1
    held = f"there are {len(weights):,} rows" if are_rows else f"the weights total {_number(total)}"

    def refuse(reason: str) -> None:
        raise InputError(f"the size limits cannot be met: {reason}{note}")

    def added(sizes: Array) -> str:
        terms = f"{k:,} x {_number(sizes[0])} = " if (sizes == sizes[0]).all() else ""
        return terms + _number(sizes.sum())

    if len(weights) < k:
        refuse(f"{k:,} clusters need a row each, but {len(weights):,} have a positive weight")
    least, most = np.maximum(limits.least, lightest), limits.most
    if lightest == heaviest:  # Only whole rows count.
        least = np.ceil(least / lightest * (1 - ROUNDING / 2)) * lightest
        most = np.floor(most / lightest * (1 + ROUNDING / 2)) * lightest
    if most.sum() < total * (1 - ROUNDING):
        refuse(f"{k:,} clusters hold at most {added(most)}, but {held}")
    if least.sum() > total * (1 + ROUNDING):
        refuse(f"{k:,} clusters need at least {added(least)}, but {held}")
    if (is_crossed := least > most).any():
        at = is_crossed.argmax()
        refuse(f"cluster {at} needs at least {_number(least[at])}, and at most {_number(most[at])}")
    if heaviest > most.max() * (1 + ROUNDING):
        refuse(
            f"one row weighs {_number(heaviest)}, and no cluster holds over {_number(most.max())}"
        )


def _number(value: float) -> str:
    return f"{value:,.10g}"
