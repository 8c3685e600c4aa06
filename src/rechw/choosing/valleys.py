"""Tests whether the density of rows has a valley (a dip) between neighbouring clusters.

k-means finds compact clusters even in data without groups, so compactness cannot show that groups
exist. This test takes the rows in a tube, a cylinder around the line through two centres, and
counts those near each centre and those half way. A log-concave density (any Gaussian, or uniform
noise in a convex region, in any dimension) stays log-concave along the tube, so it is never lower
half way than at both ends.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import rel_entr

from rechw.assign import Assigner
from rechw.blas import single_threaded_blas
from rechw.points.membership import cluster_members
from rechw.points.sums import cluster_sums
from rechw.result import Array
from rechw.validation import Matrix, as_matrix, is_sparse, read_only
from rechw.workers import Workers, row_blocks

_MOST_ROWS = 20_000
# The lengths of tube that are counted at a centre and half way, as shares of the distance between
# the centres. The second pair detects tight groups of few rows with no row at all between them.
_STRETCHES = np.array([[1 / 3, 1 / 3], [0.1, 0.8]])
_TUBE = 0.75  # The tube is wide enough for this share of either cluster.
_PAIR_Z = 2.0  # One pair's valley must be significant at the 2.3% level.
_POOLED_Z = 2.5  # All pairs together must be significant at 0.6%, as several K are tried.
_FEWEST_LEVELS = 5  # A column with fewer values holds categories, whose gaps are real.
_NARROW = 64  # Wider sparse rows stay sparse, so `_unrounded` is not applied to them.


class Valleys(NamedTuple):
    """The test's findings for one K.

    Attributes:
        separated: Clusters with a significant valley between them and their nearest neighbour.
        joined: Clusters with more rows half way to that neighbour than at one of the two centres.
        depth: The share by which the density half way is lower, over all pairs. 1 means no rows.
        z: That shortfall of rows, in standard errors.
    """

    separated: int
    joined: int
    depth: float
    z: float

    @property
    def is_clear(self) -> bool:
        """Whether the valleys are significant, deep and common enough to recommend this K."""
        return self.z >= _POOLED_Z and self.depth >= 0.25 and self.separated > 9 * self.joined


class ValleyTest:
    """Tests any number of solutions on one sample of the rows."""

    def __init__(self, X: Matrix, weights: Array, rng: np.random.Generator) -> None:
        sample = rng.choice(len(weights), min(len(weights), _MOST_ROWS), replace=False)
        rows = X[sample].toarray() if is_sparse(X) and X.shape[1] <= _NARROW else X[sample]
        self._rows = as_matrix(rows if is_sparse(rows) else _unrounded(rows, rng))
        weights = weights[sample] / weights[sample].max()
        # Make the weights add up to Kish's effective sample size, so that sums act as counts.
        with single_threaded_blas():
            self._weights = weights * (weights.sum() / (weights @ weights))

    def __call__(self, centers: Array, workers: Workers) -> Valleys:
        """Test each of the (K, D) centres against its nearest neighbour."""
        k = len(centers)
        labels = Assigner(centers).labels(self._rows, workers)
        members = cluster_members(labels, k)
        half = np.zeros(len(labels), np.intp)
        half[np.concatenate([rows[1::2] for rows in members])] = 1

        # Each half is measured from the other's means. In many dimensions, rows stand apart from
        # the centres that were fitted to them even when there are no groups.
        distances, gaps = np.empty((k, len(labels))), np.empty((2, k, k))
        for side in (0, 1):
            weights = read_only(self._weights * (half != side))
            sums, masses = cluster_sums(self._rows, weights, labels, k)
            means = np.divide(
                sums, masses[:, None], centers.astype(float), where=masses[:, None] > 0
            )
            gaps[side] = Assigner(means).distances(means, workers) ** 2
            if (rows := np.flatnonzero(half == side)).size:
                held_out = as_matrix(self._rows[rows])
                distances[:, rows] = Assigner(means).distances(held_out, workers).T
        distances **= 2  # In float64, as the squares of float32 distances may overflow.

        neighbours = (gaps.sum(axis=0) + np.diag(np.full(k, np.inf))).argmin(axis=1)
        pairs, pair_of = np.unique(np.sort(np.c_[:k, neighbours]), axis=0, return_inverse=True)
        counts = [
            self._counts(distances[i], distances[j], gaps[:, i, j][half], members[i], members[j])
            for i, j in pairs
        ]
        usual, narrow = (
            _findings(ends, middles, middle / end, pair_of)
            for (ends, middles), (end, middle) in zip(
                np.transpose(counts, (1, 2, 0)), _STRETCHES, strict=True
            )
        )
        return narrow if narrow.is_clear and narrow.depth == 1 and not usual.is_clear else usual

    def _counts(self, to_a: Array, to_b: Array, gap: Array, *pair: Array) -> Array:
        """For each of `_STRETCHES`, the weight in the tube at its sparser end and half way.

        `to_a` and `to_b` are each row's squared distances to the two centres, and `gap` is the
        squared distance between those. `pair` holds the row numbers of the two clusters.
        """
        if not gap.all() or min(map(len, pair)) < 2:
            return np.zeros((len(_STRETCHES), 2))
        along = 0.5 + (to_a - to_b) / (2 * gap)
        across = to_a - along**2 * gap
        radius = max(np.sort(across[rows])[int(_TUBE * len(rows))] for rows in pair)
        # The margin is for rows on a line, whose distance from it is all rounding error.
        tube = np.flatnonzero(across <= radius + 1e-4 * gap)
        offsets = np.abs(along[tube] - [[0], [1], [0.5]])
        with single_threaded_blas():
            counts = (offsets < _STRETCHES[:, [0, 0, 1], None] / 2) @ self._weights[tube]
        return np.c_[counts[:, :2].min(axis=1), counts[:, 2]]


def _findings(ends: Array, middles: Array, ratio: float, pair_of: Array) -> Valleys:
    """Sum up each pair's counts. The middle stretch is `ratio` times as long as an end's."""
    pair_z = _shortfall(ends, middles, ratio)[pair_of]
    return Valleys(
        separated=int((pair_z >= _PAIR_Z).sum()),
        joined=int((pair_z < 0).sum()),
        depth=float(max(0, 1 - middles.sum() / (ratio * ends.sum()))) if ends.any() else 0.0,
        z=float(_shortfall(ends.sum(), middles.sum(), ratio)),
    )


def _shortfall(ends: Array, middles: Array, ratio: float) -> Array:
    """The shortfall half way, in standard errors: the z-score of two Poisson rates."""
    even = (ends + middles) / (1 + ratio)
    deviance = 2 * (rel_entr(ends, even) + rel_entr(middles, ratio * even))
    return np.sign(ratio * ends - middles) * np.sqrt(np.abs(deviance))


def _unrounded(rows: Array, rng: np.random.Generator) -> Array:
    """Add noise as wide as each column's rounding step, in place, so that steps make no valleys."""
    n_rows, n_columns = rows.shape
    blocks = row_blocks(n_columns, 2**18 // n_rows)
    steps = np.concatenate([_rounding_steps(rows[:, block]) for block in blocks])
    for block in row_blocks(n_rows, 2**18 // n_columns):
        rows[block] += steps * (rng.random(rows[block].shape, rows.dtype) - 0.5)
    return rows


def _rounding_steps(rows: Array) -> Array:
    """(D,) the smallest gap between a column's values, or 0 if it has few distinct ones."""
    gaps = np.diff(np.sort(rows, axis=0), axis=0)
    smallest = gaps.min(axis=0, where=gaps > 0, initial=np.inf)
    return np.where(np.count_nonzero(gaps, axis=0) >= _FEWEST_LEVELS - 1, smallest, 0)
