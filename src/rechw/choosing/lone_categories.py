"""Finds the categories that have nothing to do with the rest of a table.

Any category or yes/no column leaves gaps between its values, even the toss of a coin. Those gaps
are evidence of groups only if the rows on either side differ in something else as well.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtri

from rechw.blas import single_threaded_blas
from rechw.choosing.valleys import as_counts
from rechw.profiles import Feature
from rechw.result import Array
from rechw.validation import Matrix, is_sparse

_MOST_ROWS = 5000
_MOST_FEATURES = 256  # Those of least variance, such as rare levels, are not looked at.
_CHANCE = 0.001  # How often a lone column may seem related.


def lone_categories(X: Matrix, weights: Array | None, features: Sequence[Feature]) -> list[str]:
    """The category and yes/no columns that correlate with no other column beyond chance.

    X is (N, D), with (N,) `weights`, and `features` describes its D dimensions. A table's only
    column is not lone.
    """
    weights = np.ones(X.shape[0]) if weights is None else weights
    rows = np.flatnonzero(weights)
    # The same sample every time, as relatedness belongs to the table and not to a seed.
    rows = np.random.default_rng(0).choice(rows, min(len(rows), _MOST_ROWS), replace=False)
    kept, z = _correlation_z(X[rows], as_counts(weights[rows]))
    columns = np.array([features[i].column for i in kept], object)
    lone = []
    for name in dict.fromkeys(features[i].column for i in kept if features[i].is_share):
        across = z[np.ix_(columns == name, columns != name)]
        if across.size and np.abs(across).max() < -ndtri(_CHANCE / (2 * across.size)):
            lone.append(name)
    return lone


def _correlation_z(X: Matrix, counts: Array) -> tuple[Array, Array]:
    """The M dimensions that vary most, and their (M, M) correlations in standard errors."""
    X = X.astype(np.float64)
    X /= abs(X).max() or 1  # So that squares cannot overflow.
    variances = (X * X).mean(axis=0) - X.mean(axis=0) ** 2
    kept = np.sort(np.argsort(-variances, kind="stable")[:_MOST_FEATURES])
    values = X[:, kept].toarray() if is_sparse(X) else X[:, kept]
    varies = np.ptp(values, axis=0) > 0
    kept, values = kept[varies], values[:, varies]
    with single_threaded_blas():
        values -= counts @ values / counts.sum()
        products = (values.T * counts) @ values
    spreads = np.sqrt(products.diagonal()).clip(1e-150)
    return kept, products / np.outer(spreads, spreads) * np.sqrt(counts.sum())
