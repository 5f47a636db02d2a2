"""The catalog: which names are served. Some are given, and others are whatever indexes a folder holds."""

import os
from pathlib import Path

from grpc import StatusCode

from kdstore.errors import UsageError
from kdstore.shards.manifest import NAME
from kdstore_server.catalog.served import Served
from kdstore_server.catalog.version import Lease, Version
from kdstore_server.failures import Refusal
from kdstore_server.logs import log
from kdstore_server.settings import Settings, name_for

_SUFFIXES = (".h5", ".hdf5")
_LISTED_NAMES = 30  # in an error


class Catalog:
    """Only the watcher's thread changes it, by replacing `served` whole."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.given = {name: Served(name, path, settings) for name, path in settings.indexes.items()}
        self.found: dict[str, Served] = {}  # in the folders, whether they have loaded or not
        self.served = dict(self.given)
        self._listings: dict[Path, list[Path]] = {}

    def find(self, name: str, version: str = "") -> Version:
        return self._named(name).find(version)

    def lease(self, version: Version) -> Lease | None:
        served = self.served.get(version.name)
        return served.lease_of(version) if served else None

    def known_name(self, name: str) -> str:
        """The index that a request's name stands for, or "". Unlike that name, it is safe to log."""
        served = self.served
        return next(iter(served)) if not name and len(served) == 1 else name if name in served else ""

    def is_whole(self) -> bool:
        """Whether every index can answer now."""
        return all((now := served.current) and not now.index.changed() for served in self.served.values())

    def versions(self) -> dict[str, str]:
        """Of the indexes that can answer now."""
        return {name: now.info.version for name, served in self.served.items() if (now := served.current)}

    def list_folders(self) -> None:
        """A folder that cannot be read keeps its indexes, as a file that cannot be read keeps its version."""
        listings = {folder: _indexes_in(folder, self._listings.get(folder, [])) for folder in self._settings.folders}
        if listings == self._listings:
            return
        self._listings, paths = listings, [path for listing in listings.values() for path in listing]
        present = set(paths)
        found = {name: served for name, served in self.found.items() if served.path in present}
        for name in self.found.keys() - found.keys():
            log.info("no longer serving %s, whose file was removed", name)
        for path in paths:
            name = name_for(path)
            if (holder := self.given.get(name) or found.get(name)) is None:
                found[name] = Served(name, path, self._settings)
            elif holder.path != path:
                log.warning("%s is not served, as %s is already called %r", path, holder.path, name)
        self.found = found

    def publish(self) -> None:
        """A file in a folder may be anything, so it counts only once it has loaded."""
        self.served = self.given | {name: served for name, served in self.found.items() if served.has_loaded}

    def _named(self, name: str) -> Served:
        served = self.served
        if not name and len(served) == 1:
            (name,) = served
        if name in served:
            return served[name]
        listed = ", ".join(list(served)[:_LISTED_NAMES]) + (", ..." if len(served) > _LISTED_NAMES else "")
        known = f"the server has {listed or 'none'}"
        if name:
            raise Refusal(UsageError(f"there is no index {name!r:.80}; {known}"), StatusCode.NOT_FOUND)
        raise UsageError(f"name an index, in the field `index` or as grpc://HOST:PORT/NAME; {known}")


def _indexes_in(folder: Path, before: list[Path]) -> list[Path]:
    try:
        with os.scandir(folder) as entries:
            return sorted(folder / entry.name for entry in entries if _may_be_index(entry))
    except OSError:
        return before


def _may_be_index(entry: os.DirEntry[str]) -> bool:
    if entry.name.startswith("."):
        return False
    return os.path.exists(Path(entry, NAME)) if entry.is_dir() else entry.name.lower().endswith(_SUFFIXES)  # noqa: PTH110
