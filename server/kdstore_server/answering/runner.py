"""Running jobs within the server's limits, and noting how they went. All transports share one runner."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager

from kdstore.errors import BusyError
from kdstore.v1 import kdstore_pb2 as pb
from kdstore.v1.status import STATUS_CODES
from kdstore_server.answering.call_log import Call, CallLog
from kdstore_server.answering.job import Job
from kdstore_server.answering.lanes import Lanes
from kdstore_server.answering.memory import Claim, Memory
from kdstore_server.catalog.names import Catalog
from kdstore_server.failures import describe
from kdstore_server.metrics import Metrics
from kdstore_server.settings import Settings

_STALL_SECONDS = 10.0  # that a reader may take over one reply while others wait for its memory
_IDLE_SECONDS = 2.0  # after which a stream does not hold up a server that is stopping
_DRAIN_TICK_SECONDS = 0.05

Send = Callable[[bytes], Awaitable[None]]


class Place:
    """One of a quota's."""

    idle_since = -math.inf


class Quota:
    """Counts what is open, and refuses more than the limit."""

    def __init__(self, what: str, limit: int) -> None:
        self._what, self._limit = what, limit
        self.places: set[Place] = set()

    @contextmanager
    def taken(self) -> Iterator[Place]:
        if len(self.places) >= self._limit:
            raise BusyError(f"the server is at its limit of {self._limit:,} {self._what}; try again later")
        self.places.add(place := Place())
        try:
            yield place
        finally:
            self.places.remove(place)


class Runner:
    def __init__(self, settings: Settings, catalog: Catalog, metrics: Metrics | None) -> None:
        self.threads, self._catalog, self._metrics = settings.threads, catalog, metrics
        self.streams = Quota("open streams", settings.max_streams)
        self.jobs = Quota("requests in progress", 2 * settings.max_streams)
        self.memory = Memory(settings.memory)
        self._lanes, self._log = Lanes(settings.threads), CallLog(settings, catalog)

    async def run(self, job: Job, claim: Claim, send: Send) -> None:
        """Take a job's steps on threads. It waits for memory before its first reply, and never after."""
        take_step = self._lanes.try_quickly if job.may_be_quick else self._lanes.step_in_turn
        job.call.caller()
        with self.jobs.taken():
            try:
                while not job.done:
                    reply, take_step = await take_step(job), self._lanes.step_in_turn
                    if not claim.try_to_hold(job.memory_with(reply)):
                        job.forget()
                        del reply
                        await claim.wait_to_hold(job.most_memory)
                    elif reply:
                        await self._deliver(job, claim, send, reply)
            finally:
                job.forget()

    async def drained(self) -> None:
        """Wait for the calls that are in progress now, and for the streams that are open now to end or fall idle."""
        began, claims, streams = time.perf_counter(), set(self.memory.claims), set(self.streams.places)

        def is_in_use(stream: Place) -> bool:
            return time.perf_counter() < max(stream.idle_since, began) + _IDLE_SECONDS

        while claims & self.memory.claims or any(map(is_in_use, streams & self.streams.places)):
            await asyncio.sleep(_DRAIN_TICK_SECONDS)

    def answered(self, call: Call) -> None:
        seconds = time.perf_counter() - call.began
        if self._metrics:
            index = self._catalog.known_name(call.index or "") if call.queries else ""
            self._metrics.answered(call.method, seconds, index, call.queries)
        self._log.note(call, seconds, "OK")

    def abandoned(self, call: Call) -> None:
        """The caller has gone, or its deadline has passed."""
        self._log.note(call, time.perf_counter() - call.began, "CANCELLED")

    def failed(self, call: Call, error: Exception) -> pb.Error:
        """What to tell the caller."""
        failure = describe(error)
        status = STATUS_CODES[failure.code].name
        if self._metrics:
            self._metrics.failed(call.method, status)
        self._log.note(call, time.perf_counter() - call.began, status, refused=True)
        return failure

    async def _deliver(self, job: Job, claim: Claim, send: Send, reply: bytes) -> None:
        """A reader that stalls while others wait loses the rest of its answer, and with it its claim."""
        if job.done:
            claim.shrink_to(job.memory_to_send(reply))
            return await send(reply)

        async def drop_if_stalled() -> None:
            began = time.monotonic()
            await asyncio.sleep(_STALL_SECONDS)
            while not self.memory.was_wanted_since(began):
                await asyncio.sleep(1)
            job.forget()
            job.drop_request()
            claim.keep_only(job.memory_to_send(reply))

        dropping = asyncio.create_task(drop_if_stalled())
        try:
            await send(reply)
            if dropping.done():
                raise BusyError("the replies were not read while others waited for the server's memory; ask again")
        finally:
            dropping.cancel()
