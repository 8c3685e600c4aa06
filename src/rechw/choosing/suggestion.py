"""Scores each K by how useful its clusters are: distinct, stable and not tiny."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from rechw.analysis.stability import cluster_stability
from rechw.assign import Assigner
from rechw.points.base import Points
from rechw.result import Array
from rechw.workers import Workers

# Without natural groups, only this many of the smallest K are scored: by default 2 to 8.
N_SMALL = 7
# No cluster should hold under 2% of the weight. The margin is for the final fit's other borders.
LEAST_SHARE = 0.025
# In a table, two clusters seldom say more than "high" and "low", so the score of K = 2 is cut.
TWO_CLUSTER_FACTOR = 0.75
# Among many clusters all are small, so there one is tiny if it is under this share of the average.
_LEAST_OF_AVERAGE = 1 / 3
_N_RESAMPLES = 10


@dataclass(eq=False)
class Scorer:
    """Picks a K, given the `centers` and the mean `silhouettes` for each.

    Stability is costly, so it is measured only for a K that could win, and kept in `stability`.
    """

    points: Points
    centers: dict[int, Array]
    silhouettes: dict[int, float]
    is_auto_scaled: bool
    metric: str
    rng: np.random.Generator
    workers: Workers
    stability: dict[int, float] = field(default_factory=dict)

    @property
    def small(self) -> list[int]:
        """The K that are scored for rows that fall into no clear groups."""
        return [k for k in self.centers if k > 1][:N_SMALL] or [1]

    def best_small(self) -> int:
        """The best of the `small` K."""
        return self.best(self.small) or self.small[0]

    def best(self, ks: Iterable[int]) -> int | None:
        """The K with the highest silhouette × (least stability)² and no tiny cluster, or None."""
        merits = {
            k: np.nan_to_num(self.silhouettes[k])
            * (TWO_CLUSTER_FACTOR if k == 2 and self.is_auto_scaled else 1)
            for k in ks
        }
        best, best_score = None, -np.inf
        for k in sorted(merits, key=lambda k: -merits[k]):
            if merits[k] <= best_score:  # Stability can only lower a score.
                break
            labels, least_share = self._divide(k)
            if least_share < LEAST_SHARE:
                continue
            if (score := merits[k] * self._least_stability(labels, k) ** 2) > best_score:
                best, best_score = k, score
        return best

    def is_even(self, k: int) -> bool:
        """Whether no cluster is far smaller than the average."""
        return self._divide(k)[1] >= _LEAST_OF_AVERAGE / k

    def _divide(self, k: int) -> tuple[Array, float]:
        """The labels, and the smallest cluster's share of the weight."""
        labels = Assigner(self.centers[k]).labels(self.points.rows, self.workers)
        masses = np.bincount(labels, self.points.weights, k)
        return labels, float(masses.min() / masses.sum())

    def _least_stability(self, labels: Array, k: int) -> float:
        if k not in self.stability:
            found = cluster_stability(
                self.points.rows,
                labels,
                k,
                sample_weight=self.points.weights,
                random_state=self.rng,
                n_resamples=_N_RESAMPLES,
                metric=self.metric,
                n_jobs=self.workers.n_threads,
            )
            self.stability[k] = float(found.min())
        return self.stability[k]
