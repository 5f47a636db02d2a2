"""Writing results into messages, each small enough to be sent."""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from kdstore.base.allowance import Allowance, TooMuchTextError
from kdstore.base.arrays import Ints
from kdstore.errors import LimitError
from kdstore.interface.index import Index
from kdstore.interface.results import Piece, Vote
from kdstore.v1 import codec
from kdstore.v1 import kdstore_pb2 as pb
from kdstore.v1.protocol import MAX_REPLY_BYTES
from kdstore_server.answering.answers import cut, entries
from kdstore_server.answering.request import KINDS
from kdstore_server.answering.slices import Results
from kdstore_server.grpc.requests import Options

_MESSAGES = {kind: getattr(pb, f"{kind}Response") for kind in KINDS}
_FIRST_ENTRIES = 256  # a small first part measures the size of an entry
_FETCH_ROWS = 2**14  # each cell of text becomes a Python object


class Part(NamedTuple):
    reply: Any
    size: int


def parts_of(index: Index, kind: str, options: Options, results: Results) -> Iterator[Part | None]:
    """Each result cut into replies within the limit. A pause stays None."""
    for placed in results:
        if placed is None:
            yield None
            continue
        first, result = placed
        count, start, length = entries(result), 0, _FIRST_ENTRIES
        while True:
            stop, reply = min(start + length, count), _MESSAGES[kind]()
            own = result if stop - start == count else cut(result, start, stop)
            if isinstance(own, Piece):
                put = partial(_put_hits, reply, first, own, index, options)
            else:
                reply.header.first = first + start
                put = partial(_put_entries, reply, kind, own, index, options)
            try:
                Allowance(MAX_REPLY_BYTES).run(put)
                size = reply.ByteSize()
            except TooMuchTextError as error:
                size = error.size
            if size <= MAX_REPLY_BYTES:
                yield Part(reply, size)
                if stop == count:
                    break
            elif stop - start <= 1:
                raise LimitError("one row's values do not fit in a reply of 4 MiB; ask for fewer columns")
            most = _FETCH_ROWS if options.fetched or kind == "Classes" else count
            length = min(max(int(0.95 * MAX_REPLY_BYTES * (stop - start) / max(size, 1)), 1), most)
            start = stop if size <= MAX_REPLY_BYTES else start


def _put_hits(reply: Any, first: int, piece: Piece, index: Index, options: Options) -> None:
    if first or piece.first or piece.skipped:
        reply.header.first, reply.header.skipped = first + piece.first, piece.skipped
    hits, message = piece.hits, reply.hits
    codec.fill(message, counts=hits.offsets[1:] - hits.offsets[:-1], rows=hits.rows, distances=hits.distances)
    _put_cells(message, hits.rows, index, options)


def _put_entries(reply: Any, kind: str, result: Any, index: Index, options: Options) -> None:
    if kind == "Classify":
        _put_votes(reply.votes, result, options.with_shares)
    elif kind == "Regress":
        codec.fill(reply, means=result)
    elif kind == "Count":
        codec.fill(reply, counts=result)
    elif kind == "Box":
        _put_cells(codec.fill(reply.hits, rows=result), result, index, options)
    elif kind == "Get":
        _put_cells(codec.fill(reply, rows=result), result, index, options)
    elif kind == "Take":
        _put_cells(reply, result, index, options)
    else:
        codec.put_column(reply.classes, index.info.label or "", index.fetch_classes(result))


def _put_cells(message: Any, rows: Ints, index: Index, options: Options) -> None:
    if options.fetched:
        cells = index.answer_take(rows, options.fetched)
        for name in options.columns:
            codec.put_column(message.columns.add(), name, cells[name])
        if options.label is not None:
            codec.put_texts(message.labels, cells[options.label])


def _put_votes(message: pb.Votes, vote: Vote, with_shares: bool) -> None:
    codec.fill(message, codes=vote.codes, probabilities=vote.probability)
    codec.put_texts(message.labels, vote.winners)
    if with_shares:
        codec.fill(message, counts=np.diff(vote.offsets), voted=vote.voted, shares=vote.shares)
