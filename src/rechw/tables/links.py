"""How much each column has to do with the others.

Groups show in several columns at once. One that is unrelated to the rest, such as the day of the
month, would only cut every group in two.
"""

import numpy as np

from rechw.blas import single_threaded_blas
from rechw.result import Array

MOST_COLUMNS, MOST_LEVELS = 200, 8
_MOST_ROWS = 5000
# Associations below this are too weak to rank columns by, and no column loses more than half.
_WEAK, _LEAST_WEIGHT = 0.1, 0.5


def link_weights(codes: list[Array], weights: Array) -> Array:
    """A factor from 0.5 to 1 for each column, from each row's level or bin in it.

    It grows with the root of the column's summed squares of Cramér's V with the others.
    """
    if not 2 < len(codes) <= MOST_COLUMNS:
        return np.ones(len(codes))
    rows = slice(None, None, -(-len(weights) // _MOST_ROWS))
    shares = weights[rows] / weights[rows].sum()
    blocks = [each[rows, None] == np.unique(each[rows]) for each in codes]
    widths = np.array([block.shape[1] for block in blocks])
    starts, indicators = np.cumsum(widths) - widths, np.hstack(blocks).astype(float)
    with single_threaded_blas():
        joint = (indicators.T * shares) @ indicators
    expected = np.outer(joint.diagonal(), joint.diagonal())
    cells = (joint - expected) ** 2 / expected
    chi_squares = np.add.reduceat(np.add.reduceat(cells, starts, axis=0), starts, axis=1)
    freedom = widths - 1
    beyond_chance = (chi_squares - np.outer(freedom, freedom) * (shares**2).sum()).clip(0)
    squares = beyond_chance / np.minimum.outer(freedom, freedom).clip(1)
    np.fill_diagonal(squares, 0)
    links = np.sqrt(squares.sum(axis=1)) + _WEAK
    return np.sqrt(links / links.max()).clip(_LEAST_WEIGHT)
