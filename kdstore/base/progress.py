"""Reporting how far a long job has come."""

import threading
from collections.abc import Callable

Progress = Callable[[str, int, int | None], object]  # (stage, done, total)


class Meter:
    """One stage's progress, which any thread may advance."""

    def __init__(self, progress: Progress | None, stage: str, total: int | None) -> None:
        self._progress, self._stage, self._total = progress, stage, total
        self._done, self._lock = 0.0, threading.Lock()
        self.advance(0)

    def advance(self, amount: float) -> None:
        if self._progress is not None:
            with self._lock:
                self._done += amount
                done = round(self._done)
                self._progress(self._stage, done, self._total and max(self._total, done))
