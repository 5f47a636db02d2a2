"""One file of a set, and the searches that are sent to it."""

import threading
from functools import cached_property
from pathlib import Path

import numpy as np

from kdstore.base.arrays import Floats, Ints
from kdstore.errors import DamagedIndexError, VersionError
from kdstore.interface.search import Search
from kdstore.kernels.batch import Wanted
from kdstore.search.single import TreeIndex, open_version

_on_this_worker: dict[Path, TreeIndex] = {}
_lock = threading.Lock()


def open_member(path: Path, version: str) -> TreeIndex:
    try:
        return open_version(path, version)
    except VersionError:
        fix = "restore it, or build the set again"
        raise DamagedIndexError(f"{path} is not the file that its manifest lists; {fix}") from None


class Shard:
    """It travels as its path and version, and is mapped where it is first used."""

    def __init__(self, path: Path, version: str) -> None:
        self.path, self.version = path, version

    @classmethod
    def opened(cls, path: Path, version: str) -> "Shard":
        shard = cls(path, version)
        shard.index = open_member(path, version)
        return shard

    def __reduce__(self) -> tuple[object, ...]:
        return Shard, (self.path, self.version)

    @cached_property
    def index(self) -> TreeIndex:
        """A worker keeps a shard mapped from task to task, until a newer one finds its file gone."""
        with _lock:
            index = _on_this_worker.get(self.path)
            if index is None or index.changed():
                for path in [path for path in _on_this_worker if not path.exists()]:
                    del _on_this_worker[path]
                index = _on_this_worker[self.path] = open_member(self.path, self.version)
            return index

    def rows_between(self, start: int, stop: int) -> tuple[Ints, Ints]:
        """The records that hold rows in this range, and those rows."""
        store = self.index.store
        if "source_rows" in store.arrays:
            start, stop = store.arrays["source_rows"].searchsorted([start, stop])
        records = np.arange(start, stop)
        return records, store.to_rows(records.copy())

    def seek(self, points: Floats, search: Search, wanted: Wanted) -> tuple[Floats, Ints]:
        return self.index.seek(points, search, wanted)

    def tally(self, points: Floats, search: Search, wanted: Wanted) -> Ints:
        return self.index.tally(points, search, wanted)

    def warm(self) -> None:
        self.index.warm()
