"""Sweeps in which a row may move at a small loss, which falls from sweep to sweep.

Where clusters overlap, this lets all borders settle together, as no single trial can.
"""

import numpy as np

from rechw._numba import routine
from rechw.kernels.bookkeeping import DUE, row_cost
from rechw.kernels.partition import Partition
from rechw.kernels.sweeps import HARTIGAN, descend

# The first and the last temperature, in margins. Much hotter, clusters would dissolve.
_FIRST_TEMPERATURE, _LAST_TEMPERATURE = 0.4, 0.04
# The sweeps that are worth making, times the margin: few for clear groups, and many in noise.
_USEFUL_SWEEPS = 20
# The margin is taken from about this many rows.
_MARGIN_ROWS = 128


@routine
def _margin(part: Partition) -> float:
    """The share by which a typical row is cheaper than at its rival: 0 in noise, and up to 1."""
    total, count = 0.0, 0
    for row in range(0, len(part.labels), 1 + len(part.labels) // _MARGIN_ROWS):
        own, other = row_cost(part, row, part.labels[row]), row_cost(part, row, part.rivals[row])
        if other > own:
            total += 1 - own / other
            count += 1
    return total / count if total > 0 else 1.0


@routine
def anneal(part: Partition, most_sweeps: int, draw: float) -> None:
    """Make up to this many such sweeps. A descent must follow."""
    tally = part.tally[0]
    descend(part, HARTIGAN, 1, 0.0, np.inf)  # Gives each row a rival.
    margin = _margin(part)
    n_sweeps = int(min(most_sweeps, _USEFUL_SWEEPS / margin))
    tally.noise = np.uint64(draw * 2**53)
    for row in range(len(part.labels)):
        part.bounds[row] = DUE
    for done in range(n_sweeps):
        cooling = (_FIRST_TEMPERATURE - _LAST_TEMPERATURE) * done / n_sweeps
        tally.temperature = margin * (_FIRST_TEMPERATURE - cooling)
        descend(part, HARTIGAN, 1, 0.0, np.inf)
    tally.temperature = 0.0
