"""One version of an index. It stays mapped for as long as its name, a request in progress or a lease refers to it."""

import math
import time
import weakref
from collections.abc import Hashable
from typing import Any

from kdstore.errors import KdstoreError, UnavailableError
from kdstore.search.local import LocalIndex
from kdstore.storage.store import Stamp
from kdstore_server.failures import Refusal


def not_whole(name: str) -> Refusal:
    return Refusal(UnavailableError(f"index {name!r} is being overwritten, or is damaged; try again once it is whole"))


class Version:
    def __init__(self, name: str, index: LocalIndex, on_cluster: bool) -> None:
        self.name, self.index, self.info, self.on_cluster = name, index, index.info, on_cluster
        self.replaced, self.checked_at = False, -math.inf
        self.slow_calls = 0  # the latest small requests that held up the event loop
        self.kept_options: dict[Hashable, Any] = {}  # of recent small requests, checked
        self.revivals = 0
        self._files = index.mapped_files
        self._last_verified = self._stamps()
        weakref.finalize(self, index.close)

    def check(self, revivals: int | None = None) -> None:
        """Whatever was read from a file that has been written to in place cannot be trusted.

        A reader gives `revivals` as it was when it began, because the file may since have been made whole again.
        """
        for file in self._files:
            if file.changed():
                raise not_whole(self.name)
        if revivals is not None and revivals != self.revivals:
            raise not_whole(self.name)
        self.checked_at = time.perf_counter()

    def may_revive(self) -> bool:
        return self._stamps() != self._last_verified

    def revive(self) -> None:
        """Trust files again that were touched, or written with what they held. This reads them whole."""
        self._last_verified = stamps = self._stamps()
        if [size for size, _ in stamps] != [len(file.map) for file in self._files]:
            return
        try:
            self.index.verify()
        except KdstoreError:
            return
        self.revivals += 1
        for file, stamp in zip(self._files, stamps, strict=True):
            file.trusted = stamp

    def _stamps(self) -> list[Stamp]:
        return [file.stamp() for file in self._files]


class Lease:
    """Keeps a version's content available for as long as a caller refers to it, whichever file has that content."""

    def __init__(self, version: Version) -> None:
        self.version = version
