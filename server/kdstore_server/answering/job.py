"""One request, answered from one version, a step at a time."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator
from typing import TypeVar

from kdstore.interface.search import NotBriefError
from kdstore_server.answering.answers import results_of
from kdstore_server.answering.request import Request
from kdstore_server.answering.slices import Results
from kdstore_server.catalog import Version

BRIEF_REQUEST_BYTES = 2**14
BRIEF_OPTION_BYTES = 2**11
BRIEF_COLUMNS = 32
_QUERIES = {"Box": 1, "Take": 0, "Classes": 0}  # for the metrics; any other kind has one for each subject
_KEPT_OPTIONS = 256
_QUICK_SECONDS = 0.002
_SLOW_CALLS = 3  # in a row mean a slow disk, so small requests go to threads until one is quick again
_FRESH_SECONDS = 0.0005

Made = TypeVar("Made")


class Job(ABC):
    """A transport says how its request is read, and how its replies are written."""

    done = False  # `write` sets it before it yields the last reply
    queries = 0
    _replies: Iterator[bytes | None] | None = None

    def __init__(self, version: Version, request_bytes: int, threads: int) -> None:
        self.version, self.threads, self._small = version, threads, request_bytes <= BRIEF_REQUEST_BYTES

    @abstractmethod
    def read(self, brief: bool) -> Request:
        """May be called a second time, with `brief` false."""

    @abstractmethod
    def write(self, request: Request, results: Results) -> Iterator[bytes | None]:
        """Yields None at a pause with nothing to send."""

    def kept(self, key: Hashable, make: Callable[[], Made]) -> Made:
        """Callers repeat their options with other points, so a brief request's are checked once. `key` is as sent."""
        kept = self.version.kept_options
        made = kept.get(key)
        if made is None:
            made = kept[key] = make()
            if len(kept) > _KEPT_OPTIONS:
                del kept[next(iter(kept))]
        return made

    def at_once(self) -> bytes | None:
        """The whole answer, if that takes less time than handing it to a thread. Only the event loop calls this."""
        version = self.version
        if not self._small or version.on_cluster or version.slow_calls >= _SLOW_CALLS:
            return None
        began = time.perf_counter()
        try:
            reply = self.step(brief=True)
        except NotBriefError:
            reply = None
        finally:
            self.forget()
        version.slow_calls = 0 if time.perf_counter() - began < _QUICK_SECONDS else version.slow_calls + 1
        return reply if self.done else None

    def forget(self) -> None:
        """Let go of the work so far. It refers back to the job, so it would else wait for the garbage collector."""
        self._replies = None

    def step(self, brief: bool = False) -> bytes | None:
        """Work up to the next reply or pause."""
        version, began = self.version, time.perf_counter()
        # This check only spares the worker a truncated map, so a recent one will do; the next guards the answer.
        if began > version.checked_at + _FRESH_SECONDS:
            version.check()
        try:
            if (replies := self._replies) is None:
                request = self.read(brief)
                self.queries = _QUERIES.get(request.kind, len(request.subjects))
                self._replies = replies = self.write(request, results_of(version.index, request))
            reply = next(replies)
        finally:
            version.check()  # an overwrite also explains any error
        if not brief and self._small and time.perf_counter() - began < _QUICK_SECONDS:
            version.slow_calls = 0
        return reply
