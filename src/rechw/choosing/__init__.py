"""Chooses the number of clusters, K."""

from rechw.choosing.choice import KChoice, choose_k

__all__ = ["KChoice", "choose_k"]
