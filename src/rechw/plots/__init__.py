"""Plots of a clustering. Each draws on the Matplotlib axes `ax`, or new ones, and returns them."""

from rechw.plots.canvas import new_axes, save
from rechw.plots.clusters import profiles
from rechw.plots.curves import search_progress, sse_by_run
from rechw.plots.maps import cluster_map, partition, worst_case

__all__ = [
    "cluster_map",
    "new_axes",
    "partition",
    "profiles",
    "save",
    "search_progress",
    "sse_by_run",
    "worst_case",
]
