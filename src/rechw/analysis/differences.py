"""How each cluster differs from all the other rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from rechw.forks import delaying_forks
from rechw.profiles import NOTABLE_CONTRAST, Feature, Profile, significant_digits
from rechw.result import Array
from rechw.validation import Matrix, is_sparse

# Shares are all measured in this, so that a rare answer does not pass for a large difference.
_SHARE_SPREAD = 0.4
_YES, _NO = ("yes", "true"), ("no", "false")
_PLAIN_ANSWERS = {"none", "blank", "other", "unknown", "low", "high"}


class Difference(NamedTuple):
    """A feature's mean `inside` a cluster and `outside`, and their `contrast` in deviations."""

    feature: Feature
    inside: float
    outside: float
    contrast: float
    digits: int = 3

    @property
    def subject(self) -> str:
        """Such as "high spend" or "plan: basic"."""
        feature, is_high = self.feature, self.contrast > 0
        if feature.kind == "date":
            return f"{'late' if is_high else 'early'} {feature}"
        return str(feature) if feature.is_share else f"{'high' if is_high else 'low'} {feature}"

    @property
    def comparison(self) -> str:
        """Such as "96% against 7%"."""
        shown = (self.feature.shown(mean, self.digits) for mean in (self.inside, self.outside))
        return " against ".join(shown)

    @property
    def phrase(self) -> str:
        """What a name can say of it. A level that speaks for itself goes without its column."""
        column, kind, level = self.feature
        if kind == "flag" or level.lower() in _YES + _NO:
            return column if (self.contrast > 0) != (level.lower() in _NO) else f"no {column}"
        if kind != "level":
            return self.subject
        speaks = sum(map(str.isalpha, level)) > 3 and level.lower() not in _PLAIN_ANSWERS
        phrase = level if speaks else str(self.feature)
        return phrase if self.contrast > 0 else f"not {phrase}"

    def __str__(self) -> str:
        return f"{self.subject}{',' if self.feature.part else ':'} {self.comparison}"


@dataclass(frozen=True, eq=False)
class Contrast:
    """F features in K clusters.

    Attributes:
        features: What each is.
        means: (K, F) in each cluster, or NaN where it has no value.
        masses: (K, F) or (K, 1) the weight behind each mean.
        spread: (F,) the standard deviation over all clusters.
        middle: (F,) the mean of all clusters, if it is known. For places, it is on the sphere.
    """

    features: Sequence[Feature]
    means: Array
    masses: Array
    spread: Array
    middle: Array | None = None

    @classmethod
    def of_profile(cls, profile: Profile, features: Sequence[Feature] | None = None) -> Self:
        features = features or [Feature(name) for name in profile.columns]
        return cls(features, profile.centers, profile.shares[:, None], profile.spread, profile.mean)

    @classmethod
    def of_rows(
        cls, blocks: list[Matrix], features: list[Feature], labels: Array, k: int, weights: Array
    ) -> Self:
        """From blocks of columns: dense ones with NaN for blanks, and sparse indicators."""
        with delaying_forks():
            from scipy.sparse import csr_array

        rows = np.flatnonzero(labels >= 0)
        members = csr_array((weights[rows], (labels[rows], rows)), (k, len(labels)))
        sums, masses, spreads = [], [], []
        for X in blocks:
            if is_sparse(X):
                sums.append((members @ X).toarray())
                masses.append(np.repeat(members.sum(axis=1)[:, None], X.shape[1], axis=1))
                spreads.append(np.ones(X.shape[1]))
                continue
            known = np.ma.masked_invalid(X)
            sums.append(members @ known.filled(0))
            masses.append(members @ (1.0 - np.ma.getmaskarray(known)))
            size = np.ma.filled(abs(known).max(axis=0), 0).clip(1e-300)  # No square overflows.
            spreads.append(size * np.ma.filled((known / size).std(axis=0), 0))
        mass = np.hstack(masses)
        return cls(
            features, np.hstack(sums) / np.where(mass, mass, np.nan), mass, np.hstack(spreads)
        )

    @cached_property
    def overall(self) -> Array:
        """(F,) the mean of all clusters."""
        total, mean = self._total, self.middle
        if mean is None:
            mean = np.nansum(self.means * (self.masses / np.where(total, total, np.nan)), axis=0)
        return np.where(abs(mean) < 1e-12 * self.spread, 0, mean)

    @cached_property
    def digits(self) -> Array:
        return significant_digits(self.overall, self.spread)

    @cached_property
    def contrasts(self) -> Array:
        """(K, F) how far each mean is from `overall`, in deviations."""
        return np.nan_to_num((self.means - self.overall) / self._unit)

    def telling(self, limit: int) -> list[int]:
        """In order, the best feature of each of the `limit` columns that part the clusters best."""
        scores = (self.contrasts**2 * self.masses).sum(axis=0).round(9)
        scores[[each.part.lower() in _NO for each in self.features]] /= 2  # Yes is easier to read.
        best: dict[object, int] = {}
        for d in np.argsort(-scores, kind="stable").tolist():
            if len(best) == limit:
                break
            feature, means = self.features[d], self.means[:, d]
            is_repeat = feature.is_share and any(
                (means == self.means[:, e]).all() for e in best.values()
            )
            if feature.kind != "term" and not is_repeat:
                best.setdefault(feature.column if feature.kind == "level" else feature, d)
        return sorted(best.values())

    def traits(self, cluster: int, limit: int) -> list[Difference]:
        """The largest notable differences, one for each column."""
        inside, outside = self.means[cluster], self._outside(cluster)
        contrasts = np.nan_to_num((inside - outside) / self._unit)
        # What a cluster has says more than what it lacks.
        scores = np.where(self._is("level") & (contrasts < 0), -contrasts / 1.5, abs(contrasts))
        scores[self._is("term") | self._is("vector")] = 0
        notable = np.flatnonzero(scores >= NOTABLE_CONTRAST)
        found, seen = list[Difference](), set()
        for d in notable[np.argsort(-scores[notable], kind="stable")]:
            feature, means = self.features[d], (float(inside[d]), float(outside[d]))
            # Several columns may say one thing, as "no internet" does in each of its services.
            is_repeat = feature.is_share and any(np.allclose(means, each[1:3]) for each in found)
            if feature.column not in seen and not is_repeat:
                found.append(Difference(feature, *means, float(contrasts[d]), self.digits[d]))
            seen.add(feature.column)
            if len(found) == limit:
                break
        return found

    def terms(self, cluster: int, limit: int) -> list[str]:
        """The terms of a text that weigh most in the cluster, less their weight elsewhere."""
        if not self._is("term").any():
            return []
        gains = np.nan_to_num(self.means[cluster]) - np.nan_to_num(self._outside(cluster))
        places = np.flatnonzero(self._is("term") & (gains > 0))
        return [
            self.features[d].part for d in places[np.argsort(-gains[places], kind="stable")][:limit]
        ]

    def _outside(self, cluster: int) -> Array:
        """(F,) the mean of the other clusters."""
        mass, total = self.masses[cluster], self._total
        odds = mass / np.where(total - mass > 1e-12 * total, total - mass, np.nan)
        outside = self.overall + odds * (self.overall - self.means[cluster])
        return np.where(abs(outside) < 1e-12 * abs(self.overall), 0, outside)

    @cached_property
    def _total(self) -> Array:
        return self.masses.sum(axis=0)

    @cached_property
    def _kinds(self) -> dict[str, Array]:
        kinds = np.array([feature.kind for feature in self.features])
        return {kind: kinds == kind for kind in ("flag", "level", "term", "vector")}

    def _is(self, kind: str) -> Array:
        return self._kinds[kind]

    @cached_property
    def _unit(self) -> Array:
        is_share = self._is("flag") | self._is("level")
        return np.where(is_share, _SHARE_SPREAD, np.where(self.spread, self.spread, np.inf))
