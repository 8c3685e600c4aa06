"""How many clusters there are, if the data says so."""

from rechw.choosing.choice import KChoice, choose_k

__all__ = ["KChoice", "choose_k"]
