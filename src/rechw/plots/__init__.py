"""Plots of a clustering. Each draws on the Matplotlib axes `ax`, or new ones, and returns them."""

from rechw.plots.canvas import check_plot_path, new_axes, save
from rechw.plots.clusters import profiles, silhouettes
from rechw.plots.line_charts import choose_k_curves, search_progress, sse_by_run
from rechw.plots.maps import cluster_map, partition, worst_case

__all__ = [
    "check_plot_path",
    "choose_k_curves",
    "cluster_map",
    "new_axes",
    "partition",
    "profiles",
    "save",
    "search_progress",
    "silhouettes",
    "sse_by_run",
    "worst_case",
]
