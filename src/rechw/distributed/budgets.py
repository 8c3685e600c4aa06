"""How many rows a fit may gather in one place, and how many passes it may spend."""

import sys
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from rechw._numba import search_clock
from rechw.distributed.blocks import FAN_IN, Place
from rechw.search.route import EFFORTS

GATHERED_BYTES = 2**26


def quota(size: int, place: Place) -> int:
    """How many of `size` rows a node may return: its share of the data, but at least an eighth.

    The minimum is there because even a small block may hold many clusters.
    """
    return max(round(size * place.share), size // FAN_IN)


class Border(NamedTuple):
    """How many of the rows nearest to changing cluster a finishing pass may gather.

    Only those rows can move in a pass, so gathering more of them saves passes. Most fits need only
    two, so the count starts at the summary's size and is multiplied by four in each later pass.
    """

    least: int
    most: int

    @classmethod
    def of(cls, size: int, n_rows: int, n_columns: int) -> Self:
        """For data of this shape, and a summary of `size` rows."""
        return cls(size, max(size, min(n_rows // 4, GATHERED_BYTES // (8 * n_columns + 20))))

    def at(self, pass_number: int) -> int:
        """The most rows to gather in this pass, counting passes from 1."""
        return min(self.least << 2 * max(0, pass_number - 2), self.most)


@dataclass(frozen=True)
class Limits:
    """When the finishing passes stop short of convergence.

    From pass number `patience` on, a pass has to save `least_gain` of the SSE.
    """

    patience: int
    least_gain: float
    max_passes: float
    deadline: float

    @classmethod
    def of(cls, options: dict[str, Any], border_share: float, deadline: float) -> Self:
        """`border_share` is the part of all rows that the widest border holds."""
        if tol := options["tol"] or EFFORTS[options["effort"]].final_tol:
            rule = 1, tol
        elif options["effort"] == "normal" and border_share < 1 / 8:
            # The passes to convergence grow as the border narrows, into the hundreds.
            rule = 10, 1e-4
        else:
            rule = sys.maxsize, 0.0
        return cls(*rule, options["max_iter"] or np.inf, deadline)

    def are_reached(self, n_passes: int, gain: float, sse: float, pass_seconds: float) -> bool:
        """Whether to stop, given the `gain` of one more pass and how long the last one took."""
        return (
            (n_passes >= self.patience and gain < self.least_gain * sse)
            or n_passes >= self.max_passes
            or search_clock() + pass_seconds > self.deadline
        )
