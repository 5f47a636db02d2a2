"""The memory and the cores that this process may use, within the limits of its container or batch job.

psutil and `os` see only the whole machine. Dask and joblib miss a limit on a group above the process's own, and read
the memory's only at the root of /sys/fs/cgroup, where a container has it and a job under Slurm or systemd does not.
"""

import math
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from kdstore.errors import UsageError

ROOT = Path("/")


def size_in_bytes(memory: object) -> int:
    """From bytes, or text such as "512MB" or "2GiB"."""
    match = re.fullmatch(r"\s*(\d+\.?\d*(?:e\d+)?)\s*(?:([kmgt])(i?))?b?\s*", str(memory).lower())
    if not match or not 0 < float(match[1]) < 2**62:
        raise UsageError(f"memory must be a size such as 512MB or 2GB, not {memory!r:.40}")
    return int(float(match[1]) * (1024 if match[3] else 1000) ** " kmgt".index(match[2] or " "))


def usable_memory() -> int:
    files = ("memory.max", "memory.high", "memory.limit_in_bytes")
    limits = [limit for folder in _control_groups("memory") for name in files for limit in _numbers(folder / name)]
    return min([os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), *limits])


def usable_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min([cores, *_quotas()])


@cache
def _quotas() -> list[int]:
    """Each limit on processor time, in cores."""
    files = ("cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us")
    limits = ([number for name in files for number in _numbers(folder / name)] for folder in _control_groups("cpu"))
    return [math.ceil(limit[0] / limit[1]) for limit in limits if len(limit) == 2]


def _control_groups(controller: str) -> Iterator[Path]:
    """The folders of this process's group and of those above it, under cgroup v1 and v2. Some may not exist."""
    with suppress(OSError):
        for line in (ROOT / "proc/self/cgroup").read_text().splitlines():
            _, controllers, name = line.split(":", 2)
            if not controllers or controller in controllers.split(","):
                mounted, group = ROOT / "sys/fs/cgroup" / (controller if controllers else ""), Path(name.lstrip("/"))
                yield from (mounted / folder for folder in (group, *group.parents))


def _numbers(file: Path) -> list[int]:
    """No limit is written as "max" or as -1."""
    try:
        return [int(word) for word in file.read_text().split() if word.isdigit()]
    except OSError:
        return []
