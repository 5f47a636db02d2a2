"""Results as the JSON records that the commands print.

The commands lay out Arrow columns, which costs a small result several times its search. These are Python lists.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise, repeat
from typing import Any, NamedTuple

import numpy as np
import orjson

from kdstore.base.arrays import Ints, spans
from kdstore.base.text import json_escaped
from kdstore.interface.index import Index
from kdstore.interface.results import Piece, Vote
from kdstore.interface.search import NotBriefError
from kdstore.output.titles import class_titles, input_titles, shown_titles
from kdstore.v1 import pieces
from kdstore_server.answering.job import BRIEF_COLUMNS
from kdstore_server.answering.request import Request
from kdstore_server.http.routes import Route

_CELLS = 2**15  # written at once

Columns = list[Sequence[Any]]


class Layout(NamedTuple):
    titles: tuple[str, ...]
    stored: tuple[str, ...]  # the index's names for the last of those
    with_input: bool
    with_shares: bool


def layout_of(
    route: Route, index: Index, columns: str | list[str], with_input: bool, with_shares: bool, brief: bool
) -> Layout:
    info, titles, shown = index.info, list(route.members), {}
    if brief and with_shares * info.class_count + with_input * info.dimensions > BRIEF_COLUMNS:
        raise NotBriefError
    if "columns" in route.options:
        shown = shown_titles(info, columns, titles, info.coords if titles == ["row"] else ())
    if brief and len(shown) > BRIEF_COLUMNS:
        raise NotBriefError
    titles += class_titles(index) if with_shares else shown.values()
    if with_input:
        titles[1:1] = input_titles(info.coords, titles[1:]).values()
    return Layout(tuple(titles), tuple(shown), with_input, with_shares)


def as_json(value: Any) -> bytes:
    """No character of a user's text can steer the terminal that shows it."""
    data = orjson.dumps(value)
    return data if data.isascii() and b"\x7f" not in data else json_escaped(data.decode()).encode()


def records_of(index: Index, request: Request, layout: Layout, first: int, result: Any) -> Iterator[bytes]:
    """A result as JSON arrays of a bounded number of records."""
    kind = request.kind
    count = pieces.entries(result) if type(result) is Piece else len(result.codes if kind == "Classify" else result)
    for start, stop in spans(count, max(_CELLS // len(layout.titles), 1)):
        if type(result) is Piece:
            columns = _hits(index, layout, first, result if stop - start == count else pieces.cut(result, start, stop))
        elif kind in ("Box", "Take"):
            columns = [result[start:stop].tolist(), *_cells(index, layout, result[start:stop])]
        elif kind == "Classify":
            columns = [range(first + start, first + stop), *_votes(result, start, stop, layout.with_shares)]
        else:
            columns = [range(first + start, first + stop), result[start:stop].tolist()]  # NaN is written as null
        if layout.with_input:
            columns[1:1] = np.asarray(request.subjects)[columns[0]].T.tolist()
        elif kind == "Neighbors":
            columns[0] = np.asarray(request.subjects)[columns[0]].tolist()
        yield as_json(list(map(dict, map(zip, repeat(layout.titles), zip(*columns, strict=True)))))


def _cells(index: Index, layout: Layout, rows: Ints) -> Columns:
    return [column.to_list() for column in index.answer_take(rows, layout.stored).values()]


def _hits(index: Index, layout: Layout, first: int, piece: Piece) -> Columns:
    hits, rank = piece.hits, piece.skipped + 1
    queries: list[int] = []
    ranks: list[int | None] = []
    for query, (start, stop) in enumerate(pairwise(hits.offsets.tolist()), first + piece.first):
        if start < stop:
            queries += [query] * (stop - start)
            ranks += range(rank, rank + stop - start)
        elif layout.with_input:
            queries.append(query)
            ranks.append(None)
        rank = 1
    found: Columns = [hits.rows.tolist(), hits.distances.tolist(), *_cells(index, layout, hits.rows)]
    if len(ranks) > len(hits.rows):
        found = [[rank and next(cells) for rank in ranks] for cells in map(iter, found)]
    return [queries, ranks, *found]


def _votes(vote: Vote, start: int, stop: int, with_shares: bool) -> Columns:
    shares = vote.probability[start:stop, None]
    if with_shares:
        offsets = vote.offsets[start : stop + 1]
        own, each = slice(offsets[0], offsets[-1]), np.zeros((stop - start, vote.class_count))
        each[np.repeat(np.arange(stop - start), np.diff(offsets)), vote.voted[own]] = vote.shares[own]
        shares = np.hstack([shares, each])
    nobody_voted = vote.codes[start:stop, None] < 0
    return [vote.winners.part(start, stop).to_list(), *np.where(nobody_voted, np.nan, shares).T.tolist()]
