"""Laying out each kind of result as the records that its command prints."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from kdstore.base.allowance import in_pieces
from kdstore.base.arrays import Ints
from kdstore.interface.index import Index
from kdstore.interface.results import Piece, Vote
from kdstore.interface.search import NotBriefError
from kdstore.interface.titles import input_titles, mean_titles, shown_titles
from kdstore.output.facts import class_titles
from kdstore.output.records import NO_ROWS, RecordWriter
from kdstore.v1.protocol import MAX_REPLY_BYTES
from kdstore_server.answering.answers import cut, entries
from kdstore_server.answering.job import BRIEF_COLUMNS
from kdstore_server.answering.request import Request
from kdstore_server.http.routes import Route

_CELLS = 2**15  # written at once

Columns = list[Any]  # of lists or arrays


class Layout(NamedTuple):
    writer: RecordWriter
    with_input: bool
    with_shares: bool


def layout_of(
    route: Route, index: Index, columns: str | tuple[str, ...], with_input: bool, with_shares: bool, brief: bool
) -> Layout:
    info, titles, shown = index.info, list(route.members), {}
    if brief and with_shares * info.class_count + with_input * info.dimensions > BRIEF_COLUMNS:
        raise NotBriefError
    if "columns" in route.options:
        shown = shown_titles(info, columns, titles, info.coords if titles == ["row"] else ())
    if route.kind == "Regress":
        titles[1:] = mean_titles(columns)
    if brief and len(shown) + len(titles) > BRIEF_COLUMNS:
        raise NotBriefError
    titles += class_titles(index) if with_shares else shown.values()
    if with_input:
        titles[1:1] = input_titles(info.coords, titles[1:]).values()
    return Layout(RecordWriter(index, titles, list(shown)), with_input, with_shares)


def records_of(request: Request, layout: Layout, first: int, result: Any, row_count: int) -> Iterator[bytes]:
    """A result's records, a bounded number at a time, each behind a comma."""
    kind, writer, count = request.kind, layout.writer, entries(result)

    def some(start: int, stop: int) -> bytes:
        part, rows = result if stop - start == count else cut(result, start, stop), NO_ROWS
        if isinstance(part, Piece):
            own, rows = _hits(part, first, layout.with_input, row_count)
        elif kind in ("Box", "Take", "Get"):
            rows = part[part != row_count] if kind == "Get" else part
            own = [rows]
        else:
            answers = _votes(part, layout.with_shares) if kind == "Classify" else np.atleast_2d(part.T).tolist()
            own = [np.arange(first + start, first + stop), *answers]
        if layout.with_input:
            own[1:1] = np.asarray(request.subjects)[own[0]].T.tolist()
        elif kind == "Neighbors":
            own[0] = np.asarray(request.subjects)[own[0]]
        return writer.write(own, rows) if len(own[0]) else b""

    if count:
        for _, records in in_pieces(count, min(_CELLS // len(writer.titles), MAX_REPLY_BYTES // writer.room), some):
            if records:
                yield records


def _hits(piece: Piece, first: int, keep_empty: bool, row_count: int) -> tuple[Columns, Ints]:
    """The query, rank, row and distance of each hit, and the rows whose stored values go beside them."""
    hits, rank = piece.hits, piece.skipped + 1
    queries: list[int] = []
    ranks: list[int | None] = []
    for query, (start, stop) in enumerate(pairwise(hits.offsets.tolist()), first + piece.first):
        if start < stop:
            queries += [query] * (stop - start)
            ranks += range(rank, rank + stop - start)
        elif keep_empty:
            queries.append(query)
            ranks.append(None)
        rank = 1
    if len(ranks) == len(hits.rows):
        return [queries, ranks, hits.rows, hits.distances], hits.rows
    rows, distances = ([rank and next(own) for rank in ranks] for own in map(iter, (hits.rows, hits.distances)))
    return [queries, ranks, rows, distances], np.array([row_count if row is None else row for row in rows])


def _votes(vote: Vote, with_shares: bool) -> Columns:
    shares = np.column_stack([vote.probability, vote.probabilities]) if with_shares else vote.probability[:, None]
    nobody_voted = vote.codes[:, None] < 0
    return [vote.winners.to_list(), *np.where(nobody_voted, np.nan, shares).T.tolist()]
