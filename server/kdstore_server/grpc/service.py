"""The gRPC calls. Waiting happens on the event loop, so an idle stream costs no thread."""

import asyncio
import math
import time
from functools import partial
from typing import Any

import grpc

from kdstore.errors import BusyError, UsageError
from kdstore.v1 import codec
from kdstore.v1 import kdstore_pb2 as pb
from kdstore_server.answering.call_log import Call
from kdstore_server.answering.job import BRIEF_REQUEST_BYTES
from kdstore_server.answering.memory import Claim
from kdstore_server.answering.request import KINDS
from kdstore_server.answering.runner import Runner
from kdstore_server.catalog.names import Catalog
from kdstore_server.catalog.version import Lease, Version
from kdstore_server.grpc.aborting import abort
from kdstore_server.grpc.job import GrpcJob
from kdstore_server.grpc.requests import parse
from kdstore_server.grpc.uploads import Uploads

_COPIES = 2  # of a request that a call holds: its bytes, and its arrays


class Service:
    def __init__(self, catalog: Catalog, runner: Runner, uploads: Uploads) -> None:
        self._catalog, self._runner, self._read = catalog, runner, uploads.read

    def handlers(self) -> dict[str, Any]:
        """They take and give bytes, so that a malformed message gets a proper error and threads serialize.

        A unary call looks the same on the wire as a stream of one message, and as that it can be refused unread.
        """
        unary, stream = grpc.stream_unary_rpc_method_handler, grpc.stream_stream_rpc_method_handler
        return {
            **{kind: unary(partial(self._unary, kind)) for kind in KINDS},
            **{f"Stream{kind}": stream(partial(self._stream, kind)) for kind in KINDS},
            "Describe": unary(self._describe),
            "ListIndexes": unary(self._list),
            "Hold": stream(self._hold),
        }

    async def _unary(self, kind: str, _: Any, context: Any) -> bytes | None:
        call = Call(kind, context.peer)
        try:
            data, claim = await self._only_message(context), None
            if len(data) > BRIEF_REQUEST_BYTES:
                claim = self._claim_until_done(context)
                claim.hold_request(_COPIES * len(data))
            job = GrpcJob(kind, data, call, self._catalog, self._runner.threads, streaming=False)
            reply = job.at_once()
            if reply is None:
                replies: list[bytes] = []

                async def keep(reply: bytes) -> None:
                    replies.append(reply)

                await self._runner.run(job, claim or self._claim_until_done(context), keep)
                (reply,) = replies
        except asyncio.CancelledError:
            self._runner.abandoned(call)
            raise
        except Exception as error:
            failure = self._runner.failed(call, error)
        else:
            self._runner.answered(call)
            return reply
        await abort(context, failure)
        return None

    async def _stream(self, kind: str, _: Any, context: Any) -> None:
        try:
            with self._runner.streams.taken() as place:
                _held = None  # referring to a lease keeps its version
                while (data := await self._read(context)) is not grpc.aio.EOF:
                    place.idle_since, request = math.inf, [data]
                    del data  # so that a request which is refused, or an idle stream, holds no bytes
                    _held = await self._stream_request(kind, request, context) or _held
                    place.idle_since = time.perf_counter()
        except BusyError as error:
            await abort(context, self._runner.failed(Call(f"Stream{kind}", context.peer), error))

    async def _stream_request(self, kind: str, request: list[bytes], context: Any) -> Lease | None:
        """Answer the one request in the list, and return a lease on the version that it named."""
        call, size = Call(f"Stream{kind}", context.peer), len(request[0])
        job = lease = None
        try:
            job = GrpcJob(kind, request.pop(), call, self._catalog, self._runner.threads, streaming=True)
            lease = self._catalog.lease(job.version) if job.names_a_version else None
            if reply := job.at_once():
                await context.write(reply)
            else:
                with Claim(self._runner.memory) as claim:
                    claim.hold_request(_COPIES * size)
                    await self._runner.run(job, claim, context.write)
        except (asyncio.CancelledError, grpc.aio.BaseError):
            self._runner.abandoned(call)
            raise
        except Exception as error:
            header = pb.Header(last=True, error=self._runner.failed(call, error))
            header.id, header.version = call.id, job.version.info.version if job else ""
        else:
            self._runner.answered(call)
            return lease
        del job  # the write may wait for good
        await context.write(pb.QueryResponse(header=header).SerializeToString())  # every reply starts alike
        return lease

    async def _describe(self, _: Any, context: Any) -> bytes | None:
        call = Call("Describe", context.peer)
        try:
            version = await self._current(call, context)
        except Exception as error:
            await abort(context, self._runner.failed(call, error))
            return None
        self._runner.answered(call)
        return _described(version)

    async def _list(self, _: Any, context: Any) -> bytes:
        call, reply = Call("ListIndexes", context.peer), pb.ListIndexesResponse()
        for name, served in self._catalog.served.items():
            now = served.current
            reply.indexes.append(codec.info_message(name, now.index) if now else pb.IndexInfo(name=name))
        self._runner.answered(call)
        return reply.SerializeToString()

    async def _hold(self, _: Any, context: Any) -> None:
        call = Call("Hold", context.peer)
        try:
            with self._runner.streams.taken():
                version = await self._current(call, context)
                _held, description = self._catalog.lease(version), _described(version)
                del version  # the lease moves on to any later file with the same content
                await context.write(description)
                self._runner.answered(call)
                await asyncio.Event().wait()
        except grpc.aio.BaseError:
            raise
        except Exception as error:
            await abort(context, self._runner.failed(call, error))

    async def _current(self, call: Call, context: Any) -> Version:
        call.index = parse(call.method, await self._only_message(context)).index
        version = self._catalog.find(call.index)
        version.check()
        return version

    async def _only_message(self, context: Any) -> bytes:
        data = await self._read(context)
        if data is grpc.aio.EOF:
            raise UsageError("the call has no request")
        return data

    def _claim_until_done(self, context: Any) -> Claim:
        """A unary call's reply is sent only after its handler has returned."""
        claim = Claim(self._runner.memory)
        context.add_done_callback(claim.release)
        return claim


def _described(version: Version) -> bytes:
    return pb.DescribeResponse(info=codec.info_message(version.name, version.index)).SerializeToString()
