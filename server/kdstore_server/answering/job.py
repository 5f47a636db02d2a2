"""One request, answered from one version, a step at a time."""

import time
from typing import Any

from google.protobuf.message import DecodeError

from kdstore.base.limits import DEFAULT_VOTERS
from kdstore.errors import UsageError
from kdstore.v1 import kdstore_pb2 as pb
from kdstore.v1 import protocol
from kdstore_server.answering import arguments
from kdstore_server.answering.answers import Answer
from kdstore_server.answering.packing import packed
from kdstore_server.catalog import Catalog

KINDS = ("Query", "Classify", "Regress", "Radius", "Count", "Box", "Neighbors", "Take", "Classes")
_SMALL_SEARCH = 256  # queries x k
_QUICK_SECONDS = 0.002
_FRESH_SECONDS = 0.0005
_REQUESTS = {method: getattr(pb, f"{method}Request") for method in (*KINDS, "Describe", "Hold")}


def parse(method: str, data: bytes) -> Any:
    try:
        return _REQUESTS[method].FromString(data)
    except DecodeError:
        raise UsageError(f"the message is not a valid {method}Request") from None


class Job:
    done = False
    queries = 1

    def __init__(self, kind: str, request: Any, catalog: Catalog, threads: int, streaming: bool) -> None:
        if request.id:
            arguments.at_most(len(request.id.encode()), protocol.MAX_ID_BYTES, "the id's length in bytes")
        self.version = version = catalog.find(request.index, request.version)
        self._request = request
        self._short_cut = version.one_point.way_for(kind, request)
        self._small = self._short_cut is not None
        if not self._small:
            self._answer = Answer(version.index, request, threads, streaming)
            self._replies = packed(getattr(self._answer, kind.lower()), kind, streaming)
            self._small = (
                kind in ("Query", "Classify", "Regress")
                and len(request.coordinates) * (request.k or DEFAULT_VOTERS) <= _SMALL_SEARCH * version.info.dimensions
                and not (request.where or getattr(request, "algorithm", 0) or len(getattr(request, "columns", ())) > 16)
            )
        # Handing a step to a thread can take longer than the step.
        self.quick = self._small and version.quick

    def step(self) -> bytes | None:
        """Work up to the next reply or pause."""
        version, began = self.version, time.perf_counter()
        # This check only spares the worker a truncated map, so a recent one will do; the next guards the answer.
        if began > version.checked_at + _FRESH_SECONDS:
            version.check()
        try:
            if self._short_cut:
                reply = self._short_cut(self._request)
            else:
                reply, self.queries = next(self._replies), self._answer.queries
        finally:
            version.check()  # an overwrite also explains any error
        if self._small:
            version.quick = not version.on_cluster and time.perf_counter() - began < _QUICK_SECONDS
        if reply is None:
            return None
        header = reply.header
        header.id, header.version, header.replaced = self._request.id, version.info.version, version.replaced
        self.done = header.last
        return reply.SerializeToString()
