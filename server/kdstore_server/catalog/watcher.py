"""The one thread that looks at every served file in turn. Loading is left to others, as it can take minutes."""

import gc
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NoReturn

from kdstore_server.catalog.names import Catalog
from kdstore_server.catalog.served import Served
from kdstore_server.logs import log

_PAUSE_SECONDS = 0.1
_RESTS = 100  # times as long as a round of looks took, at the least, so that watching takes 1% of a core at the most
_COLLECTION_SECONDS = 1.0
_LOADERS = 4


class Watcher:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog, self._loaders = catalog, ThreadPoolExecutor(_LOADERS)
        self._updates: dict[Served, Future[bool]] = {}
        self._collected_at, self._complaint = time.monotonic(), ""

    def load_all(self, strictly: bool) -> None:
        """`strictly`, a bad file that was named raises its error. Otherwise it is logged, as one in a folder is."""
        catalog = self._catalog
        catalog.list_folders()
        for served in catalog.given.values():
            served.load() if strictly else served.update()
        for served in catalog.found.values():
            served.update()
        catalog.publish()

    def run(self, after_each_round: Callable[[], None]) -> NoReturn:
        while True:
            began = time.thread_time()
            self._guarded(self._catalog.list_folders)
            for served in (*self._catalog.given.values(), *self._catalog.found.values()):
                if served not in self._updates and self._guarded(served.needs_work):
                    self._updates[served] = self._loaders.submit(self._guarded, served.update)
            pause = max(_PAUSE_SECONDS, _RESTS * (time.thread_time() - began))
            self._catalog.publish()
            after_each_round()
            time.sleep(pause)
            self._updates = {served: update for served, update in self._updates.items() if not update.done()}
            self._collect()

    def _guarded(self, step: Callable[[], bool | None]) -> bool:
        """Whatever fails, the watching goes on."""
        try:
            return bool(step())
        except Exception as error:
            if str(error) != self._complaint:
                log.error("cannot follow a file: %s", error, exc_info=not isinstance(error, OSError))
            self._complaint = str(error)
            return False

    def _collect(self) -> None:
        """A failed request's traceback must not keep an old map."""
        due = time.monotonic() > self._collected_at + _COLLECTION_SECONDS
        if due and any(served.has_old_versions for served in self._catalog.served.values()):
            gc.collect()
            self._collected_at = time.monotonic()
