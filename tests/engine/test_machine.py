"""Defaults follow the limits of a container or a batch job."""

import os

import pytest

from kdstore.base import machine
from kdstore.building.budget import memory_bytes
from kdstore_server.settings import worker_memory

LAYOUTS = {
    "v2 container": ("0::/", {"memory.max": "1000000000", "cpu.max": "50000 100000"}),
    "v2 job, limited above its own group": (
        "0::/slurm/job_7/step_0",
        {
            "slurm/job_7/memory.max": "1000000000",
            "slurm/job_7/cpu.max": "100000 100000",
            "slurm/job_7/step_0/memory.max": "max",
            "slurm/job_7/step_0/cpu.max": "max 100000",
        },
    ),
    "v1 job": (
        "4:memory:/slurm/job_7\n3:cpu,cpuacct:/slurm/job_7\n1:name=systemd:/",
        {
            "memory/memory.limit_in_bytes": "9223372036854771712",
            "memory/slurm/job_7/memory.limit_in_bytes": "1000000000",
            "cpu/cpu.cfs_quota_us": "-1",
            "cpu/cpu.cfs_period_us": "100000",
            "cpu/slurm/job_7/cpu.cfs_quota_us": "100000",
            "cpu/slurm/job_7/cpu.cfs_period_us": "100000",
        },
    ),
    "v1 container, which sees its host's path": (
        "4:memory:/docker/1f\n3:cpu,cpuacct:/docker/1f",
        {"memory/memory.limit_in_bytes": "1000000000", "cpu/cpu.cfs_quota_us": "1000", "cpu/cpu.cfs_period_us": "1000"},
    ),
}


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.setattr(machine, "ROOT", tmp_path)
    machine._quotas.cache_clear()
    yield tmp_path
    machine._quotas.cache_clear()


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_job_of_1_gb_and_one_core(root, layout):
    groups, files = LAYOUTS[layout]
    for name, text in ({"proc/self/cgroup": groups} | {f"sys/fs/cgroup/{name}": files[name] for name in files}).items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(f"{text}\n")
    assert (memory_bytes(None), worker_memory(None, 2), machine.usable_cores()) == (500_000_000, 125_000_000, 1)


def test_without_control_groups_the_machine_is_the_limit(root):
    assert machine.usable_memory() == os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    assert machine.usable_cores() == len(os.sched_getaffinity(0))
