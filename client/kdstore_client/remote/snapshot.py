"""One version of a remote index: each query becomes requests that name it, and replies become arrays."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from kdstore.base.allowance import is_limited, spend
from kdstore.base.arrays import Array, Floats, Ints, offsets_of, spans
from kdstore.base.column import Column
from kdstore.errors import BusyError, LimitError, VersionError
from kdstore.interface.checks import Radii
from kdstore.interface.hit_table import WithCells
from kdstore.interface.index import Index
from kdstore.interface.results import Piece, Vote
from kdstore.interface.search import Search
from kdstore.v1 import codec, pieces
from kdstore.v1 import kdstore_pb2 as pb
from kdstore_client.remote.connection import Connection

_UNARY_ROWS = 100  # up to here a unary call is quicker than opening a stream
_BATCH_ROWS = 2**17  # the server visits a request in tree order, which pays more the bigger it is
_BATCH_BYTES = 2**22


class Snapshot(Index):
    """`hold` is the call that keeps the version on the server; `while_current` refuses a replaced version."""

    def __init__(
        self, connection: Connection, info: pb.IndexInfo, *, hold: Any = None, while_current: bool = False
    ) -> None:
        self.info, self._has_empty_labels = codec.get_info(info), info.label.nullable
        self._connection, self._hold, self._while_current = connection, hold, while_current
        self._target = {"index": info.name, "version": info.version}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_hold": None}

    def close(self) -> None:
        """Let the server release the version. The connection stays open for the index that this came from."""
        if self._hold is not None:
            self._hold.cancel()

    @property
    def has_empty_labels(self) -> bool:
        return self._has_empty_labels

    def fetch_classes(self, codes: Ints) -> Column:
        if not len(codes):  # on the wire, that would ask for all
            return codec.column_of_texts([], self.info.label_kind or "text", None)
        return codec.get_column([reply.classes for reply in self._all("Classes", {}, codes=np.asarray(codes))])

    def answer_query(self, queries: Floats, search: Search) -> tuple[Floats, Ints]:
        fields = self._fields(pb.QueryRequest, search, omit_labels=True)
        return self._table(self._replies("Query", fields, coordinates=queries), len(queries), search.k)

    def answer_neighbors(self, rows: Ints, search: Search) -> tuple[Floats, Ints]:
        replies = self._replies("Neighbors", self._fields(pb.NeighborsRequest, search, omit_labels=True), rows=rows)
        return self._table(replies if len(rows) else iter(()), len(rows), search.k)

    def answer_classify(self, queries: Floats, search: Search) -> Vote:
        replies = self._all("Classify", self._fields(pb.ClassifyRequest, search, with_shares=True), coordinates=queries)
        votes = [reply.votes for reply in replies]
        codes, counts, voted = (codec.joined(votes, name, np.int64) for name in ("codes", "counts", "voted"))
        probability, shares = (codec.joined(votes, name, np.float64) for name in ("probabilities", "shares"))
        labels = [label for part in votes for label in part.labels]
        valid = codes >= 0
        winners = codec.column_of_texts(labels, self.info.label_kind or "text", None if valid.all() else valid)
        return Vote(winners, codes, probability, offsets_of(counts), voted, shares, self.info.class_count)

    def answer_regress(self, queries: Floats, search: Search) -> Floats:
        fields = self._fields(pb.RegressRequest, search)
        means = codec.joined(self._all("Regress", fields, coordinates=queries), "means", np.float64)
        return means.reshape(len(queries), 1 + len(search.more_columns)) if search.more_columns else means

    def answer_with_cells(
        self, queries: Floats, radii: Radii | None, search: Search, names: Sequence[str]
    ) -> Iterator[WithCells]:
        kind, batch = ("Query", {}) if radii is None else ("Radius", {"radii": np.atleast_1d(radii)})
        fields = self._fields(getattr(pb, f"{kind}Request"), search, omit_labels=True, columns=names)
        replies = self._replies(kind, fields, coordinates=queries, **batch)
        note_hits = (lambda _: None) if radii is None else self._limit_on_hits(queries, radii, search)
        for start, reply in _once(replies, lambda reply: note_hits(len(reply.hits.rows))):
            cells = {name: codec.get_column([column]) for name, column in zip(names, reply.hits.columns, strict=True)}
            yield Piece(start + reply.header.first, reply.header.skipped, codec.get_hits(reply.hits)), cells

    def answer_count(self, queries: Floats, radii: Radii, search: Search) -> Ints:
        fields = self._fields(pb.CountRequest, search)
        return codec.joined(
            self._all("Count", fields, coordinates=queries, radii=np.atleast_1d(radii)), "counts", np.int64
        )

    def answer_take(self, rows: Ints, names: Sequence[str]) -> dict[str, Column]:
        names = list(dict.fromkeys(names))
        replies = self._all("Take", {"columns": names}, rows=rows) if names else []
        return {name: codec.get_column([reply.columns[at] for reply in replies]) for at, name in enumerate(names)}

    def answer_rows_of(self, keys: Column) -> Ints:
        texts = np.array(["" if key is None else str(key) for key in keys.to_list()], object)
        return codec.joined(self._all("Get", {"rows_only": True}, keys=texts), "rows", np.int64)

    def answer_radius(self, queries: Floats, radii: Radii, search: Search, piece_hits: int) -> Iterator[Piece]:
        fields = self._fields(pb.RadiusRequest, search, omit_labels=True)
        request = position = delivered = 0
        for start, reply in self._replies("Radius", fields, coordinates=queries, radii=np.atleast_1d(radii)):
            if _is_first(reply):
                if start != request:  # else the same request is being answered again, after a break
                    request, delivered = start, 0
                position = 0
            piece = Piece(start + reply.header.first, reply.header.skipped, codec.get_hits(reply.hits))
            count = pieces.entries(piece)
            for low in range(delivered - position, count, piece_hits):
                yield pieces.cut(piece, low, min(low + piece_hits, count))
            position += count
            delivered = max(delivered, position)

    def answer_box(self, low: Floats, high: Floats, search: Search, piece_hits: int) -> Iterator[Ints]:
        fields = self._fields(pb.BoxRequest, search, low=low.tolist(), high=high.tolist(), omit_labels=True)
        delivered = 0
        for _, reply in self._replies("Box", fields):
            rows = codec.array(reply.hits.rows, np.int64)[delivered - reply.header.first :]
            delivered += len(rows)
            yield from (rows[start:stop] for start, stop in spans(len(rows), piece_hits))

    def _fields(self, request_type: Any, search: Search, **more: Any) -> dict[str, Any]:
        return codec.search_fields(search, self.info, request_type) | more

    def _table(self, replies: Iterator[tuple[int, Any]], count: int, k: int) -> tuple[Floats, Ints]:
        """Write replies into place, with filler for the missing neighbours that the wire leaves out."""
        distances, rows = np.empty(count * k), np.empty(count * k, np.int64)
        for start, reply in replies:
            hits, skipped = reply.hits, reply.header.skipped
            first = (start + reply.header.first) * k
            low, high = first + skipped, first + len(hits.counts) * k
            places: slice | Ints = slice(low, high)
            if len(hits.rows) < high - low:
                distances[places], rows[places] = np.inf, self.row_count
                counts = codec.array(hits.counts, np.int64)
                starts = np.maximum(np.arange(first, high, k), low)
                places = np.repeat(starts - offsets_of(counts)[:-1], counts) + np.arange(len(hits.rows))
            distances[places], rows[places] = codec.array(hits.distances, np.float64), codec.array(hits.rows, np.int64)
        return distances.reshape(count, k), rows.reshape(count, k)

    def _all(self, kind: str, fields: dict[str, Any], **batch: Array) -> list[Any]:
        note = (lambda reply: spend(reply.ByteSize())) if is_limited() else lambda _: None
        return [reply for _, reply in _once(self._replies(kind, fields, **batch), note)]

    def _replies(self, kind: str, fields: dict[str, Any], **batch: Array) -> Iterator[tuple[int, Any]]:
        """(where its request starts in the batch, reply). After a broken stream, a request's replies start over.

        The first array in `batch` is cut into requests; another is cut alike, unless it has one value for all.
        """
        lead = next(iter(batch.values()), np.empty(0))
        if lead.ndim == 2:
            fields["dimensions"] = lead.shape[1]

        def request(start: int, stop: int) -> Any:
            part = {field: array if len(array) == 1 else array[start:stop] for field, array in batch.items()}
            return codec.fill(getattr(pb, f"{kind}Request")(**self._target, **fields), **part)

        if len(lead) <= _UNARY_ROWS and kind not in ("Radius", "Box"):  # their size is anyone's guess
            try:
                reply = self._connection.unary(kind, request(0, len(lead)))
            except BusyError:
                raise
            except LimitError:  # the reply needs a stream
                pass
            else:
                yield 0, self._current(reply)
                return
        row_bytes = max((len(str(key)) for key in lead), default=0) if lead.dtype == object else lead[:1].nbytes
        size = min(_BATCH_ROWS, _BATCH_BYTES // (row_bytes or 1) or 1)
        replies = self._connection.stream(
            f"Stream{kind}", list(spans(len(lead), size)) or [(0, 0)], lambda span: request(*span)
        )
        yield 0, self._current(next(replies)[1])
        yield from replies

    def _current(self, reply: Any) -> Any:
        """Another client's hold must not keep this one on an old version."""
        if reply.header.replaced and self._while_current:
            raise VersionError(f"version {self.version} has been replaced")
        return reply


def _once(replies: Iterator[tuple[int, Any]], note: Callable[[Any], None]) -> list[tuple[int, Any]]:
    """Without those of a request that was answered again after a break. `note` sees each reply as it comes."""
    by_request: dict[int, list[Any]] = {}
    for start, reply in replies:
        if _is_first(reply):
            by_request[start] = []
        by_request[start].append(reply)
        note(reply)
    return [(start, reply) for start, own in by_request.items() for reply in own]


def _is_first(reply: Any) -> bool:
    return not (reply.header.first or reply.header.skipped)
