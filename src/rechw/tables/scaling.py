"""The default scaling, `scale="auto"`: no column, skew, wild value or rare flag decides alone."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from rechw.blas import single_threaded_blas
from rechw.forks import delaying_forks
from rechw.io.table import listed
from rechw.preprocessing import (
    Scaling,
    cached_blocks,
    checked_width,
    no_scaling,
    without_rounding_noise,
)
from rechw.profiles import Feature
from rechw.result import Array
from rechw.tables.links import MOST_COLUMNS, MOST_LEVELS, link_weights
from rechw.tables.sampling import Sample
from rechw.validation import Matrix, as_matrix, is_sparse

# Two rows of different categories are this far apart, as their indicators are. So are yes and no.
CATEGORY_GAP = 2**0.5
# A column that is more skewed than this is compressed, from its typical value up.
SKEW = 1.0
# A value is wild if it lies beyond the middle 90% by this share of their range.
FENCE = 0.5
# No column spans more units than this, however seldom it leaves its usual value.
MOST_SPAN = 5.0
_NOTABLY_LESS = 0.7
# Columns that correlate more than this are one measurement. In fewer rows it may be chance.
_COPY_CORRELATION, _LEAST_ROWS_FOR_COPIES = 0.9999, 20

_COORDINATES = re.compile(
    r"(?i)[xyz]|(.*[\W_])?(lat|latitude|lon|lng|longitude|easting|northing)|long"
)
_LENGTH = re.compile(r"(?i)(length|width|height|depth)$")
_UNIT = re.compile(
    r"(?i)[(\[]([^()\[\]]+)[)\]]$|[ _]([mck]m|[mk]g|m?s|ml|usd|eur|gbp|pct|ppm|kwh)$"
)


@dataclass(frozen=True, eq=False)
class AutoScaling(Scaling):
    """A `Scaling` whose first M columns, the measures, are clipped and compressed first.

    Attributes:
        low, high: (M,) what each measure is clipped to, in original units. They may be infinite.
        knee: (M,) where this is positive, x becomes asinh(x / knee).
    """

    low: Array
    high: Array
    knee: Array

    def transform(self, X: Any) -> Matrix:
        X, m = checked_width(X, len(self.scale)), len(self.knee)
        if is_sparse(X):
            with delaying_forks():
                from scipy.sparse import csr_array, hstack

            measures = csr_array(self._measures(X[:, :m].toarray()))
            return as_matrix(hstack([measures, X[:, m:].multiply(1 / self.scale[m:])], "csr"))
        scaled = np.empty_like(X)
        np.divide(X[:, m:], self.scale[m:].astype(X.dtype), out=scaled[:, m:])
        for block in cached_blocks(X):
            scaled[block, :m] = self._measures(X[block, :m])
        return scaled

    def inverse_transform(self, centers: Any) -> Array:
        """Scaled centres in original units. In a compressed column they lie below the mean."""
        return _expanded(super().inverse_transform(centers), self.knee)

    def _measures(self, X: Array) -> Array:
        m, compressed = len(self.knee), _compressed(X.clip(self.low, self.high), self.knee)
        return (compressed - self.offset[:m]) / self.scale[:m]


def fit_auto_scaling(
    sample: Sample,
    levels: list[Array],
    features: Sequence[Feature],
    has_names: bool,
    how: Mapping[str, str],
) -> tuple[Scaling, list[str]]:
    """The scaling of all `features`, of which `sample` has the measures, and a line a choice.

    `levels` has the sampled rows' places in each category, from the commonest on.
    `how` has the user's "number", "log" or "raw" for some columns.
    """
    m, width = sample.X.shape[1], len(features)
    unscaled = no_scaling(width)
    if not has_names and m == width and not how:
        return unscaled, ["Not scaled: the numbers have no names, so they keep their geometry."]
    names = np.array([feature.column for feature in features[:m]], object)
    asked = np.array([how.get(name, "") for name in names], object)
    least, q05, q95, most = sample.quantiles([0, sample.tail, 1 - sample.tail, 1])
    is_flag = ~((least < sample.X) & (most > sample.X)).any(axis=0) & (asked == "")
    is_number = np.array([feature.kind in ("number", "flag") for feature in features[:m]], bool)

    typical = np.nan_to_num(sample.of(np.where(sample.X > 0, sample.X, np.nan)).quantiles([0.5])[0])
    tamed = sample.X.clip(*_fences(q05, q95, 4 * FENCE, least, most))
    is_skewed = (sample.of(tamed).skewness() > SKEW) & (q05 >= 0) & is_number & ~is_flag
    groups = _groups(features[:m], sample, is_number & (asked == ""), is_flag, is_skewed, has_names)
    is_single = asked != "raw"
    for reason, members in groups.items():
        if members.sum() == width:
            return unscaled, [f"Not scaled: the columns {reason}, so they keep their geometry."]
        is_single &= ~members
    is_flag &= is_single

    is_bent = is_single & ((is_skewed & (asked == "")) | (asked == "log"))
    knee = np.where(is_bent, np.where(typical > 0, typical, 1), 0)
    middle = _compressed(np.array([q05, q95]), knee)
    low, high = _expanded(np.array(_fences(middle[0], middle[1], FENCE, -np.inf, np.inf)), knee)
    is_clipped = is_single & ~is_flag & (asked != "number")
    # A column such as 0, 1 or 2 children is narrow enough as it is.
    whole_range = np.ptp(_compressed(np.array([least, most]), knee), axis=0)
    is_clipped &= whole_range > (1 + 2 * FENCE) * np.ptp(middle, axis=0)
    low, high = np.where(is_clipped, low, -np.inf), np.where(is_clipped, high, np.inf)

    prepared = sample.of(_compressed(sample.X.clip(low, high), knee))
    offset, spread = prepared.moments()
    span = np.ptp(_compressed(np.array([least, most]).clip(low, high), knee), axis=0)
    scale = np.where(asked == "number", spread, np.maximum(spread, span / MOST_SPAN))
    scale[is_flag] = span[is_flag] / CATEGORY_GAP
    n_columns = len({feature.column for feature in features})
    for members in groups.values():
        # Named columns count as many as they are. A vector counts as much as all the rest.
        count = members.sum() if is_number[members].all() else max(1, n_columns - 1)
        scale[members] = np.hypot.reduce(spread[members]) / np.sqrt(count)
    scale[(asked == "raw") | (scale == 0)] = 1
    scale = without_rounding_noise(scale, least, most, sample.dtype)

    is_wild = (least < low) | (most > high)
    categories = [*dict.fromkeys(feature.column for feature in features[m:])]
    originals = _originals(prepared, is_single & (asked == ""))
    is_original = is_single & (originals == np.arange(m))
    say = _says(sample, is_original, levels, [*names[is_original], *categories], how)
    factors = np.array([say.get(feature.column, 1.0) for feature in features])
    n_copies = np.bincount(originals, minlength=m)[originals]
    factors[:m] = factors[originals] / np.sqrt(n_copies)
    lines = {
        "Standardised, so that their units do not matter": names[is_single & ~is_flag & ~is_bent],
        "Skewed, so put on a log scale and standardised": names[is_bent],
        "Far values pulled in, so that they make no cluster": names[is_wild],
        **{f"Scaled together, as they {why}": names[members] for why, members in groups.items()},
        "Left in their own units": names[asked == "raw"],
        "Categories and yes/no, in which a rare answer counts little": [
            *names[is_flag],
            *categories,
        ],
        "Counted once together, as they repeat each other": names[n_copies > 1],
        "Given less say, as they have little to do with the other columns": [
            name for name, factor in say.items() if factor < _NOTABLY_LESS
        ],
    }
    scaling = AutoScaling(
        "auto",
        np.r_[offset, np.zeros(width - m)],
        np.r_[scale, np.ones(width - m)] / factors,
        low,
        high,
        knee,
    )
    return scaling, [
        f"{what}: {listed([*dict.fromkeys(of)], 100)}" for what, of in lines.items() if len(of)
    ]


def _originals(prepared: Sample, is_compared: Array) -> Array:
    """(M,) for each measure the first that it repeats, such as a price in another currency.

    A measure that repeats none has its own position.
    """
    originals, compared = np.arange(len(is_compared)), np.flatnonzero(is_compared)
    if len(compared) > MOST_COLUMNS or len(prepared.rows) < _LEAST_ROWS_FOR_COPIES:
        return originals
    (mean, spread), weights = prepared.moments(), prepared.weights
    scores = np.nan_to_num((prepared.X - mean) / np.where(spread, spread, np.inf))[:, compared]
    with single_threaded_blas():
        products = (scores.T * weights) @ scores
    lengths = np.sqrt(products.diagonal())
    are_copies = abs(products) > _COPY_CORRELATION * np.outer(lengths, lengths)
    for d, are_its_copies in zip(compared, are_copies, strict=True):
        originals[d] = originals[compared[are_its_copies]].min(initial=d)
    return originals


def _says(
    sample: Sample, is_single: Array, levels: list[Array], names: list[str], how: Mapping[str, str]
) -> dict[str, float]:
    """The `link_weights` of the single measures and the categories, unless the user set them."""
    if len(names) > MOST_COLUMNS:
        return {}
    n_rows = len(sample.rows)
    X, edges = sample.X[:n_rows, is_single], sample.quantiles([0.25, 0.5, 0.75, 1])[:, is_single]
    # The greatest value is a bin of its own where the quartiles would leave only one.
    bins = (edges[:3, None] < X).sum(axis=0) + ((edges[3] == X) & (edges[0] == edges[3]))
    codes = [*bins.T, *(each.clip(max=MOST_LEVELS - 1) for each in levels)]
    weights = link_weights(codes, sample.weights[:n_rows])
    return {name: weight for name, weight in zip(names, weights, strict=True) if name not in how}


def _compressed(X: Array, knee: Array) -> Array:
    """A logarithm above the knee, and a straight line through 0 below it."""
    if not len(bent := np.flatnonzero(knee)):
        return X
    X = X.astype(np.float64)
    X[:, bent] = np.arcsinh(X[:, bent] / knee[bent])
    return X


def _expanded(X: Array, knee: Array) -> Array:
    """The inverse of `_compressed`."""
    X, bent = X.copy(), np.flatnonzero(knee)
    with np.errstate(over="ignore"):
        X[:, bent] = np.sinh(X[:, bent]) * knee[bent]
    return X


def _fences(q05: Array, q95: Array, reach: float, least: Any, most: Any) -> tuple[Array, Array]:
    """Where wild values begin. A column that is nearly constant has none but `least` and `most`."""
    margin = reach * (q95 - q05)
    return np.where(margin, q05 - margin, least), np.where(margin, q95 + margin, most)


def _groups(
    features: Sequence[Feature],
    sample: Sample,
    is_free: Array,
    is_flag: Array,
    is_skewed: Array,
    has_names: bool,
) -> dict[str, Array]:
    """The sets of measures that have a geometry of their own, by the reason."""
    names = np.array([feature.column for feature in features], object)
    vectors = dict.fromkeys(feature.column for feature in features if feature.kind == "vector")
    groups = {f"are the vector {name}": names == name for name in vectors}
    is_place = is_free & np.array([bool(_COORDINATES.fullmatch(name)) for name in names], bool)
    if is_place.sum() > 1:
        return {**groups, "are coordinates": is_place}
    if (is_varied := is_free & ~is_flag).sum() < 2:
        return groups
    ends = sample.quantiles([0, 1])[:, is_varied]
    commonest = np.unique(ends, axis=1, return_counts=True)[1].max()
    spreads = sample.moments()[1][is_varied]
    is_bounded = commonest >= max(3, is_varied.sum() / 2) and np.ptp(ends) <= np.median(
        np.ptp(ends, axis=0)
    )
    # Names alone mislead: V1 to V9 may be anything, and skew needs its cure in any unit.
    is_alike = spreads.max() <= 5 * np.quantile(spreads, 0.25, method="lower")
    is_named = has_names and _share_a_unit(names[is_varied]) and is_skewed[is_varied].mean() < 0.5
    if is_bounded or (is_named and is_alike):
        # Among pixels and the like, one with two values is no yes/no column.
        groups["share a unit"] = is_free if _share_a_unit(names[is_free]) else is_varied
    return groups


def _share_a_unit(names: Array) -> bool:
    """Whether all end in the same unit, are lengths, or differ only in a number."""
    units = {match and (match[1] or match[2]).lower() for match in map(_UNIT.search, names)}
    stems = {re.sub(r"[\d\W_]+", "", name) for name in names}
    return (
        (len(units) == 1 and None not in units)
        or len(stems) == 1
        or all(map(_LENGTH.search, names))
    )
