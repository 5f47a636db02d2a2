"""How much memory a build may use, and where the rest goes."""

import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from kdstore.base.machine import size_in_bytes, usable_memory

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
    """The default is half of what this process may use."""
    return usable_memory() // 2 if memory is None else size_in_bytes(memory)
