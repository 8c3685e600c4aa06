"""The former names of `labelled_rows`, which `profiles` and `model.scoring` still import."""

from rechw.lengths import row_squares as squared_norms
from rechw.metrics.labelled_rows import LabelledRows as Partition
from rechw.metrics.labelled_rows import as_centers

__all__ = ["Partition", "as_centers", "squared_norms"]
