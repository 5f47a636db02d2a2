"""The open indexes, and swapping in a rebuilt one.

A version stays mapped for as long as anything refers to it: its name, a request in progress, or a hold.
"""

import gc
import math
import time
import weakref
from collections.abc import Hashable
from pathlib import Path
from typing import Any

from grpc import StatusCode

import kdstore
from kdstore.errors import KdstoreError, UnavailableError, UsageError, VersionError
from kdstore.search.local import LocalIndex
from kdstore_server.failures import Refusal
from kdstore_server.logs import log
from kdstore_server.settings import Settings

_RETRY_SECONDS = 5.0  # for a failure that the watched file does not show, such as a missing shard
_POLLS_PER_COLLECTION = 10


def _not_whole(name: str) -> Refusal:
    return Refusal(UnavailableError(f"index {name!r} is being overwritten, or is damaged; try again once it is whole"))


class Version:
    def __init__(self, name: str, index: LocalIndex, on_cluster: bool) -> None:
        self.name, self.index, self.info, self.on_cluster = name, index, index.info, on_cluster
        self.replaced, self.checked_at = False, -math.inf
        self.slow_calls = 0  # the latest small requests that held up the event loop
        self.kept_options: dict[Hashable, Any] = {}  # of recent small requests, checked
        weakref.finalize(self, index.close)

    def check(self) -> None:
        """Whatever was read from a file that has been written to in place cannot be trusted."""
        if self.index.changed():
            raise _not_whole(self.name)
        self.checked_at = time.perf_counter()


class Served:
    """One name, and the file behind it."""

    def __init__(self, name: str, path: Path, settings: Settings) -> None:
        self.name, self._path, self._settings = name, path, settings
        self.current: Version | None = None
        self._replaced: weakref.WeakValueDictionary[str, Version] = weakref.WeakValueDictionary()
        self._seen = self._tried = self._stamp()
        self._tried_at, self._complaint = -math.inf, ""
        self._polls = 0

    def find(self, version: str = "") -> Version:
        """The current version, or one named that is still here."""
        found = self.current
        if version and (found is None or found.info.version != version):
            if held := self._replaced.get(version):
                return held
            if found:
                now = found.info.version
                raise Refusal(VersionError(f"index {self.name!r} is at version {now}, not {version!r:.80}; ask again"))
        if found is None:
            raise _not_whole(self.name)
        return found

    def load(self, always_verify: bool = False) -> None:
        scheduler = self._settings.scheduler if self._path.is_dir() else None
        index = kdstore.open(self._path, scheduler)
        if self._settings.verify or always_verify:
            index.verify()
        index.warm()
        version = Version(self.name, index, scheduler is not None)
        if old := self.current:
            self._replaced[old.info.version] = old
        self.current, self._complaint = version, ""
        if old:
            old.replaced = old.info.version != version.info.version
        log.info("serving %s: %s points, version %s", self.name, f"{version.info.points:,}", version.info.version)

    def poll(self) -> None:
        """Follow the file. This blocks while a new one is checked, and never raises."""
        if self.current and self.current.index.changed():
            log.warning("%s was written to in place, and is unavailable until it is whole", self.name)
            self.current = None
        self._polls += 1
        if self._replaced and not self._polls % _POLLS_PER_COLLECTION:
            gc.collect()  # a failed request's traceback must not keep an old map
        stamp, seen = self._stamp(), self._seen
        self._seen = stamp
        if stamp != seen and stamp[:2] == seen[:2]:  # still being written
            return
        if stamp == self._tried and (self.current or time.monotonic() < self._tried_at + _RETRY_SECONDS):
            return
        in_place, self._tried = stamp[:2] == self._tried[:2], stamp
        try:
            self.load(always_verify=in_place)  # only checksums tell half of an overwrite from the whole
        except Exception as error:
            if str(error) != self._complaint:
                outcome = "keeping the old version" if self.current else "unavailable"
                trace = not isinstance(error, KdstoreError)
                log.error("cannot load %s (%s): %s", self.name, outcome, error, exc_info=trace)
            self._complaint = str(error)
            if self.current and isinstance(error, UnavailableError):  # the cluster's fault, not the file's
                self._tried = ()
        self._tried_at = time.monotonic()

    def _stamp(self) -> tuple[int, ...]:
        try:
            status = (self._path / "manifest.json" if self._path.is_dir() else self._path).stat()
        except OSError:
            return ()
        return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


class Catalog:
    def __init__(self, settings: Settings) -> None:
        self.served = {name: Served(name, path, settings) for name, path in settings.indexes.items()}

    def find(self, name: str, version: str = "") -> Version:
        if not name and len(self.served) == 1:
            (name,) = self.served
        if name in self.served:
            return self.served[name].find(version)
        known = f"the server has {', '.join(self.served)}"
        if name:
            raise Refusal(UsageError(f"there is no index {name!r:.80}; {known}"), StatusCode.NOT_FOUND)
        raise UsageError(f"name an index, in the field `index` or as grpc://HOST:PORT/NAME; {known}")

    def is_whole(self) -> bool:
        """Whether every index can answer now."""
        return all((now := served.current) and not now.index.changed() for served in self.served.values())

    def versions(self) -> dict[str, str]:
        """Of the indexes that can answer now."""
        return {name: now.info.version for name, served in self.served.items() if (now := served.current)}
