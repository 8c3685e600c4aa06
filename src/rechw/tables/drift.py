"""Signs that later rows are not like the fitted ones."""

import numpy as np

from rechw.io.table import counted, listed
from rechw.profiles import readable
from rechw.tables.categories import CategoryColumn
from rechw.tables.encoder import QUANTILES, Readout, TableEncoder
from rechw.tables.sampling import Sample
from rechw.validation import is_sparse

# Fewer rows than this differ from the fitted ones by chance too often.
_LEAST_ROWS = 20
_OTHER_UNIT = 8


def drift_notices(encoder: TableEncoder, readout: Readout) -> list[str]:
    """Of categories that the fit did not have, and of numbers in another range."""
    notices = []
    for column, source in zip(encoder.columns, readout.sources, strict=False):
        if not isinstance(column, CategoryColumn) or readout.table.is_matrix:
            continue
        if len(unseen := column.unseen(readout.table.column(source))):
            levels = listed([repr(cell[:40]) for cell in unseen.unique(maintain_order=True)], 5)
            notices.append(
                f"Drift: {counted(len(unseen), 'row')} of column {source!r} with a category that "
                f"the fit did not have, which counts as none of the others: {levels}"
            )
    if encoder.quantiles is None or is_sparse(readout.X):
        return notices
    sample = Sample.drawn(readout.X[:, : encoder.n_measures], None)
    (low, _, high), (new_low, _, new_high) = encoder.quantiles, sample.quantiles(QUANTILES)
    n_known = (~np.isnan(sample.X)).sum(axis=0)
    n_outside = ((low > sample.X) | (high < sample.X)).sum(axis=0)
    size, new_size = np.maximum(-low, high), np.maximum(-new_low, new_high)
    smaller, larger = np.minimum(size, new_size), np.maximum(size, new_size)
    is_rescaled = (smaller > 0) & (smaller < larger / _OTHER_UNIT)
    has_moved = (n_known >= _LEAST_ROWS) & ((2 * n_outside > n_known) | is_rescaled)
    # However few the rows, none of them should be far beyond all that is usual.
    has_moved |= (size > 0) & (new_low > _OTHER_UNIT * size)
    moved = [d for d in np.flatnonzero(has_moved) if encoder.features[d].kind == "number"]
    notices += [
        f"Drift: column {readout.owners[d]!r} is mostly {readable(new_low[d])} to "
        f"{readable(new_high[d])}, and was {readable(low[d])} to {readable(high[d])} in the fit. "
        "Check its units."
        for d in moved[:10]
    ]
    return notices + [f"Drift: {len(moved) - 10:,} more columns have moved."] * (len(moved) > 10)
