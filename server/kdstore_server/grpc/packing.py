"""Joining the parts of an answer into as few replies as any client can read."""

import time
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from kdstore.errors import LimitError
from kdstore.v1 import codec
from kdstore.v1 import kdstore_pb2 as pb
from kdstore.v1.protocol import MAX_REPLY_BYTES
from kdstore_server.grpc.replies import Part

_FLUSH_SECONDS = 1.0  # a slow stream still shows that it is alive


def too_large(kind: str) -> LimitError:
    return LimitError(f"the reply would be over 4 MiB; call Stream{kind}, which cuts its replies")


def packed(parts: Iterable[Part | None], kind: str, streaming: bool) -> Iterator[Any]:
    """The replies, the final one marked `last`. Yields None at a pause with nothing to send."""
    pending, size, flushed = None, 0, time.monotonic()
    for part in parts:
        if part is None:
            yield None
            continue
        if pending is None:
            pending, size = part
            continue
        size += part.size + sum(_cell_count(column) + 8 for column in _lacking_valid(pending, part.reply))
        if size <= MAX_REPLY_BYTES and not (streaming and time.monotonic() > flushed + _FLUSH_SECONDS):
            _append(pending, part.reply)
        elif streaming:
            yield pending
            (pending, size), flushed = part, time.monotonic()
        else:
            raise too_large(kind)
    assert pending is not None
    pending.header.last = True
    yield pending


def _append(reply: Any, more: Any) -> None:
    """Protobuf's merge appends arrays, which suits all but columns and a query that spans the join."""
    if more.header.skipped:
        reply.hits.counts[-1] += more.hits.counts.pop(0)
    more.ClearField("header")
    for column in _lacking_valid(reply, more):
        codec.fill(column, valid=np.ones(_cell_count(column), bool))
    others = _columns(more)
    for column, rest in zip(_columns(reply), others, strict=True):
        column.MergeFrom(rest)
    del others[:]
    if not isinstance(more, pb.ClassesResponse):
        reply.MergeFrom(more)


def _columns(reply: Any) -> Any:
    if isinstance(reply, pb.ClassesResponse):
        return [reply.classes]
    return getattr(getattr(reply, "hits", reply), "columns", [])


def _lacking_valid(reply: Any, more: Any) -> list[pb.Column]:
    """The columns without nulls whose other half has some."""
    pairs = zip(_columns(reply), _columns(more), strict=True)
    return [other if one.nullable else one for one, other in pairs if one.nullable != other.nullable]


def _cell_count(column: pb.Column) -> int:
    return len(column.ints or column.floats or column.bools or column.texts)
