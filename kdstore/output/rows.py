"""Results as rows of a table: each hit or prediction beside its query, with the stored columns joined on."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain

import numpy as np

from kdstore.base.allowance import in_pieces, spend
from kdstore.base.arrays import Floats, Ints
from kdstore.base.arrow import from_numpy
from kdstore.base.sizes import picked_bytes
from kdstore.interface.hit_table import HitLines, Rows, titled
from kdstore.interface.index import Index
from kdstore.interface.results import Hits, Piece
from kdstore.interface.titles import HIT_COLUMNS, input_titles, shown_titles
from kdstore.tables.queries import QueryBatch

BATCH_HITS = 2**20  # asked of the index at once
_BATCH_CELLS = 2**19  # written at once


class ShownColumns:
    """The stored columns that a command shows, under names that collide with none of its own."""

    def __init__(self, index: Index, columns: str, own: tuple[str, ...], default: tuple[str, ...] = ()) -> None:
        self._index, self._titles = index, shown_titles(index.info, columns, own, default)

    def __len__(self) -> int:
        return len(self._titles)

    def of(self, rows: Ints) -> Rows:
        return titled(self._index.fetch(rows, list(self._titles)), self._titles)


def beside_queries(queries: QueryBatch, answers: Rows, picks: Ints | None = None) -> Rows:
    """The query's number, its own columns if it carries them, then the answers. `picks` is each row's query."""
    titles = input_titles(list(queries.columns), list(answers))
    own = {"query": from_numpy(queries.numbers)} | {titles[name]: cells for name, cells in queries.columns.items()}
    if picks is not None:
        spend(sum(picked_bytes(cells, picks) for cells in queries.columns.values()))
        own = {name: cells.take(from_numpy(picks)) for name, cells in own.items()}
    return own | answers


def as_piece(distances: Floats, rows: Ints, row_count: int) -> Piece:
    """A k-NN result without the filler for missing neighbours."""
    return Piece(0, 0, Hits.of_neighbours(distances, rows, row_count))


def in_batches(count: int, width: int, make: Callable[[int, int], Rows]) -> Iterator[Rows]:
    """`make(start, stop)` for the rows to write at once. No rows are one batch too, as a header needs one."""
    return (rows for _, rows in in_pieces(count, _BATCH_CELLS // width, make))


def listed_rows(records: ShownColumns, pieces: Iterator[Ints]) -> Iterator[Rows]:
    """Each row's number and columns. At least one batch."""

    def batch(rows: Ints, start: int, stop: int) -> Rows:
        return {"row": from_numpy(rows[start:stop])} | records.of(rows[start:stop])

    for rows in chain([next(pieces, np.empty(0, np.int64))], pieces):
        yield from in_batches(len(rows), 1 + len(records), partial(batch, rows))


def hit_rows(queries: QueryBatch, piece: Piece, records: ShownColumns, keep_empty: bool) -> Iterator[Rows]:
    """A row for each hit and, with `keep_empty`, one for each query that has none. At least one batch."""
    lines = HitLines(piece, keep_empty)

    def batch(start: int, stop: int) -> Rows:
        picks, answers = lines.part(start, stop, records.of)
        return beside_queries(queries, answers, picks)

    return in_batches(len(lines), len(HIT_COLUMNS) + len(records) + len(queries.columns), batch)
