"""The former name of `rescaling`, which `profiles` still imports."""

from rechw.metrics.rescaling import in_safe_range, safe_weights, unscaled

__all__ = ["in_safe_range", "safe_weights", "unscaled"]
