"""Each kind of request, from its subjects to its results. Plain blocking code, for any thread.

Query, Neighbors and Radius give a `Piece`, Classify a `Vote`, Regress the means, Count the counts, and Box and Get
rows. Take and Classes give their subjects back, as cells are read only when they are written out. There is always a
result.
"""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np

from kdstore.base.allowance import in_pieces
from kdstore.base.arrays import Array, Ints
from kdstore.base.limits import PIECE_HITS
from kdstore.interface.index import Index
from kdstore.interface.results import Hits, Piece, Vote
from kdstore.interface.search import NotBriefError
from kdstore.v1 import pieces
from kdstore_server.answering.request import Request
from kdstore_server.answering.slices import Results, sliced

BRIEF_RESULTS = 256
_NO_ROWS = np.empty(0, np.int64)
_NO_HITS = Piece(0, 0, Hits(np.zeros(1, np.int64), _NO_ROWS, np.empty(0)))


def results_of(index: Index, request: Request) -> Results:
    kind, search, subjects, _ = request
    if kind == "Box":
        return _box(index, request)
    results_each = search.k * (1 + len(search.more_columns))
    if search.brief:
        if len(subjects) * results_each > BRIEF_RESULTS:
            raise NotBriefError
        return _answer(index, request, 0, len(subjects))
    return sliced(index.info, len(subjects), results_each, partial(_answer, index, request))


def entries(result: Any) -> int:
    """The number of places at which a result can be cut."""
    if isinstance(result, Piece):
        return pieces.entries(result)
    return len(result.codes if isinstance(result, Vote) else result)


def cut(result: Any, start: int, stop: int) -> Any:
    """Some of its entries, as a result of the same kind."""
    if isinstance(result, Piece):
        return pieces.cut(result, start, stop)
    if not isinstance(result, Vote):
        return result[start:stop]
    offsets = result.offsets[start : stop + 1]
    own = slice(offsets[0], offsets[-1])
    return Vote(
        result.winners.part(start, stop),
        result.codes[start:stop],
        result.probability[start:stop],
        offsets - offsets[0],
        result.voted[own],
        result.shares[own],
        result.class_count,
    )


def _answer(index: Index, request: Request, start: int, stop: int) -> Iterable[tuple[int, Any]]:
    kind, search, subjects, radii = request
    own: Array = np.arange(start, stop) if isinstance(subjects, range) else subjects[start:stop]
    result: Any
    if kind in ("Query", "Neighbors"):
        distances, rows = index.answer_query(own, search) if kind == "Query" else index.answer_neighbors(own, search)
        result = Piece(0, 0, Hits.of_neighbours(distances, rows, index.info.row_count))
    elif kind == "Classify":
        votes = in_pieces(len(own), len(own), lambda first, end: index.answer_classify(own[first:end], search))
        return ((start + first, vote) for first, vote in votes)
    elif kind == "Regress":
        result = index.answer_regress(own, search)
    elif kind in ("Radius", "Count"):
        radii = radii if isinstance(radii, float) else radii[start:stop]
        if kind == "Radius":
            most = BRIEF_RESULTS if search.brief else PIECE_HITS
            return ((start, piece) for piece in (index.answer_radius(own, radii, search, most) if stop else [_NO_HITS]))
        result = index.answer_count(own, radii, search)
    elif kind == "Get":
        result = index.rows_of(own.tolist())
    else:
        result = own
    return ((start, result),)


def _box(index: Index, request: Request) -> Iterator[tuple[int, Ints] | None]:
    """Its results are placed by the number of rows before them."""
    (low, high), search, sent = np.asarray(request.subjects), request.search, 0
    for rows in index.answer_box(low, high, search, BRIEF_RESULTS if search.brief else PIECE_HITS):
        if sent:
            yield None
        yield sent, rows
        sent += len(rows)
    if not sent:
        yield 0, _NO_ROWS
