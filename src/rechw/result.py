"""What a fit returns."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


class Step(NamedTuple):
    """The lowest SSE known `seconds` into a fit. An estimate while a summary is searched."""

    seconds: float
    inertia: float


class Run(NamedTuple):
    """One finished local search: a recombination, or one of several starts."""

    inertia: float
    centers: Array
    n_iter: int


@dataclass(frozen=True, eq=False)
class Result:
    """A clustering of N rows of D columns into K clusters.

    Attributes:
        centers: (K, D) cluster centres; float32 for float32 data unless that is too coarse.
        labels: (N,) the nearest centre of each row, or -1 for a trimmed one.
        inertia: The weighted sum of squared distances (SSE), or of 1 - cos, over the rows kept.
        n_iter: Sweeps of the local search that finished this solution.
        converged: Whether that local search ran until no row moved.
        history: The progress of the search. The last step holds `inertia`.
        runs: Each recombination of Rec-HW, or each start of a local search.
        n_searches: How many separately started solutions were compared at the end.
        n_agreeing: How many of those came within 0.1% of the best one's SSE.
        cutoff: With `trim`, the distance beyond which a row is an outlier; otherwise infinity.
        prices: Under size limits, (K,) what each cluster adds to a row's cost; otherwise None.
        route: What the default search did, in words.
        masses: (K,) the total weight of each cluster's rows.
        longest_chain: The share of the fit's work that no number of threads could have divided.
    """

    centers: Array
    labels: Array
    inertia: float
    n_iter: int
    converged: bool
    history: tuple[Step, ...] = ()
    runs: tuple[Run, ...] = ()
    n_searches: int = 1
    n_agreeing: int = 1
    cutoff: float = np.inf
    route: str = ""
    longest_chain: float = 1.0
    prices: Array | None = None
    masses: Array | None = None

    @property
    def sizes(self) -> Array:
        """(K,) the number of rows in each cluster."""
        return np.bincount(self.labels + 1, minlength=len(self.centers) + 1)[1:]
