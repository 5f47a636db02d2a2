"""The gRPC calls. Waiting happens on the event loop, so an idle stream costs no thread."""

import asyncio
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any

import grpc

from kdstore.errors import LimitError
from kdstore.v1 import codec, protocol
from kdstore.v1 import kdstore_pb2 as pb
from kdstore.v1.status import STATUS_CODES
from kdstore_server.answering.job import KINDS, Job, parse
from kdstore_server.catalog import Catalog, Version
from kdstore_server.failures import describe
from kdstore_server.grpc.aborting import abort
from kdstore_server.metrics import Metrics
from kdstore_server.settings import Settings


class Quota:
    """Counts what is open, and refuses more than the limit."""

    def __init__(self, what: str, limit: int) -> None:
        self._what, self._limit, self.used = what, limit, 0

    @contextmanager
    def taken(self) -> Iterator[None]:
        if self.used >= self._limit:
            raise LimitError(f"the server is at its limit of {self._limit:,} {self._what}; try again later")
        self.used += 1
        try:
            yield
        finally:
            self.used -= 1


class Service:
    def __init__(self, catalog: Catalog, settings: Settings, metrics: Metrics | None) -> None:
        self._catalog, self._threads, self._metrics = catalog, settings.threads, metrics
        self.streams = Quota("open streams", settings.max_streams)
        self._jobs = Quota("requests in progress", 2 * settings.max_streams)
        self._active_at = time.perf_counter()
        # A request's first step is short, and has threads of its own so as not to queue behind long ones.
        self._first_steps = ThreadPoolExecutor(4)
        self._later_steps = ThreadPoolExecutor(settings.threads)

    def idle_for(self, seconds: float) -> bool:
        return not self._jobs.used and time.perf_counter() > self._active_at + seconds

    def handlers(self) -> dict[str, Any]:
        """They take and give bytes, so that a malformed message gets a proper error and threads serialize."""
        unary, stream = grpc.unary_unary_rpc_method_handler, grpc.stream_stream_rpc_method_handler
        return {
            **{kind: unary(partial(self._unary, kind)) for kind in KINDS},
            **{f"Stream{kind}": stream(partial(self._stream, kind)) for kind in KINDS},
            "Describe": unary(self._describe),
            "ListIndexes": unary(self._list),
            "Hold": grpc.unary_stream_rpc_method_handler(self._hold),
        }

    async def _unary(self, kind: str, data: bytes, context: Any) -> bytes | None:
        self._active_at = began = time.perf_counter()
        try:
            job = Job(kind, parse(kind, data), self._catalog, self._threads, streaming=False)
            reply = job.step() if job.quick else None
            if reply is None:
                replies: list[bytes] = []

                async def keep(reply: bytes) -> None:
                    replies.append(reply)

                await self._run(job, keep)
                (reply,) = replies
        except Exception as error:
            failure = self._failed(kind, error)
        else:
            self._answered(kind, began, job)
            return reply
        await abort(context, failure)
        return None

    async def _stream(self, kind: str, _: Any, context: Any) -> None:
        try:
            with self.streams.taken():
                _held = None  # referring to a version keeps it mapped
                while (data := await context.read()) is not grpc.aio.EOF:
                    _held = await self._stream_request(kind, data, context) or _held
                    del data  # an idle stream holds no request
        except LimitError as error:
            await abort(context, self._failed(f"Stream{kind}", error))

    async def _stream_request(self, kind: str, data: bytes, context: Any) -> Version | None:
        """Answer one request, and return the version that it named."""
        self._active_at = began = time.perf_counter()
        request = job = None
        try:
            request = parse(kind, data)
            job = Job(kind, request, self._catalog, self._threads, streaming=True)
            if job.quick and (reply := job.step()):
                await context.write(reply)
            if not job.done:
                await self._run(job, context.write)
        except grpc.aio.BaseError:  # the caller has gone
            raise
        except Exception as error:
            header = pb.Header(last=True, error=self._failed(f"Stream{kind}", error))
            header.id = request.id[: protocol.MAX_ID_BYTES] if request else ""
            header.version = job.version.info.version if job else ""
            await context.write(pb.QueryResponse(header=header).SerializeToString())  # every reply starts alike
        else:
            self._answered(f"Stream{kind}", began, job)
        return job.version if job and request and request.version else None

    async def _run(self, job: Job, send: Any) -> None:
        """Take a job's steps on threads. A cancelled call ends at the next `await`."""
        loop, pool = asyncio.get_running_loop(), self._first_steps
        with self._jobs.taken():
            while not job.done:
                if reply := await loop.run_in_executor(pool, job.step):
                    await send(reply)
                pool = self._later_steps
        self._active_at = time.perf_counter()

    async def _describe(self, data: bytes, context: Any) -> bytes | None:
        began = time.perf_counter()
        try:
            version = self._current("Describe", data)
        except Exception as error:
            await abort(context, self._failed("Describe", error))
            return None
        self._answered("Describe", began)
        return _described(version)

    async def _list(self, _: bytes, context: Any) -> bytes:
        began, reply = time.perf_counter(), pb.ListIndexesResponse()
        for name, served in self._catalog.served.items():
            now = served.current
            reply.indexes.append(codec.info_message(name, now.info) if now else pb.IndexInfo(name=name))
        self._answered("ListIndexes", began)
        return reply.SerializeToString()

    async def _hold(self, data: bytes, context: Any) -> None:
        began = time.perf_counter()
        try:
            with self.streams.taken():
                version = self._current("Hold", data)
                await context.write(_described(version))
                self._answered("Hold", began)
                await asyncio.Event().wait()
        except grpc.aio.BaseError:
            raise
        except Exception as error:
            await abort(context, self._failed("Hold", error))

    def _current(self, method: str, data: bytes) -> Version:
        version = self._catalog.find(parse(method, data).index)
        version.check()
        return version

    def _answered(self, method: str, began: float, job: Job | None = None) -> None:
        if self._metrics:
            work = (job.version.name, job.queries) if job else ()
            self._metrics.answered(method, time.perf_counter() - began, *work)

    def _failed(self, method: str, error: Exception) -> pb.Error:
        failure = describe(error)
        if self._metrics:
            self._metrics.failed(method, STATUS_CODES[failure.code].name)
        return failure


def _described(version: Version) -> bytes:
    return pb.DescribeResponse(info=codec.info_message(version.name, version.info)).SerializeToString()
