"""What assigned rows add up to, whether they are in memory or in a folder."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from rechw.result import Array
from rechw.sphere import KM2_PER_COST

if TYPE_CHECKING:
    from rechw.model.model import Model

NO_CLUSTER = -1


class Tally(NamedTuple):
    """(K,) each cluster's rows, weight and part of the objective, and the rows in none."""

    sizes: Array
    totals: Array
    costs: Array
    n_trimmed: int
    n_dropped: int

    @classmethod
    def of(
        cls, model: "Model", kept: Array, labels: Array, distances: Array, weights: Array | None
    ) -> "Tally":
        """From which rows were `kept`, and the labels, distances and weights of those."""
        costs = model.predictor.objective.row_costs(distances) * (1 if weights is None else weights)
        costs = costs * KM2_PER_COST if model.is_on_sphere else costs
        n_bins = len(model.centers) + 1
        sizes, totals, sums = (np.bincount(labels + 1, v, n_bins) for v in (None, weights, costs))
        return cls(sizes[1:], totals[1:], sums[1:], int(sizes[0]), len(kept) - len(labels))


class Tallied:
    """The counts of rows that have a `tally`."""

    @property
    def tally(self) -> Tally:
        raise NotImplementedError

    @property
    def sizes(self) -> Array:
        return self.tally.sizes

    @property
    def totals(self) -> Array:
        """(K,) each cluster's total weight, which without weights is its number of rows."""
        return self.tally.totals

    @property
    def sse(self) -> float:
        """The objective over the rows that are not outliers: with cosine, the sum of 1 - cos."""
        return float(self.tally.costs.sum())

    @property
    def n_trimmed(self) -> int:
        return self.tally.n_trimmed

    @property
    def n_dropped(self) -> int:
        return self.tally.n_dropped
