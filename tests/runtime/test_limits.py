"""Cores and memory under the limits that containers, schedulers and ulimit set."""

import joblib
import psutil
import pytest
from programs import PREDICT, posix_only, run

from rechw import InputError, limits
from rechw.workers import thread_count

GIB = 2**30
V1 = "4:memory:/jobs/one\n3:cpu,cpuacct:/jobs/one\n2:cpuset:/\n0::/\n"


@pytest.fixture
def host(tmp_path, monkeypatch):
    """Describes a machine of 64 cores, by the process's cgroups and the files that they have."""

    def describe(own_groups, files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")
        if own_groups:
            (tmp_path / "own").write_text(own_groups)

    monkeypatch.setattr(limits, "_OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(limits, "_CGROUP_ROOT", tmp_path)
    monkeypatch.setattr(joblib, "cpu_count", lambda: 64)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    limits._usable_cores.cache_clear()
    yield describe
    limits._usable_cores.cache_clear()


def v1_files(folder):
    return {
        f"memory/{folder}/memory.limit_in_bytes": GIB,
        f"cpu/{folder}/cpu.cfs_quota_us": 200_000,
        f"cpu/{folder}/cpu.cfs_period_us": 100_000,
    }


LIMITED = {
    "v2 container": ("0::/\n", {"memory.max": GIB, "cpu.max": "150000 100000"}),
    "v2 parent group": (
        "0::/jobs/one\n",
        {
            "jobs/memory.max": GIB,
            "jobs/cpu.max": "200000 100000",
            "jobs/one/memory.max": "max",
            "jobs/one/cpu.max": "max 100000",
            "other/memory.max": 1,
        },
    ),
    "v1 container": (V1, v1_files(".")),
    "v1 own group": (
        V1,
        {
            **v1_files("jobs/one"),
            "memory/memory.limit_in_bytes": 2**63 - 4096,
            "cpu/cpu.cfs_quota_us": -1,
            "cpu/cpu.cfs_period_us": 100_000,
        },
    ),
}


@pytest.mark.parametrize(("own_groups", "files"), LIMITED.values(), ids=LIMITED)
def test_cgroups(host, own_groups, files):
    host(own_groups, files)
    assert [thread_count(n_jobs) for n_jobs in (None, -1, -2, 5)] == [2, 2, 1, 5]
    assert (limits.memory_limit(), limits.memory_limit(4)) == (GIB, GIB / 4)
    with pytest.raises(InputError, match=r"only 1\.0 GiB"):
        limits.require_memory(2 * GIB, "This")


def test_windows_has_the_machines_limits(host, monkeypatch):
    total = psutil.virtual_memory().total
    with monkeypatch.context() as patch:
        patch.setattr("sys.platform", "win32")
        found = thread_count(None), limits.memory_limit()
    assert found == (64, total)


@posix_only
@pytest.mark.parametrize("kind", ["RLIMIT_AS", "RLIMIT_DATA"])
def test_a_ulimit_is_for_each_process(kind):
    program = f"""
import resource
from rechw.limits import memory_limit
resource.setrlimit(resource.{kind}, (2**28, 2**28))
print(memory_limit(2))
"""
    assert run(program) == f"{2**28}\n"


def test_a_small_job_does_not_import_what_counts_the_cores():
    program = f"""{PREDICT}
import sys
rechw.kmeans
print(Workers(None, work=1000).n_threads, "joblib" in sys.modules, "psutil" in sys.modules)
"""
    assert run(program) == "1 False False\n"
