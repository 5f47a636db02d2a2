"""Everything about a record but its coordinates: row number, label and stored columns."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from kdstore.base.arrays import Array, Ints, spans
from kdstore.base.column import Column
from kdstore.building.keys import KeyEntries
from kdstore.building.spool import Spool
from kdstore.interface.source import Batch, Source
from kdstore.storage.layout import CLASSES, Cells, column_group
from kdstore.storage.sink import Sink

CHUNK = 2**20


class StagedColumn:
    """A column's pieces, measured on their way into the spool."""

    def __init__(self, spool: Spool) -> None:
        self._spool, self._tickets, self.cells = spool, list[int](), Cells("text", 0)

    def add(self, array: Any) -> Column:
        piece, cells = Column.from_arrow(array), self.cells
        text_bytes = cells.text_bytes + (len(piece.values) if piece.kind == "text" else 0)
        self.cells = Cells(piece.kind, cells.length + len(piece), text_bytes, cells.nullable or piece.valid is not None)
        self._tickets.append(self._spool.put(piece, piece.values.nbytes + 9 * len(piece)))
        return piece

    def write(self, sink: Sink, group: str) -> None:
        cell = value = 0
        for ticket in self._tickets:
            piece = self._spool.take(ticket)
            sink.write(f"{group}/values", value, piece.values)
            if piece.offsets is not None:
                sink.write(f"{group}/offsets", cell, piece.offsets + value)
            if self.cells.nullable:
                sink.write(f"{group}/valid", cell, np.ones(len(piece), bool) if piece.valid is None else piece.valid)
            cell, value = cell + len(piece), value + len(piece.values)


class Records:
    def __init__(self, source: Source, spool: Spool) -> None:
        self._source, self._spool = source, spool
        self._rows: list[range | int] = []  # each batch's row numbers, or a ticket for them
        self._next_row = 0
        self._raw: dict[str, list[int]] = {name: [] for name in (*source.columns, source.label) if name is not None}
        self._staged: dict[str, StagedColumn] = {}
        self._codes: Iterable[Ints] = ()
        self._entries: Iterable[Array] = ()

    def row_in(self, batch: Batch, place: int) -> int:
        """The row number of a point in the batch that is about to be added."""
        return self._next_row + place if batch.rows is None else int(batch.rows[place])

    def add(self, batch: Batch) -> None:
        end = self.row_in(batch, len(batch.points) - 1) + 1
        first = self.row_in(batch, 0)
        if batch.rows is None or end - first == len(batch.rows):
            self._rows.append(range(first, end))
        else:
            self._rows.append(self._spool.put(batch.rows, batch.rows.nbytes))
        self._next_row = end
        for name, tickets in self._raw.items():
            tickets.append(self._spool.put_arrow(batch.cells[name]))

    def settle(self, count: int, memory: int) -> dict[str, Cells]:
        """After the last batch: give each column its type, sort the classes, and say how all is laid out."""
        for number, name in enumerate(self._source.columns):
            column = self._staged[column_group(number)] = StagedColumn(self._spool)
            entries = KeyEntries(self._spool, count, memory) if name == self._source.key else None
            for cells in self._settled(name):
                piece = column.add(cells)
                if entries:
                    entries.add(piece)
            if entries:
                self._entries = entries.ascending()
        if self._source.label is not None:
            from kdstore.building.classes import rank_labels  # only labels need pyarrow.compute

            classes = self._staged[CLASSES] = StagedColumn(self._spool)
            labels, as_text = self._settled(self._source.label), self._source.classes_as_text
            self._codes = rank_labels(labels, self._spool, memory, classes.add, as_text)
        return {group: column.cells for group, column in self._staged.items()}

    def write(self, sink: Sink) -> None:
        for group, column in self._staged.items():
            column.write(sink, group)
        for name, pieces in (("labels", self._codes), ("keys", self._entries), ("source_rows", self._row_numbers())):
            start = 0
            for piece in pieces if name in sink.header.specs else ():
                sink.write(name, start, piece)
                start += len(piece)

    def _settled(self, name: str) -> Iterator[Any]:
        return (self._source.settle(name, self._spool.take(ticket)) for ticket in self._raw[name])

    def _row_numbers(self) -> Iterator[Ints]:
        for rows in self._rows:
            if isinstance(rows, range):
                yield from (np.arange(start, stop) + rows.start for start, stop in spans(len(rows), CHUNK))
            else:
                yield self._spool.take(rows)
