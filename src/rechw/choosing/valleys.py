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
# The length of tube that is counted at a centre and half way, as a share of the distance between
# the centres.
_STRETCH = 1 / 3
# Groups of few rows show by a long stretch with no row at all. A shorter one than the first of
# these arises by chance, and the second leaves some tube in which to count the centres' rows.
_SHORTEST_VOID, _LONGEST_VOID = 0.5, 0.9
_NEIGHBOURS = 4  # For faint groups, a cluster is paired with up to this many others,
_AS_NEAR = 1.25  # which are at most this many times as far as the nearest.
_TUBE = 0.75  # The tube is wide enough for this share of either cluster.
_PAIR_Z = 2.0  # One pair's valley must be significant at the 2.3% level.
_POOLED_Z = 2.5  # All pairs together must be significant at 0.6%, as several K are tried.
# k-means puts its borders in chance gaps, which on uniform noise adds about this much times √K.
_FITTED_Z = 0.5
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


class _Tube(NamedTuple):
    """The weights of the rows in a tube, and their places along it. The centres are at 0 and 1."""

    along: Array
    weights: Array

    @property
    def void(self) -> float:
        """The length of the stretch around the middle that holds no row."""
        return 2 * float(np.abs(self.along - 0.5).min(initial=np.inf))

    def counts(self, end: float, middle: float) -> Array:
        """The weight within a stretch of length `end` at each centre, and of `middle` half way."""
        inside = np.abs(self.along - [[0], [1], [0.5]]) < np.c_[[end, end, middle]] / 2
        return (inside * self.weights).sum(axis=1)


class ValleyTest:
    """Tests any number of solutions on one sample of the rows, less any `ignored` dimensions."""

    def __init__(
        self, X: Matrix, weights: Array, rng: np.random.Generator, ignored: Array | None = None
    ) -> None:
        sample = rng.choice(len(weights), min(len(weights), _MOST_ROWS), replace=False)
        rows = X[sample].toarray() if is_sparse(X) and X.shape[1] <= _NARROW else X[sample]
        self._is_seen = np.ones(X.shape[1], bool) if ignored is None else ~ignored
        if not self._is_seen.all():
            rows = as_matrix(rows * self._is_seen).copy()
        self._rows = as_matrix(rows if is_sparse(rows) else _unrounded(rows, rng))
        self._weights = as_counts(weights[sample])

    def __call__(self, centers: Array, workers: Workers) -> Valleys:
        """Test each of the (K, D) centres against its nearest neighbour."""
        tubes, pair_of = self._tubes(centers, 1, workers)
        usual = _findings(tubes, _STRETCH, _STRETCH, pair_of)
        void = min(_LONGEST_VOID, *(tube.void for tube in tubes))
        if usual.is_clear or void < _SHORTEST_VOID:
            return usual
        # A longer void says more, but leaves less room to count the rows at the centres.
        lengths = np.linspace(_SHORTEST_VOID, void, 5)
        across = (_findings(tubes, 1 - length, length, pair_of) for length in lengths)
        return max((each for each in across if each.is_clear), key=lambda v: v.z, default=usual)

    def has_faint_valleys(self, centers: Array, workers: Workers) -> bool:
        """Whether too few rows lie half way between all near (K, D) centres, taken together.

        This finds valleys that are too shallow to show in any one pair. It takes the geometric
        mean of a tube's ends, which a log-concave density also reaches half way.
        """
        tubes = self._tubes(centers, _NEIGHBOURS, workers)[0]
        at_a, at_b, middles = np.transpose([tube.counts(_STRETCH, _STRETCH) for tube in tubes])
        z = _shortfall(np.sqrt(at_a * at_b).sum(), middles.sum(), 1)
        return bool(z >= _POOLED_Z + _FITTED_Z * np.sqrt(len(centers)))

    def _tubes(
        self, centers: Array, n_neighbours: int, workers: Workers
    ) -> tuple[list[_Tube], Array]:
        """The distinct tubes from each centre to its near neighbours, and which is whose."""
        k, centers = len(centers), centers * self._is_seen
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

        apart = gaps.sum(axis=0) + np.diag(np.full(k, np.inf))
        nearest = apart.argsort(axis=1, kind="stable")[:, :n_neighbours]
        squares = np.take_along_axis(apart, nearest, axis=1)
        owners, ranks = np.nonzero(squares <= _AS_NEAR**2 * squares[:, :1])
        links = np.sort(np.c_[owners, nearest[owners, ranks]])
        pairs, pair_of = np.unique(links, axis=0, return_inverse=True)
        tubes = [
            self._tube(distances[i], distances[j], gaps[:, i, j][half], members[i], members[j])
            for i, j in pairs
        ]
        return tubes, pair_of

    def _tube(self, to_a: Array, to_b: Array, gap: Array, *pair: Array) -> _Tube:
        """The rows around the line through two centres.

        `to_a` and `to_b` are each row's squared distances to the two centres, and `gap` is the
        squared distance between those. `pair` holds the row numbers of the two clusters.
        """
        if not gap.all() or min(map(len, pair)) < 2:
            return _Tube(np.empty(0), np.empty(0))
        along = 0.5 + (to_a - to_b) / (2 * gap)
        across = to_a - along**2 * gap
        radius = max(np.sort(across[rows])[int(_TUBE * len(rows))] for rows in pair)
        # The margin is for rows on a line, whose distance from it is all rounding error.
        tube = np.flatnonzero(across <= radius + 1e-4 * gap)
        return _Tube(along[tube], self._weights[tube])


def as_counts(weights: Array) -> Array:
    """`weights` scaled to add up to Kish's effective sample size, so that sums act as counts."""
    weights = weights / weights.max()
    with single_threaded_blas():
        return weights * (weights.sum() / (weights @ weights))


def _findings(tubes: list[_Tube], end: float, middle: float, pair_of: Array) -> Valleys:
    """Sum up the tubes' counts in stretches of length `end` at a centre and `middle` half way."""
    at_a, at_b, middles = np.transpose([tube.counts(end, middle) for tube in tubes])
    ends, ratio = np.minimum(at_a, at_b), middle / end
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
