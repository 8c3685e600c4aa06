"""The memory and the cores that this process may use."""

import math
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path, PurePosixPath

from rechw.errors import InputError
from rechw.forks import delaying_forks

if sys.platform != "win32":
    import resource

    _ULIMITS = resource.RLIMIT_AS, resource.RLIMIT_DATA

_OWN_CGROUPS = Path("/proc/self/cgroup")
_CGROUP_ROOT = Path("/sys/fs/cgroup")


def _cgroup_numbers(controller: str, *file_names: str) -> Iterator[list[int]]:
    """The numbers in the named files, for each cgroup of this process that sets a limit there.

    A limit also binds the groups below it, and systemd and Slurm set theirs below the root. psutil
    reads no cgroup, and joblib only the root.
    """
    with suppress(OSError):  # Only Linux has cgroups.
        for line in os.fsdecode(_OWN_CGROUPS.read_bytes()).splitlines():
            _, controllers, group = line.split(":", 2)
            if controllers and controller not in controllers.split(","):
                continue
            mount = _CGROUP_ROOT / controller if controllers else _CGROUP_ROOT  # v1 or v2.
            own = PurePosixPath(group.lstrip("/"))
            for folder in (own, *own.parents):
                with suppress(OSError):
                    texts = [(mount / folder / name).read_text() for name in file_names]
                    words = " ".join(texts).split()
                    if words and all(map(str.isdigit, words)):  # No limit is "max" or -1.
                        yield [int(word) for word in words]


def usable_cores() -> int:
    """The cores that the machine, the affinity mask and any CPU quota leave this process."""
    affinity = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else None
    return _usable_cores(affinity)


@lru_cache(maxsize=1)
def _usable_cores(affinity: int | None) -> int:
    """Cached until the affinity changes: reading the quotas takes longer than a small predict."""
    with delaying_forks():
        from joblib import cpu_count

        cores = cpu_count()
    quotas = [
        *_cgroup_numbers("cpu", "cpu.max"),
        *_cgroup_numbers("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us"),
    ]
    return min([cores, *(math.ceil(quota / period) for quota, period in quotas)])


def memory_limit(n_processes: int = 1) -> float:
    """The most bytes that each of so many processes may hold.

    They share the machine's memory and a container's or a job's limit. A ulimit is for each.
    """
    with delaying_forks():
        import psutil

    shared = [psutil.virtual_memory().total]
    for file_name in ("memory.max", "memory.limit_in_bytes"):
        shared += [limit for (limit,) in _cgroup_numbers("memory", file_name)]
    limits = [min(shared) // n_processes]
    if sys.platform != "win32":
        limits += [resource.getrlimit(kind)[0] for kind in _ULIMITS]
    return min(limit for limit in limits if limit > 0)


def require_memory(n_bytes: float, purpose: str) -> None:
    """Refuse work that cannot fit in memory, before it starts."""
    if n_bytes > 2**26 and n_bytes > (limit := memory_limit()):
        raise InputError(
            f"{purpose} needs {n_bytes / 2**30:,.1f} GiB of memory, "
            f"but only {limit / 2**30:,.1f} GiB can be had"
        )
