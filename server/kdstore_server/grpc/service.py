"""The gRPC calls. Waiting happens on the event loop, so an idle stream costs no thread."""

import asyncio
from functools import partial
from typing import Any

import grpc

from kdstore.errors import LimitError
from kdstore.v1 import codec, protocol
from kdstore.v1 import kdstore_pb2 as pb
from kdstore_server.answering.request import KINDS
from kdstore_server.answering.runner import Runner
from kdstore_server.catalog import Catalog, Version
from kdstore_server.grpc.aborting import abort
from kdstore_server.grpc.job import GrpcJob
from kdstore_server.grpc.requests import parse


class Service:
    def __init__(self, catalog: Catalog, runner: Runner) -> None:
        self._catalog, self._runner = catalog, runner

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
        began = self._runner.begin()
        try:
            job = GrpcJob(kind, parse(kind, data), len(data), self._catalog, self._runner.threads, streaming=False)
            reply = job.at_once()
            if reply is None:
                replies: list[bytes] = []

                async def keep(reply: bytes) -> None:
                    replies.append(reply)

                await self._runner.run(job, keep)
                (reply,) = replies
        except Exception as error:
            failure = self._runner.failed(kind, error)
        else:
            self._runner.answered(kind, began, job)
            return reply
        await abort(context, failure)
        return None

    async def _stream(self, kind: str, _: Any, context: Any) -> None:
        try:
            with self._runner.streams.taken():
                _held = None  # referring to a version keeps it mapped
                while (data := await context.read()) is not grpc.aio.EOF:
                    _held = await self._stream_request(kind, data, context) or _held
                    del data  # an idle stream holds no request
        except LimitError as error:
            await abort(context, self._runner.failed(f"Stream{kind}", error))

    async def _stream_request(self, kind: str, data: bytes, context: Any) -> Version | None:
        """Answer one request, and return the version that it named."""
        began = self._runner.begin()
        request = job = None
        try:
            request = parse(kind, data)
            job = GrpcJob(kind, request, len(data), self._catalog, self._runner.threads, streaming=True)
            if reply := job.at_once():
                await context.write(reply)
            else:
                await self._runner.run(job, context.write)
        except grpc.aio.BaseError:  # the caller has gone
            raise
        except Exception as error:
            header = pb.Header(last=True, error=self._runner.failed(f"Stream{kind}", error))
            header.id = job.id if job else request.id[: protocol.MAX_ID_BYTES] if request else ""
            header.version = job.version.info.version if job else ""
            await context.write(pb.QueryResponse(header=header).SerializeToString())  # every reply starts alike
        else:
            self._runner.answered(f"Stream{kind}", began, job)
        return job.version if job and request and request.version else None

    async def _describe(self, data: bytes, context: Any) -> bytes | None:
        began = self._runner.begin()
        try:
            version = self._current("Describe", data)
        except Exception as error:
            await abort(context, self._runner.failed("Describe", error))
            return None
        self._runner.answered("Describe", began)
        return _described(version)

    async def _list(self, _: bytes, context: Any) -> bytes:
        began, reply = self._runner.begin(), pb.ListIndexesResponse()
        for name, served in self._catalog.served.items():
            now = served.current
            reply.indexes.append(codec.info_message(name, now.info) if now else pb.IndexInfo(name=name))
        self._runner.answered("ListIndexes", began)
        return reply.SerializeToString()

    async def _hold(self, data: bytes, context: Any) -> None:
        began = self._runner.begin()
        try:
            with self._runner.streams.taken():
                version = self._current("Hold", data)
                await context.write(_described(version))
                self._runner.answered("Hold", began)
                await asyncio.Event().wait()
        except grpc.aio.BaseError:
            raise
        except Exception as error:
            await abort(context, self._runner.failed("Hold", error))

    def _current(self, method: str, data: bytes) -> Version:
        version = self._catalog.find(parse(method, data).index)
        version.check()
        return version


def _described(version: Version) -> bytes:
    return pb.DescribeResponse(info=codec.info_message(version.name, version.info)).SerializeToString()
