"""Keeping mapped shards from counting as a Dask worker's memory.

Dask pauses a worker, and then kills it, by its resident size, which includes the mapped pages that it has touched.
Those can be unmapped at any moment: they stay in the system's cache, and come back when they are next read.
"""

import math
import threading
import time
from collections.abc import Callable
from typing import TypeVar

import psutil
from distributed import get_worker

from kdstore.storage.store import MappedFile

Result = TypeVar("Result")

_SHARE = 0.5  # of the worker's limit; Dask starts to spill other work at 0.6
_LOOK_SECONDS = 0.005
_IDLE_SECONDS = 1.0  # after the last task; the pages are then given up, as other work may need the room


class _Watch:
    def __init__(self) -> None:
        self._lock, self._tasks, self._last_ended, self._watching = threading.Lock(), 0, 0.0, False

    def run(self, task: Callable[[], Result]) -> Result:
        with self._lock:
            self._tasks += 1
            if not self._watching:
                self._watching, limit = True, get_worker().memory_manager.memory_limit or math.inf
                threading.Thread(target=self._watch, args=(_SHARE * limit,), daemon=True).start()
        try:
            return task()
        finally:
            with self._lock:
                self._tasks, self._last_ended = self._tasks - 1, time.monotonic()

    def _watch(self, most_bytes: float) -> None:
        process, watching = psutil.Process(), True
        while watching:
            time.sleep(_LOOK_SECONDS)
            with self._lock:
                self._watching = watching = self._tasks > 0 or time.monotonic() < self._last_ended + _IDLE_SECONDS
            if not watching or process.memory_info().rss > most_bytes:
                for file in MappedFile.all_open():
                    file.release_pages()


_WATCH = _Watch()


def run_lean(task: Callable[[], Result]) -> Result:
    """Run a task on a worker, and hold its mapped pages under a share of the worker's memory limit."""
    return _WATCH.run(task)
