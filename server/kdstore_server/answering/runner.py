"""Running jobs on threads, within the server's limits, and counting how they went. All transports share one runner."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from kdstore.errors import LimitError
from kdstore.v1 import kdstore_pb2 as pb
from kdstore.v1.status import STATUS_CODES
from kdstore_server.answering.job import Job
from kdstore_server.failures import describe
from kdstore_server.metrics import Metrics
from kdstore_server.settings import Settings


class BusyError(LimitError):
    """The same request may succeed later."""


class Quota:
    """Counts what is open, and refuses more than the limit."""

    def __init__(self, what: str, limit: int) -> None:
        self._what, self._limit, self.used = what, limit, 0

    @contextmanager
    def taken(self) -> Iterator[None]:
        if self.used >= self._limit:
            raise BusyError(f"the server is at its limit of {self._limit:,} {self._what}; try again later")
        self.used += 1
        try:
            yield
        finally:
            self.used -= 1


class Runner:
    def __init__(self, settings: Settings, metrics: Metrics | None) -> None:
        self.threads, self._metrics = settings.threads, metrics
        self.streams = Quota("open streams", settings.max_streams)
        self.jobs = Quota("requests in progress", 2 * settings.max_streams)
        self._active_at = time.perf_counter()
        # A request's first step is short, and has threads of its own so as not to queue behind long ones.
        self._first_steps = ThreadPoolExecutor(4)
        self._later_steps = ThreadPoolExecutor(settings.threads)

    def begin(self) -> float:
        """The time at which a request came."""
        self._active_at = now = time.perf_counter()
        return now

    def idle_for(self, seconds: float) -> bool:
        return not self.jobs.used and time.perf_counter() > self._active_at + seconds

    async def run(self, job: Job, send: Callable[[bytes], Awaitable[None]]) -> None:
        """Take a job's steps on threads. A cancelled call ends at the next `await`."""
        loop, pool = asyncio.get_running_loop(), self._first_steps
        with self.jobs.taken():
            try:
                while not job.done:
                    if reply := await loop.run_in_executor(pool, job.step):
                        await send(reply)
                    pool = self._later_steps
            finally:
                job.forget()
        self._active_at = time.perf_counter()

    def answered(self, method: str, began: float, job: Job | None = None) -> None:
        if self._metrics:
            work = (job.version.name, job.queries) if job else ()
            self._metrics.answered(method, time.perf_counter() - began, *work)

    def failed(self, method: str, error: Exception) -> pb.Error:
        """What to tell the caller."""
        failure = describe(error)
        if self._metrics:
            self._metrics.failed(method, STATUS_CODES[failure.code].name)
        return failure
