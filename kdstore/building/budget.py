"""How much memory a build may use, and where the rest goes."""

import re
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from kdstore.errors import UsageError

UNLIMITED = 2**62


@dataclass(frozen=True)
class Budget:
    total: int = UNLIMITED
    folder: Path | None = None  # for scratch files

    @property
    def points(self) -> int:
        return int(0.6 * self.total)

    @property
    def cells(self) -> int:
        """For labels and stored columns at rest; as much again goes to sorting the classes."""
        return int(0.15 * self.total)

    def scratch_file(self) -> IO[bytes]:
        """It has no name, so nothing is left of it however the process ends."""
        return tempfile.TemporaryFile(dir=self.folder, prefix=".kdstore-", buffering=0)


def memory_bytes(memory: Any) -> int:
    """From bytes or text such as "512MB" or "2GiB". The default is half of what this process may use."""
    if memory is None:
        return _memory_allowed() // 2
    match = re.fullmatch(r"\s*(\d+\.?\d*(?:e\d+)?)\s*(?:([kmgt])(i?))?b?\s*", str(memory).lower())
    if not match or not 0 < float(match[1]) < UNLIMITED:
        raise UsageError(f"memory must be a size such as 512MB or 2GB, not {memory!r:.40}")
    return int(float(match[1]) * (1024 if match[3] else 1000) ** " kmgt".index(match[2] or " "))


def _memory_allowed() -> int:
    import psutil

    root = Path("/sys/fs/cgroup")
    files, limits = [root / "memory.max", root / "memory/memory.limit_in_bytes"], [psutil.virtual_memory().total]
    with suppress(OSError):
        group = Path(Path("/proc/self/cgroup").read_text().split("::")[-1].strip().lstrip("/"))
        files += [root / folder / "memory.max" for folder in (group, *group.parents)]
    for file in files:
        with suppress(OSError, ValueError):  # absent, or "max"
            limits.append(int(file.read_text()))
    return min(limits)
