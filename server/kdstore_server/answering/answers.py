"""Each kind of request, from its fields to the parts of its answer. Plain blocking code, for any thread."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from kdstore.base.arrays import Floats, Ints
from kdstore.base.column import Column
from kdstore.base.limits import DEFAULT_VOTERS, PIECE_HITS
from kdstore.errors import DataError, UsageError
from kdstore.interface import checks
from kdstore.interface.index import Index
from kdstore.interface.results import Hits, Piece, Vote
from kdstore.interface.search import Search
from kdstore.v1 import codec, pieces
from kdstore.v1 import kdstore_pb2 as pb
from kdstore.v1.protocol import MAX_REPLY_BYTES
from kdstore_server.answering import arguments
from kdstore_server.answering.packing import too_large
from kdstore_server.answering.slices import Part, Parts, fitted, sliced

_HIT_BYTES = 16
_FETCH_ROWS = 2**14  # cells of text may be large, so few are read at a time


class Answer:
    """One request's answer: each kind of request has the method of its name."""

    def __init__(self, index: Index, request: Any, threads: int, streaming: bool) -> None:
        self._index, self._info, self._request = index, index.info, request
        self._threads, self._streaming = threads, streaming
        self._columns: list[str] = []
        self._label: str | None = None
        self.queries = 0

    def query(self) -> Parts:
        points, search = arguments.points(self._request, self._info), self._search()
        surely_full = search.finds_k
        if not self._streaming and surely_full and len(points) * search.k * _HIT_BYTES > MAX_REPLY_BYTES:
            raise too_large("Query")
        return self._nearest(len(points), search, lambda span: self._index.answer_query(points[span], search))

    def neighbors(self) -> Parts:
        rows, search = self._rows(), self._search()

        def find(span: slice) -> tuple[Floats, Ints]:
            own = rows[span] if len(rows) else np.arange(*span.indices(self._info.row_count))
            return self._index.answer_neighbors(own, search)

        return self._nearest(len(rows) or self._info.row_count, search, find)

    def classify(self) -> Parts:
        checks.has_labels(self._info)
        points, search = arguments.points(self._request, self._info), self._search(k=DEFAULT_VOTERS)
        return self._sliced(
            len(points), search.k, lambda span: self._votes(self._index.answer_classify(points[span], search))
        )

    def regress(self) -> Parts:
        points, search = arguments.points(self._request, self._info), self._search(k=DEFAULT_VOTERS, column="")

        def answer(span: slice) -> Iterator[Part]:
            means = self._index.answer_regress(points[span], search)
            return _per_entry(pb.RegressResponse, len(means), lambda reply, at: codec.fill(reply, means=means[at]))

        return self._sliced(len(points), search.k, answer)

    def count(self) -> Parts:
        (points, radii), search = self._balls(), self._search()

        def answer(span: slice) -> Iterator[Part]:
            counts = self._index.answer_count(points[span], radii[span], search)
            return _per_entry(pb.CountResponse, len(counts), lambda reply, at: codec.fill(reply, counts=counts[at]))

        return self._sliced(len(points), 1, answer)

    def radius(self) -> Parts:
        (points, radii), search = self._balls(), self._search()
        self._choose_cells()

        def answer(span: slice) -> Iterator[Part]:
            for piece in self._index.answer_radius(points[span], radii[span], search, PIECE_HITS):
                yield from self._hits(pb.RadiusResponse, piece)
            if not len(points):
                yield Part(pb.RadiusResponse(), 0)

        return self._sliced(len(points), 1, answer)

    def box(self) -> Parts:
        low, high = codec.array(self._request.low, np.float64), codec.array(self._request.high, np.float64)
        corners, search = checks.box_corners(low, high, self._info), self._search()
        self._choose_cells()
        self.queries, sent = 1, 0
        for rows in self._index.answer_box(*corners, search, PIECE_HITS):
            for part in self._box_rows(rows):
                part.reply.header.first += sent
                yield part
            sent += len(rows)
            yield None
        if not sent:
            yield from self._box_rows(np.empty(0, np.int64))

    def take(self) -> Parts:
        rows, names = self._rows(), arguments.column_names(self._request, self._info) or None

        def put(reply: pb.TakeResponse, at: slice) -> None:
            for name, column in self._index.fetch(rows[at], names).items():
                codec.put_column(reply.columns.add(), name, column)

        return _per_entry(pb.TakeResponse, len(rows), put, _FETCH_ROWS)

    def classes(self) -> Parts:
        label, total, codes = self._info.label, self._info.class_count, codec.array(self._request.codes, np.int64)
        if label is None:
            raise UsageError("this index has no labels, and so no classes")
        if len(wrong := codes[(codes < -1) | (codes >= total)]):
            raise DataError(f"there is no class {wrong[0]}: codes run from 0 to {total - 1}")

        def put(reply: pb.ClassesResponse, at: slice) -> None:
            own = codes[at] if len(codes) else np.arange(at.start, at.stop)
            codec.put_column(reply.classes, label, self._index.fetch_classes(own))

        return _per_entry(pb.ClassesResponse, len(codes) or total, put, _FETCH_ROWS)

    def _rows(self) -> Ints:
        return checks.row_numbers(codec.array(self._request.rows, np.int64), self._info.row_count)

    def _search(self, **defaults: Any) -> Search:
        return arguments.search(self._request, self._info, threads=self._threads, **defaults)

    def _balls(self) -> tuple[Floats, Floats]:
        points = arguments.points(self._request, self._info)
        radii = checks.radii(codec.array(self._request.radii, np.float64), len(points), self._info.metric)
        return points, np.broadcast_to(radii, len(points))

    def _choose_cells(self) -> None:
        self._columns = arguments.column_names(self._request, self._info)
        self._label = None if self._request.omit_labels else self._info.label

    def _sliced(self, count: int, results_each: int, answer: Callable[[slice], Iterator[Part]]) -> Parts:
        self.queries = count
        return sliced(self._info, count, results_each, answer)

    def _nearest(self, count: int, search: Search, find: Callable[[slice], tuple[Floats, Ints]]) -> Parts:
        self._choose_cells()

        def answer(span: slice) -> Iterator[Part]:
            return self._hits(pb.QueryResponse, Piece(0, 0, Hits.of_neighbours(*find(span), self._info.row_count)))

        return self._sliced(count, search.k, answer)

    def _hits(self, reply_type: Any, whole: Piece) -> Iterator[Part]:
        count = pieces.entries(whole)

        def build(start: int, stop: int) -> Any:
            piece = whole if stop - start == count else pieces.cut(whole, start, stop)
            reply, hits = reply_type(), piece.hits
            reply.header.first, reply.header.skipped = piece.first, piece.skipped
            codec.fill(reply.hits, counts=hits.offsets[1:] - hits.offsets[:-1], distances=hits.distances)
            self._put_rows(reply.hits, hits.rows)
            return reply

        return fitted(count, build, _FETCH_ROWS if self._columns or self._label else count)

    def _box_rows(self, rows: Ints) -> Iterator[Part]:
        return _per_entry(
            pb.BoxResponse, len(rows), lambda reply, at: self._put_rows(reply.hits, rows[at]), _FETCH_ROWS
        )

    def _put_rows(self, message: pb.Hits, rows: Ints) -> None:
        codec.fill(message, rows=rows)
        if self._columns or self._label:
            cells = self._index.fetch(rows, [*self._columns, self._label] if self._label else self._columns)
            for name in self._columns:
                codec.put_column(message.columns.add(), name, cells[name])
            if self._label:
                codec.put_texts(message.labels, cells[self._label])

    def _votes(self, vote: Vote) -> Iterator[Part]:
        def put(reply: pb.ClassifyResponse, at: slice) -> None:
            codec.fill(reply.votes, codes=vote.codes[at], probabilities=vote.probability[at])
            codec.put_texts(reply.votes.labels, _cells(vote.winners, at))
            if self._request.with_shares:
                offsets = vote.offsets[at.start : at.stop + 1]
                own = slice(offsets[0], offsets[-1])
                codec.fill(reply.votes, counts=np.diff(offsets), voted=vote.voted[own], shares=vote.shares[own])

        return _per_entry(pb.ClassifyResponse, len(vote.codes), put)


def _per_entry(reply_type: Any, count: int, put: Callable[[Any, slice], Any], most: int = 0) -> Iterator[Part]:
    def build(start: int, stop: int) -> Any:
        reply = reply_type()
        reply.header.first = start
        put(reply, slice(start, stop))
        return reply

    return fitted(count, build, most or count)


def _cells(column: Column, at: slice) -> Column:
    valid = None if column.valid is None else column.valid[at]
    if column.offsets is None:
        return Column(column.kind, column.values[at], None, valid)
    offsets = column.offsets[at.start : at.stop + 1]
    return Column(column.kind, column.values[offsets[0] : offsets[-1]], offsets - offsets[0], valid)
