"""A job that came as a message, and is answered with messages."""

from collections.abc import Iterator

import numpy as np

from kdstore.interface.search import NotBriefError
from kdstore.v1 import protocol
from kdstore_server.answering.call_log import Call
from kdstore_server.answering.job import BRIEF_COLUMNS, BRIEF_OPTION_BYTES, Job
from kdstore_server.answering.request import Request, at_most
from kdstore_server.answering.slices import Results
from kdstore_server.catalog.names import Catalog
from kdstore_server.grpc.packing import packed, too_large
from kdstore_server.grpc.replies import Part, parts_of
from kdstore_server.grpc.requests import Options, options_of, parse_apart, request_of

_HIT_BYTES = 16


class GrpcJob(Job):
    _options: Options

    def __init__(self, kind: str, data: bytes, call: Call, catalog: Catalog, threads: int, streaming: bool) -> None:
        message, self._arrays = parse_apart(kind, data)
        self._message = message
        self._kind, self._streaming, self.id, self.names_a_version = kind, streaming, message.id, bool(message.version)
        call.index = message.index
        if self.id:
            call.id = self.id[: protocol.MAX_ID_BYTES]
            at_most(len(self.id.encode()), protocol.MAX_ID_BYTES, "the id's length in bytes")
        super().__init__(catalog.find(message.index, message.version), call, len(data), threads)

    def read(self, brief: bool) -> Request:
        kind, message = self._kind, self._message
        if brief:
            if self.id:
                message.ClearField("id")
            sent = message.SerializeToString()
            if len(sent) > BRIEF_OPTION_BYTES:
                raise NotBriefError
            self._options = self.kept((kind, sent), self._brief_options)
        else:
            self._arrays = [np.require(array, requirements="A") for array in self._arrays]  # kernels assume alignment
            self.option_bytes = message.ByteSize()
            self._options = options_of(kind, message, self.version.info, self.threads, brief=False)
        request = request_of(kind, self._arrays, self._options, self.version.info)
        surely_whole = kind == "Query" and not brief and not self._streaming and request.search.finds_k
        if surely_whole and len(request.subjects) * request.search.k * _HIT_BYTES > protocol.MAX_REPLY_BYTES:
            raise too_large(kind)
        return request

    def drop_request(self) -> None:
        del self._arrays, self._message, self._options

    def _brief_options(self) -> Options:
        options = options_of(self._kind, self._message, self.version.info, self.threads, brief=True)
        if len(options.fetched) > BRIEF_COLUMNS:
            raise NotBriefError
        return options

    def write(self, request: Request, results: Results) -> Iterator[bytes | None]:
        version, kind = self.version, self._kind
        for reply in packed(
            map(self._counted, parts_of(version.index, kind, self._options, results)), kind, self._streaming
        ):
            if reply is None:
                yield None
                continue
            header = reply.header
            header.version = version.info.version
            if self.id or version.replaced:
                header.id, header.replaced = self.id, version.replaced
            self.done = header.last
            yield reply.SerializeToString()

    def _counted(self, part: Part | None) -> Part | None:
        self.written += part.size if part else 0
        return part
