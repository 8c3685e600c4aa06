"""Clusters of a table's rows, and the model that assigns later rows to them."""

from rechw.model.assigning import Model
from rechw.model.fitting import Clustering, cluster_table

__all__ = ["Clustering", "Model", "cluster_table"]
