"""One request, answered from one version, a step at a time."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator
from typing import TypeVar

from kdstore.interface.search import NotBriefError
from kdstore_server.answering.answers import results_of
from kdstore_server.answering.call_log import Call
from kdstore_server.answering.memory import FREE_BYTES
from kdstore_server.answering.request import Request
from kdstore_server.answering.slices import Results
from kdstore_server.catalog.version import Version

BRIEF_REQUEST_BYTES = 2**14
BRIEF_OPTION_BYTES = 2**11
BRIEF_COLUMNS = 32
_QUERIES = {"Box": 1, "Take": 0, "Get": 0, "Classes": 0}  # for the metrics; any other kind has one for each subject
_KEPT_OPTIONS = 256
_QUICK_SECONDS = 0.002
_SLOW_CALLS = 3  # in a row mean a slow disk, so small requests go to threads until one is quick again
_FRESH_SECONDS = 0.0005
_QUICK_REQUEST_BYTES = 2**18

# A job's memory, as measured and rounded up.
_MOST_WORK_BYTES = 48 * 2**20  # a slice of results, and the replies that are being made of it
_WORK_COPIES = 4  # of each byte of a reply that is being made
_SENDING_COPIES = 2
_OPTION_COPIES = 16  # a filter's values become Python objects

Made = TypeVar("Made")


class Job(ABC):
    """A transport says how its request is read, and how its replies are written."""

    done = False  # `write` sets it before it yields the last reply
    written = 0  # the bytes of replies so far, which `write` counts
    option_bytes = 0  # of the request, besides what it asks about; `read` counts them
    _replies: Iterator[bytes | None] | None = None

    def __init__(self, version: Version, call: Call, request_bytes: int, threads: int) -> None:
        self.version, self.threads, self.call, self._revivals = version, threads, call, version.revivals
        self._small, self.may_be_quick = request_bytes <= BRIEF_REQUEST_BYTES, request_bytes <= _QUICK_REQUEST_BYTES

    @property
    def most_memory(self) -> int:
        return _OPTION_COPIES * self.option_bytes + _MOST_WORK_BYTES

    def memory_with(self, reply: bytes | None) -> int:
        """What it holds after a step. Once it has sent a reply it cannot start again, so it then needs the most."""
        if reply:
            return self.memory_to_send(reply) if self.done else self.most_memory
        return min(_OPTION_COPIES * self.option_bytes + _WORK_COPIES * self.written, self.most_memory)

    def memory_to_send(self, reply: bytes) -> int:
        return _SENDING_COPIES * len(reply)

    @abstractmethod
    def read(self, brief: bool) -> Request:
        """It is called again each time that the job starts afresh."""

    @abstractmethod
    def write(self, request: Request, results: Results) -> Iterator[bytes | None]:
        """Yields None at a pause with nothing to send."""

    @abstractmethod
    def drop_request(self) -> None:
        """Free the request's memory. The job then takes no more steps."""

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
            if not (reply and self.done and len(reply) <= FREE_BYTES):
                reply = None
        except NotBriefError:
            reply = None
        finally:
            self.forget()
        version.slow_calls = 0 if time.perf_counter() - began < _QUICK_SECONDS else version.slow_calls + 1
        return reply

    def forget(self) -> None:
        """Let go of the work so far, which refers back to the job. The next step starts afresh."""
        self._replies, self.done, self.written = None, False, 0

    def step(self, brief: bool = False) -> bytes | None:
        """Work up to the next reply or pause."""
        version, began = self.version, time.perf_counter()
        # This check only spares the worker a truncated map, so a recent one will do; the next guards the answer.
        if began > version.checked_at + _FRESH_SECONDS:
            version.check()
        try:
            if (replies := self._replies) is None:
                request = self.read(brief)
                self.call.queries = _QUERIES.get(request.kind, len(request.subjects))
                self._replies = replies = self.write(request, results_of(version.index, request))
            reply = next(replies)
        finally:
            version.check(self._revivals)  # an overwrite also explains any error
        if self.done:
            self._replies = None
        if not brief and self._small and time.perf_counter() - began < _QUICK_SECONDS:
            version.slow_calls = 0
        return reply
