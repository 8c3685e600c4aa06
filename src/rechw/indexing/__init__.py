"""Centres for an inverted-file (IVF) vector index."""

from rechw.indexing.training import train_ivf

__all__ = ["train_ivf"]
