"""One name, the file behind it, and swapping in a rebuilt one."""

import math
import time
import weakref
from pathlib import Path

import kdstore
from kdstore.errors import KdstoreError, VersionError
from kdstore.shards.manifest import NAME
from kdstore_server.catalog.changes import breaking_changes
from kdstore_server.catalog.version import Lease, Version, not_whole
from kdstore_server.failures import Refusal
from kdstore_server.logs import log
from kdstore_server.settings import Settings

# A load that failed is tried again, as the watched file does not show a shard's arrival, or a cluster's return.
_RETRY_SECONDS = 1.0
_RETRY_RESTS = 10  # times as long as the try took, at the least


class Served:
    def __init__(self, name: str, path: Path, settings: Settings) -> None:
        self.name, self.path, self._settings = name, path, settings
        self.current: Version | None = None
        self.has_loaded = False
        self._leases: weakref.WeakValueDictionary[str, Lease] = weakref.WeakValueDictionary()
        self._retired: weakref.WeakSet[Version] = weakref.WeakSet()
        self._last: Version | None = None  # the latest that was loaded, even while it is not whole
        self._seen = self._tried = self._stamp()
        self._retry_at, self._complaint = -math.inf, ""

    @property
    def has_old_versions(self) -> bool:
        return bool(self._retired)

    def find(self, version: str = "") -> Version:
        """The current version, or one named that is still here."""
        found = self.current
        if version and (found is None or found.info.version != version):
            if lease := self._leases.get(version):
                return lease.version
            if found:
                now = found.info.version
                raise Refusal(VersionError(f"index {self.name!r} is at version {now}, not {version!r:.80}; ask again"))
        if found is None:
            raise not_whole(self.name)
        return found

    def lease_of(self, version: Version) -> Lease:
        return self._leases.setdefault(version.info.version, Lease(version))

    def load(self, always_verify: bool = False) -> None:
        scheduler = self._settings.scheduler if self.path.is_dir() else None
        index = kdstore.open(self.path, scheduler)
        if self._settings.verify or always_verify:
            index.verify()
        index.warm()
        self._swap_in(Version(self.name, index, scheduler is not None))

    def needs_work(self) -> bool:
        """A quick look at the files, which says whether to call `update`."""
        if self.current and self.current.index.changed():
            log.warning("%s was written to in place, and is unavailable until it is whole", self.name)
            self.current, self._retry_at = None, -math.inf
        stamp, seen = self._stamp(), self._seen
        self._seen = stamp
        if stamp != seen and stamp[:2] == seen[:2]:  # still being written
            return False
        return self._needs_load() or any(version.may_revive() for version in self._held())

    def update(self) -> None:
        """Follow the file. This blocks while a new one is checked, and logs its failures."""
        if self._needs_load():
            self._try_to_load()
        for version in self._held():
            if version.may_revive():
                version.revive()

    def _needs_load(self) -> bool:
        return self._seen != self._tried or time.monotonic() > self._retry_at

    def _try_to_load(self) -> None:
        began, in_place, self._tried = time.monotonic(), self._seen[:2] == self._tried[:2], self._seen
        try:
            self.load(always_verify=in_place)  # only checksums tell half of an overwrite from the whole
        except Exception as error:
            if str(error) != self._complaint:
                outcome = "keeping the old version" if self.current else "unavailable"
                trace = not isinstance(error, KdstoreError | OSError)
                log.error("cannot load %s (%s): %s", self.name, outcome, error, exc_info=trace)
            now = time.monotonic()
            self._complaint, self._retry_at = str(error), now + max(_RETRY_SECONDS, _RETRY_RESTS * (now - began))

    def _swap_in(self, new: Version) -> None:
        old, info = self._last, new.info
        self._last = self.current = new
        if lease := self._leases.get(info.version):
            lease.version = new
        self.has_loaded, self._retry_at, self._complaint = True, math.inf, ""
        log.info("serving %s: %s points, version %s", self.name, f"{info.points:,}", info.version)
        if old:
            old.replaced = old.info.version != info.version
            self._retired.add(old)
            if changes := "; ".join(breaking_changes(old.info, info)):
                log.warning("the new version of %s may not suit its callers: %s", self.name, changes)

    def _held(self) -> list[Version]:
        leases = (reference() for reference in self._leases.valuerefs())
        return [lease.version for lease in leases if lease and lease.version is not self._last]

    def _stamp(self) -> tuple[int, ...]:
        try:
            status = (self.path / NAME if self.path.is_dir() else self.path).stat()
        except OSError:
            return ()
        return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
