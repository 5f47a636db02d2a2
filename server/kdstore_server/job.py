"""One request, answered from one version, a step at a time."""

import time
from collections.abc import Iterator
from typing import Any

from google.protobuf.message import DecodeError

from kdstore.errors import UsageError
from kdstore.v1 import kdstore_pb2 as pb
from kdstore.v1 import protocol
from kdstore_server import arguments
from kdstore_server.answers import Answer
from kdstore_server.catalog import Catalog
from kdstore_server.slices import packed

KINDS = ("Query", "Classify", "Regress", "Radius", "Count", "Box", "Neighbors", "Take", "Classes")
_SMALL_SEARCH = 256  # queries x k
_QUICK_SECONDS = 0.002


def parse(method: str, data: bytes) -> Any:
    try:
        return getattr(pb, f"{method}Request").FromString(data)
    except DecodeError:
        raise UsageError(f"the message is not a valid {method}Request") from None


class Job:
    def __init__(self, kind: str, request: Any, catalog: Catalog, threads: int, streaming: bool) -> None:
        arguments.at_most(len(request.id.encode()), protocol.MAX_ID_BYTES, "the id's length in bytes")
        self.version = catalog.find(request.index, request.version)
        self.answer = Answer(self.version.index, request, threads, streaming)
        self.done = False
        self._kind, self._id, self._streaming = kind, request.id, streaming
        self._replies: Iterator[Any] | None = None
        self._small = (
            kind in KINDS[:3]
            and len(request.coordinates) * (request.k or 5) <= _SMALL_SEARCH * len(self.version.info.coords)
            and not (request.where or getattr(request, "algorithm", 0) or len(getattr(request, "columns", ())) > 16)
        )

    @property
    def quick(self) -> bool:
        """Whether a step is likely to take less time than handing it to a thread is worth."""
        return self._small and self.version.quick

    def step(self) -> bytes | None:
        """Work up to the next reply or pause."""
        version, began = self.version, time.perf_counter()
        version.check()
        try:
            if self._replies is None:
                self._replies = packed(getattr(self.answer, self._kind.lower())(), self._kind, self._streaming)
            reply = next(self._replies)
        finally:
            version.check()  # an overwrite also explains any error
        if self._small:
            version.quick = time.perf_counter() - began < _QUICK_SECONDS
        if reply is None:
            return None
        header = reply.header
        header.id, header.version, header.replaced = self._id, version.info.version, version.replaced
        self.done = header.last
        return reply.SerializeToString()
