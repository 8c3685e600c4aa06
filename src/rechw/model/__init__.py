"""Clusters of a table's rows, and the model that assigns later rows to them."""

from rechw.model.clustering import Clustering
from rechw.model.model import Model
from rechw.model.table_fit import cluster_table

__all__ = ["Clustering", "Model", "cluster_table"]
