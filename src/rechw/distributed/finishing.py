"""The former name of `passes`, which `fitting` still imports."""

from rechw.distributed.passes import passes, weighed

__all__ = ["passes", "weighed"]
