"""The memory and the cores that this process may use."""

import os
import sys
from pathlib import Path

import numpy as np

from rechw.errors import InputError


def memory_limit() -> float:
    """The most bytes that this process may hold: the machine's, a container's or a ulimit."""
    if sys.platform == "win32":
        return np.inf
    import resource

    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    limits.append(resource.getrlimit(resource.RLIMIT_AS)[0])
    container = Path("/sys/fs/cgroup/memory.max")
    if container.exists() and (text := container.read_text().strip()).isdigit():
        limits.append(int(text))
    return min(limit for limit in limits if limit > 0)


def require_memory(n_bytes: float, purpose: str) -> None:
    """Refuse work that cannot fit in memory, before it starts."""
    if n_bytes > 2**26 and n_bytes > (limit := memory_limit()):
        raise InputError(
            f"{purpose} needs {n_bytes / 2**30:,.1f} GiB of memory, "
            f"but only {limit / 2**30:,.1f} GiB can be had"
        )
