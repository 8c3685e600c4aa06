"""Weighted statistics of every column at once, from a sample of rows that may have blanks."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from rechw.result import Array

_MOST_ROWS, _LEAST_ROWS, _MOST_CELLS = 20_000, 1000, 2**21


@dataclass(frozen=True, eq=False)
class Sample:
    """Some rows of a matrix.

    Attributes:
        X: (n, M) numbers, with NaN for blanks.
        weights: (n,).
        rows: Where the first of them stand in the matrix. Any others are its extremes.
        dtype: The kind of float that the matrix is clustered in.
    """

    X: Array
    weights: Array
    rows: Array
    dtype: np.dtype

    @classmethod
    def drawn(cls, X: Array, weights: Array | None, with_extremes: bool = False) -> Self:
        """The same rows every time. `with_extremes` adds two of no weight that bound all of X."""
        weights = np.ones(len(X)) if weights is None else weights / weights.max()
        counted = np.flatnonzero(weights)
        size = np.clip(_MOST_CELLS // max(1, X.shape[1]), _LEAST_ROWS, _MOST_ROWS)
        rows = counted
        if len(counted) > size:
            rows = np.sort(np.random.default_rng(0).choice(counted, size, replace=False))
        values, masses = X[rows].astype(np.float64), weights[rows]
        if with_extremes and len(rows) < len(counted):
            ends = _finite_extremes(X if len(counted) == len(X) else X[counted])
            values, masses = np.vstack([values, ends]), np.r_[masses, 1e-12, 1e-12]
        values[~np.isfinite(values)] = np.nan
        return cls(values, masses, rows, np.dtype(np.float32 if X.dtype == np.float32 else float))

    def of(self, X: Array) -> Self:
        """Other values for the same rows."""
        return replace(self, X=X)

    @property
    def tail(self) -> float:
        """The share at either end that may be wild: 5%, and from ten rows on at least one row."""
        return max(0.05, 1.01 / len(self.X)) if len(self.X) >= 10 else 0.0

    def quantiles(self, shares: Sequence[float]) -> Array:
        """(len(shares), M) values that occur, or NaN for a column of blanks."""
        ordered, masses = self._sorted
        places = [(masses < share * masses[:, -1:]).sum(axis=1) for share in shares]
        return ordered[np.arange(len(ordered)), places]

    def moments(self) -> tuple[Array, Array]:
        """(M,) means and standard deviations."""
        mean = self._mean(self.X)
        unit = np.fmax.reduce(np.abs(self.X - mean), axis=0, initial=np.finfo(float).tiny)
        return mean, unit * np.sqrt(self._mean(((self.X - mean) / unit) ** 2))

    def skewness(self) -> Array:
        mean, spread = self.moments()
        scores = (self.X - mean) / np.where(spread, spread, 1)
        return self._mean(scores * scores * scores)

    @cached_property
    def _sorted(self) -> tuple[Array, Array]:
        """(M, n) each column in order with its blanks last, and the running weight."""
        columns = np.ascontiguousarray(self.X.T)
        if (self.weights == 1).all():
            columns = np.sort(columns)
            return columns, np.cumsum(~np.isnan(columns), axis=1)
        order = np.argsort(columns)
        columns = np.take_along_axis(columns, order, axis=1)
        return columns, np.cumsum(self.weights[order] * ~np.isnan(columns), axis=1)

    def _mean(self, values: Array) -> Array:
        masses = self.weights[:, None] * ~np.isnan(values)
        return np.nansum(values * (masses / masses.sum(axis=0).clip(1e-300)), axis=0)


def _finite_extremes(X: Array) -> Array:
    """(2, M) the least and the greatest finite number of each column."""
    ends = np.array([np.fmin.reduce(X), np.fmax.reduce(X)])
    return _finite_extremes(np.where(np.isinf(X), np.nan, X)) if np.isinf(ends).any() else ends
