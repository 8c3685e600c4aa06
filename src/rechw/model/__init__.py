"""Clusters of a table's rows, and the model that assigns later rows to them."""

from rechw.model.clustering import Clustering
from rechw.model.fitting import cluster_table
from rechw.model.model import Model

__all__ = ["Clustering", "Model", "cluster_table"]
