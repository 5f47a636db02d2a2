"""Hits as the lines of a table. The commands print these, and `query_table` returns them."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from kdstore.base.arrays import Ints, offsets_of
from kdstore.base.column import Column
from kdstore.interface.results import Piece

Rows = dict[str, Any]  # Arrow arrays of one length, by their titles
WithCells = tuple[Piece, dict[str, Column]]  # some hits, and for each of them a cell of some columns


class HitLines:
    """A line for each of a piece's hits and, with `keep_empty`, one for each query that has none."""

    def __init__(self, piece: Piece, keep_empty: bool = False) -> None:
        self._piece, self._counts = piece, np.diff(piece.hits.offsets)
        heights = np.maximum(self._counts, 1) if keep_empty else self._counts
        self._queries = np.repeat(np.arange(len(heights)), heights)
        self._places = np.arange(len(self._queries)) - offsets_of(heights)[self._queries]

    def __len__(self) -> int:
        return len(self._queries)

    def part(self, start: int, stop: int, cells_of: Callable[[Ints], Rows]) -> tuple[Ints, Rows]:
        """Each line's query, and its other columns. `cells_of` gives the stored ones, for the hits' rows."""
        piece, query, place = self._piece, self._queries[start:stop], self._places[start:stop]
        real = self._counts[query] > 0
        at = (piece.hits.offsets[query] + place)[real]
        answers = {
            "rank": Column("int", (place + 1 + piece.skipped * (query == 0))[real]).to_arrow(),
            "row": Column("int", piece.hits.rows[at]).to_arrow(),
            "distance": Column("float", piece.hits.distances[at]).to_arrow(),
        } | cells_of(piece.hits.rows[at])
        if not real.all():
            spread = Column("int", np.cumsum(real) - 1, None, real).to_arrow()
            answers = {name: cells.take(spread) for name, cells in answers.items()}
        return piece.first + query, answers


def titled(cells: Mapping[str, Column], titles: Mapping[str, str]) -> Rows:
    return {title: cells[name].to_arrow() for name, title in titles.items()}


def arrow_table(pieces: Iterable[WithCells], titles: Mapping[str, str]) -> Any:
    """From at least one piece."""
    import pyarrow as pa

    def table(piece: Piece, cells: dict[str, Column]) -> Any:
        lines = HitLines(piece)
        queries, answers = lines.part(0, len(lines), lambda _: titled(cells, titles))
        return pa.Table.from_arrays([Column("int", queries).to_arrow(), *answers.values()], ["query", *answers])

    return pa.concat_tables(table(*piece) for piece in pieces)
