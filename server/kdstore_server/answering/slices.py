"""Working through a request in short slices, and cutting what they find into parts that fit in a reply.

A search cannot be interrupted, so the pause between slices is where a cancelled call ends and others get a turn.
"""

import math
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from kdstore.errors import LimitError, PointError
from kdstore.interface.info import IndexInfo
from kdstore.v1.protocol import MAX_REPLY_BYTES

_SLICE_SECONDS = 0.15
_SLICE_RESULTS = 2**20  # bounds what a stalled reader holds
_FIRST_SLICE_TERMS = 20_000_000  # so the first slice is short even if each query scans every coordinate


class Part(NamedTuple):
    reply: Any
    size: int


Parts = Iterable[Part | None]  # None marks a pause


def sliced(info: IndexInfo, count: int, results_each: int, answer: Callable[[slice], Iterable[Part]]) -> Parts:
    """Answer range(count) in slices, each sized by the time of the one before: big slices search faster."""
    most = max(_SLICE_RESULTS // max(results_each, 8), 1)
    least = min(_FIRST_SLICE_TERMS // (info.points * len(info.coords)) or 1, most)
    return answer(slice(None)) if count <= least else _paced(count, least, most, answer)


def _paced(count: int, least: int, most: int, answer: Callable[[slice], Iterable[Part]]) -> Parts:
    start, size, shortest = 0, least, math.inf
    while True:
        spent, resumed = 1e-9, time.perf_counter()
        try:
            for part in answer(slice(start, start + size)):
                spent += time.perf_counter() - resumed
                part.reply.header.first += start
                yield part
                resumed = time.perf_counter()
        except PointError as error:
            raise error.at(start + error.row) from None
        if (start := start + size) >= count:
            return
        yield None
        shortest = min(shortest, spent)  # bounds the fixed cost of a slice, which smaller ones would only repeat
        growth = min(max(_SLICE_SECONDS, 3 * shortest) / spent, 256)
        size = min(max(int(size * growth), least), most)


def fitted(count: int, build: Callable[[int, int], Any], most: int) -> Iterator[Part]:
    """Cut range(count) into replies within the limit. Text has no known size, so a small first one measures it."""
    start, length = 0, 256
    while True:
        stop = min(start + length, count)
        reply = build(start, stop)
        size = reply.ByteSize()
        if size <= MAX_REPLY_BYTES:
            yield Part(reply, size)
            if stop == count:
                return
        elif stop - start <= 1:
            raise LimitError("one row's values do not fit in a reply of 4 MiB; ask for fewer columns")
        length = min(max(int(0.95 * MAX_REPLY_BYTES * (stop - start) / max(size, 1)), 1), most)
        start = stop if size <= MAX_REPLY_BYTES else start
