"""Indices of a clustering's quality. Labels may come from any tool: numbers or text, with gaps.

Importing this package loads neither Numba, SciPy nor scikit-learn, as those are slow to load. The
functions that need one import it themselves.
"""

from rechw.metrics.agreement import (
    accuracy,
    ari,
    bad_cluster_percent,
    centroid_index,
    f_score,
    generalized_centroid_index,
    nmi,
    purity_accuracy,
)
from rechw.metrics.compactness import calinski_harabasz, distortion, relative_sse, sse
from rechw.metrics.hartigan import Move, best_move, is_hartigan_optimum
from rechw.metrics.silhouettes import (
    Choice,
    Silhouettes,
    choose_by_silhouette,
    silhouette,
    silhouette_rows,
)

__all__ = [
    "Choice",
    "Move",
    "Silhouettes",
    "accuracy",
    "ari",
    "bad_cluster_percent",
    "best_move",
    "calinski_harabasz",
    "centroid_index",
    "choose_by_silhouette",
    "distortion",
    "f_score",
    "generalized_centroid_index",
    "is_hartigan_optimum",
    "nmi",
    "purity_accuracy",
    "relative_sse",
    "silhouette",
    "silhouette_rows",
    "sse",
]
