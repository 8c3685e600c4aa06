"""Ways to rescale or narrow the data before clustering. No fit of an array applies one."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from rechw import lengths
from rechw.blas import single_threaded_blas
from rechw.errors import InputError
from rechw.forks import delaying_forks
from rechw.limits import require_memory
from rechw.result import Array
from rechw.validation import (
    Matrix,
    as_amount,
    as_choice,
    as_count,
    as_matrix,
    as_weights,
    is_sparse,
)
from rechw.workers import Workers, row_blocks

__all__ = [
    "SCALINGS",
    "Projection",
    "Scaling",
    "fit_pca",
    "fit_scaling",
    "select_columns",
    "unit_rows",
]

SCALINGS = ("none", "max", "minmax", "standard", "unit")
# The relative spread that arithmetic leaves in a constant, by the bytes of a float.
ROUNDING = {4: 3 * 2.0**-23, 8: 16 * 2.0**-52}


@dataclass(frozen=True, eq=False)
class Scaling:
    """A fitted change of units: `(X - offset) / scale`, then unit-length rows for "unit".

    Attributes:
        method: One of `SCALINGS`.
        offset: (D,) what is subtracted from each column.
        scale: (D,) the positive number that each column is divided by.
    """

    method: str
    offset: Array
    scale: Array

    def transform(self, X: Any) -> Matrix:
        """X in scaled units. Sparse stays sparse and float32 stays float32."""
        X = checked_width(X, len(self.scale))
        if self.offset.any() or (self.scale != 1).any():
            X = self._shift_and_divide(X)
        return unit_rows(X) if self.method == "unit" else X

    def inverse_transform(self, centers: Any) -> Array:
        """Scaled centres in original units. For "unit" they stay mean directions."""
        return checked_width(centers, len(self.scale)) * self.scale + self.offset

    def _shift_and_divide(self, X: Matrix) -> Matrix:
        if is_sparse(X):
            if self.offset.any():
                raise InputError(
                    "this scaling was fitted on dense data, and its shift would fill a sparse X; "
                    "fit it on sparse data instead"
                )
            scaled = X.copy()
            scaled.data /= self.scale[X.indices]
            return scaled
        scaled = _empty_like(X)
        for block in cached_blocks(X):
            scaled[block] = (X[block] - self.offset) / self.scale
        return scaled


@dataclass(frozen=True, eq=False)
class Projection:
    """Fitted principal components.

    Attributes:
        mean: (D,) the column means.
        components: (d, D) orthonormal directions, by falling variance.
        variance_shares: (d,) the share of the total variance along each.
    """

    mean: Array
    components: Array
    variance_shares: Array

    @single_threaded_blas()
    def transform(self, X: Any) -> Array:
        """(N, d) coordinates along the components."""
        X = checked_width(X, len(self.mean))
        if is_sparse(X):
            return X @ self.components.T - self.mean @ self.components.T
        return np.vstack([(X[block] - self.mean) @ self.components.T for block in cached_blocks(X)])

    def inverse_transform(self, centers: Any) -> Array:
        """Projected centres in the original columns."""
        with single_threaded_blas():
            return checked_width(centers, len(self.components)) @ self.components + self.mean


def no_scaling(n_columns: int) -> Scaling:
    return Scaling("none", np.zeros(n_columns), np.ones(n_columns))


def fit_scaling(X: Any, method: str = "standard", *, sample_weight: Any = None) -> Scaling:
    """Learn a scaling from X. Constant columns keep their scale; zero-weight rows are ignored.

    Args:
        X: (N, D) dense or sparse. Sparse columns are divided but not shifted, which would fill
            them and change no distance.
        method: "max" divides everything by the largest absolute value, "minmax" maps each column
            to [0, 1], "standard" to mean 0 and variance 1, "unit" gives each row length 1 and
            "none" changes nothing.
        sample_weight: (N,) how much each row counts.
    """
    as_choice(method, "scaling", SCALINGS)
    X = as_matrix(X)
    weights = as_weights(sample_weight, X.shape[0])
    offset, scale = np.zeros(X.shape[1]), np.ones(X.shape[1])
    if not weights.all():
        X, weights = X[weights > 0], weights[weights > 0]
    if method == "max":
        scale *= max(-X.min(), X.max())
    elif method == "minmax":
        offset, high = _column_range(X)
        scale = high - offset
    elif method == "standard":
        offset, scale = _column_moments(X, weights)
    if method in ("minmax", "standard"):
        low, high = _column_range(X)
        scale = np.where(low < high, without_rounding_noise(scale, low, high, X.dtype), scale)
    if is_sparse(X):
        offset = np.zeros(X.shape[1])
    return Scaling(method, offset, np.where(scale > 0, scale, 1.0))


def without_rounding_noise(scale: Array, low: Array, high: Array, dtype: np.dtype) -> Array:
    """`scale`, but a column whose values differ only by rounding is divided by their size."""
    size = np.maximum(-low, high)
    return np.where(high - low <= ROUNDING[dtype.itemsize] * size, np.maximum(size, 1), scale)


def fit_pca(X: Any, keep: float = 0.99) -> Projection:
    """True principal component analysis, which rotates the data.

    Args:
        X: (N, D) dense or sparse.
        keep: A share of the variance (a float up to 1), or a number of components (an int).
            Sparse data needs a number, below both N and D.
    """
    with delaying_forks():
        from sklearn.decomposition import PCA

    X = as_matrix(X)
    if all(np.array_equal(*_column_range(rows)) for rows in (X[:100], X)):
        raise InputError("PCA needs rows that differ; every column of X is constant")
    if isinstance(keep, Integral):
        count, most = as_count(keep, "keep"), min(X.shape) - is_sparse(X)
        if count > most:
            raise InputError(f"keep must be at most {most} for X of shape {X.shape}; got {count}")
    elif is_sparse(X):
        raise InputError(f"for sparse X, keep must be a number of components; got {keep!r}")
    else:
        count, keep = None, _as_share(keep)
    mean = np.asarray(X.mean(axis=0, dtype=np.float64))
    require_memory(16 * X.size, "PCA")
    # scikit-learn centres after squaring, which loses every digit on data far from the origin.
    centred = X.astype(np.float64) if is_sparse(X) else X - mean
    with single_threaded_blas():
        pca = PCA(count, random_state=0).fit(centred)
    shares = pca.explained_variance_ratio_
    count = count or _count_reaching(shares, keep)
    return Projection(mean, pca.components_[:count], shares[:count])


def select_columns(X: Any, keep: float = 0.99) -> Array:
    """The fewest columns that hold the share `keep` of the variance, as ascending indices.

    The Rec-HW paper calls this PCA, but it rotates nothing.
    """
    X = as_matrix(X)
    _, deviations = _column_moments(X, as_weights(None, X.shape[0]))
    order = np.argsort(-deviations, kind="stable")
    variances = (deviations[order] / (deviations.max() or 1)) ** 2
    return np.sort(order[: _count_reaching(variances, _as_share(keep))])


def unit_rows(X: Any) -> Matrix:
    """Each row divided by its length, to cluster by direction. Zero rows stay zero."""
    X = as_matrix(X)
    units = lengths.scaled_to_unit(X, Workers(1))[0]
    # The caller gets a matrix of its own, which it may change.
    if units is X:
        return X.copy()
    if not is_sparse(units):
        units.flags.writeable = True
    return units


def _column_range(X: Matrix) -> tuple[Array, Array]:
    low, high = X.min(axis=0), X.max(axis=0)
    if is_sparse(X):
        low, high = low.toarray().ravel(), high.toarray().ravel()
    return low.astype(np.float64), high.astype(np.float64)


@single_threaded_blas()
def _column_moments(X: Matrix, weights: Array) -> tuple[Array, Array]:
    """Weighted means and standard deviations. A constant column's deviation is exactly 0."""
    low, high = _column_range(X)
    span = np.where(high > low, high - low, 1.0)  # The unit of the squares, so none overflows.
    shares = weights / weights.sum()
    if is_sparse(X):
        columns, entry_shares = X.indices, shares.repeat(np.diff(X.indptr))
        means = np.bincount(columns, entry_shares * X.data, X.shape[1])
        squares = ((X.data - means[columns]) / span[columns]) ** 2
        has_zeros = np.bincount(columns, minlength=X.shape[1]) < X.shape[0]
        zero_shares = (1 - np.bincount(columns, entry_shares, X.shape[1])).clip(0)
        of_zeros = zero_shares * (has_zeros * means / span) ** 2
        variances = of_zeros + np.bincount(columns, entry_shares * squares, X.shape[1])
    else:
        means = low + sum(shares[block] @ (X[block] - low) for block in cached_blocks(X))
        variances = sum(
            shares[block] @ ((X[block] - means) / span) ** 2 for block in cached_blocks(X)
        )
    return means, np.sqrt(variances) * (high - low)


def _count_reaching(variances: Array, share: float) -> int:
    totals = np.cumsum(variances)
    return int(np.searchsorted(totals, share * totals[-1])) + 1


def _as_share(keep: Any) -> float:
    if not 0 < as_amount(keep, "keep") <= 1:
        raise InputError(f"keep must be a share of the variance, above 0 and up to 1; got {keep}")
    return float(keep)


def checked_width(X: Any, n_columns: int) -> Matrix:
    X = as_matrix(X)
    if X.shape[1] != n_columns:
        raise InputError(f"X has {X.shape[1]} columns, but {n_columns} were fitted")
    return X


def _empty_like(X: Array) -> Array:
    require_memory(X.nbytes, "A scaled copy of X")
    return np.empty(X.shape, X.dtype)


def cached_blocks(X: Array) -> list[slice]:
    """Blocks of rows that stay in the processor's cache."""
    return row_blocks(len(X), 2**16 // max(1, X.shape[1]))
