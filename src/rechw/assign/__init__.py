"""Labelling rows by given centres: what `predict`, `score` and `transform` are made of."""

from rechw.assign.assigner import Assigner

__all__ = ["Assigner"]
